// A textarea with clear letters, over a copy of its text that has the colours, the line numbers
// and the mark of an error. Typing, undo, selection and Tab are thus the browser's own.
import {byId, html} from '../dom.js';
import {functionAt, isFormula, tokensOf} from './formula.js';
import {hintFor} from './ops.js';
import {TOKENS} from './source.js';

/** @import {Span} from './source.js' */

/** A longer text has neither colours nor line numbers, to keep typing quick. */
const LONGEST_COLOURED = 30000;

const field = byId('source', 'textarea'), painted = byId('painted');

/** @typedef {Span & {kind: string}} Run A piece of a line, with its class in the style sheet. */

/**
 * @param {string} line
 * @returns {Run[]}
 */
function runsOf(line) {
  return [...line.matchAll(TOKENS)].flatMap(({0: token, index}) => {
    const end = index + token.length, value = token.replace(/^"|"$/g, '');
    if ('{}[]:,'.includes(token)) return [];
    const kind = token[0] !== '"' ? 'literal' : line[end] === ':' ? 'key'
      : line.endsWith('"op": ', index) ? 'call' : 'string';
    if (kind !== 'string' || !isFormula(value)) return {start: index, end, kind};
    return tokensOf(value).map(
      ({kind, start, end}) => ({kind, start: index + 1 + start, end: index + 1 + end}));
  });
}

/**
 * @param {string} line
 * @param {Run[]} runs
 * @param {number} from
 * @param {number} to
 */
function coloured(line, runs, from, to) {
  const pieces = [];
  for (const run of runs) {
    const start = Math.max(run.start, from), end = Math.min(run.end, to);
    if (start >= end) continue;
    pieces.push(line.slice(from, start), html('span', {class: run.kind}, line.slice(start, end)));
    from = end;
  }
  return [...pieces, line.slice(from, to)];
}

/** @param {Span} [mark] */
function paint(mark) {
  const text = field.value, plain = text.length > LONGEST_COLOURED;
  let offset = 0;
  const lines = (plain ? [text] : text.split('\n')).map(line => {
    const [start, end] = [mark?.start ?? 0, mark?.end ?? 0].map(at => Math.max(at - offset, 0));
    const marked = line.slice(start, end), runs = plain ? [] : runsOf(line);
    offset += line.length + 1;
    if (!marked) return html('div', {}, coloured(line, runs, 0, line.length), '\n');
    return html('div', {class: 'faulty'}, coloured(line, runs, 0, start),
      html('mark', {}, marked), coloured(line, runs, end, line.length), '\n');
  });
  painted.replaceChildren(html('div', {class: plain ? '' : 'numbered'}, lines));
  field.ariaInvalid = `${Boolean(mark)}`;
}

/**
 * The function in the formula beside the caret. Otherwise the op on the caret's line, or on the
 * lines above that leave its node open.
 */
function nameAtCaret() {
  const {value, selectionStart: caret} = field;
  const before = value.slice(Math.max(caret - 300, 0), caret);
  const after = value.slice(caret, caret + 300).split('\n')[0];
  const lineStart = before.slice(before.lastIndexOf('\n') + 1);
  const formulas = [...(lineStart + after).matchAll(TOKENS)]
    .filter(([token]) => isFormula(token.replace(/^"|"$/g, '')));
  const formula = formulas.findLast(({index}) => index <= lineStart.length) ?? formulas[0];
  return formula ? functionAt(formula[0].slice(1), lineStart.length - formula.index - 1)
    : (before.split(/[{}[],?\n/).at(-1) + after).match(/"op"\s*:\s*"(\w+)"/)?.[1];
}

const showHint = () => byId('hint').replaceChildren(...hintFor(nameAtCaret()));

/** Scrolls the editor to the start of the mark. */
function revealMark() {
  const mark = painted.querySelector('mark');
  if (!mark) return;
  const frame = byId('editor'), height = frame.clientHeight;
  const depth = mark.getBoundingClientRect().top - frame.getBoundingClientRect().top;
  if (depth < 0 || depth > height - 40) frame.scrollBy(0, depth - height / 3);
}

export const editor = {
  get text() {
    return field.value;
  },

  set text(text) {
    field.value = text;
    field.readOnly = false;
    field.setSelectionRange(0, 0);
    byId('editor').scrollTop = 0;
    paint();
    showHint();
  },

  /** That of the function or op beside the caret. */
  get opName() {
    return nameAtCaret() ?? '';
  },

  /** @param {Span} [span] Without it, the mark goes. */
  mark(span) {
    paint(span);
    revealMark();
  },

  /** @param {Span} span One that starts where the mark does. */
  select({start, end}) {
    field.setSelectionRange(start, end);
    field.focus({preventScroll: true});
    revealMark();
    byId('editor').scrollIntoView({block: 'nearest'});
    showHint();
  },

  /** @param {() => void} listener */
  onEdit: listener => field.addEventListener('input', listener),
};

field.addEventListener('input', () => paint());
for (const event of ['keyup', 'click']) field.addEventListener(event, showHint);
