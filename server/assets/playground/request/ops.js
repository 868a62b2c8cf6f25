// Looking ops up: one by a name as it is typed, or any by a search.
import {loadOps, ops} from '../catalog.js';
import {byId, html} from '../dom.js';
import {showProblem} from '../problem.js';

/** @import {Op} from '../wire.js' */

const dialog = byId('ops-dialog', 'dialog'), field = byId('op-search', 'input');
const list = byId('op-list'), problem = byId('ops-problem');

/**
 * Letter case and underscores do not count.
 * @param {string} name
 */
const folded = name => name.toLowerCase().replaceAll('_', '');

/** @param {Op} op */
const namesOf = op => [op.name, op.alias ?? []].flat();

/** NumPy's functions that do something else than the op of their name. */
const NAMESAKES = ['where', 'select', 'identity'];

/** @param {string} name */
const opCalled = name => NAMESAKES.includes(name) ? undefined
  : ops.find(op => namesOf(op).map(folded).includes(folded(name)));

const otherFunctions = () =>
  [html('a', {href: '#manual/docs/formulas.md'}, 'Formulas'), ' lists NumPy\'s functions.'];

/** @param {Op} op */
function signatureOf({name, inputs, attrs}) {
  const operands = inputs.map(({name, optional, variadic}) =>
    name + (variadic ? '…' : optional ? '?' : ''));
  const keywords = attrs.map(attr => `${attr.name}=${JSON.stringify(attr.default) ?? '…'}`);
  return `${name}(${[...operands, ...keywords].join(', ')})`;
}

/** @param {string} [name] Of an op, or of a function in a formula. */
export function hintFor(name) {
  if (!name || !ops.length) return ['Put the caret beside a function to see what it takes.'];
  const op = opCalled(name);
  return op ? [html('code', {}, signatureOf(op)), ` ${op.summary}`]
    : [html('code', {}, name), ' is no op. ', ...otherFunctions()];
}

/**
 * 0 for the op of that name, then ops whose names hold the words, then those whose text does.
 * @param {Op} op
 * @param {string[]} words
 */
function rankOf(op, words) {
  const names = namesOf(op).map(folded), holds = (/** @type {string} */ text) =>
    words.every(word => text.includes(word));
  return [names.includes(words.join('')), holds(names.join(' ')),
    holds(folded(`${names} ${signatureOf(op)} ${op.summary}`))].indexOf(true);
}

/** @param {Op} op */
function entryOf(op) {
  const others = namesOf(op).slice(1).join(', ');
  const attrs = op.attrs.map(({name, type}) => `${name}: ${type}. `);
  return html('li', {}, html('code', {}, signatureOf(op)), html('p', {}, op.summary),
    html('p', {class: 'note'}, attrs, others && `Also called ${others}.`));
}

function search() {
  const words = folded(field.value).split(/[\s()"]+/).filter(Boolean);
  const found = ops.map(op => ({op, rank: rankOf(op, words)})).filter(({rank}) => rank >= 0)
    .sort((a, b) => a.rank - b.rank);
  list.replaceChildren(found.length ? html('ul', {}, found.map(({op}) => entryOf(op)))
    : html('p', {}, 'No op has those words. ', otherFunctions()));
  list.scrollTop = 0;
}

function load() {
  problem.replaceChildren();
  loadOps(false).then(search, error => showProblem(problem, error, load));
}

/** @param {string} words */
export function lookUpOp(words) {
  field.value = words;
  dialog.showModal();
  field.select();
  load();
}

field.oninput = search;
dialog.addEventListener('click', ({target}) => {
  if (target instanceof Element && target.matches('a, button.last')) dialog.close();
});
