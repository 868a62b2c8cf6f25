// The Target and Example lists, and which text the editor holds for each choice.
//
// An edit belongs to the example that it was made in, and to the model's name, whatever its
// version. Text from elsewhere becomes an example of its own, so nothing is ever written over.
// Whatever has a draft stays in the lists, even once its model has gone.
import {modelName, readyTargets, watchModels} from '../catalog.js';
import {byId, setOptions} from '../dom.js';
import {recall, remember} from '../storage.js';
import {draftAt, draftPlaces, saveDraft} from './drafts.js';
import {editor} from './editor.js';
import {EXAMPLES, examplesFor} from './examples.js';

/** @import {Place} from './drafts.js' */

const exampleList = byId('example', 'select'), targetList = byId('target', 'select');
const resetButton = byId('reset'), undoButton = byId('undo');

/** The model that requests go to, or nothing for /v1/run. */
export let target = '';

let title = '', examples = EXAMPLES, opened = () => {};

/** @type {{target: string, title: string, text: string} | undefined} What Reset last took away. */
let discarded;

/** @returns {Place} */
const place = () => ({model: modelName(target), title});
const example = () => examples.find(other => other.title === title);

/** @param {string} model */
const draftTitles = model => draftPlaces().flatMap(at => at.model === model ? at.title : []);

/** @param {string} model */
const lastTitle = model => recall(`example ${model}`) ?? draftTitles(model)[0] ?? title;

function fillLists() {
  const ready = readyTargets(), drafted = draftTitles(modelName(target));
  const targets = new Set(['', ...ready.keys(), ...draftPlaces().map(at => at.model), target]);
  setOptions(targetList, Array.from(targets, name =>
    [name, !name ? '/v1/run' : ready.has(name) ? `${name}:run` : `${name}:run (not ready)`]));
  targetList.value = target;

  const titles = new Set([...examples.map(other => other.title), ...drafted]);
  setOptions(exampleList, Array.from(titles, name => [name, name]));
  if (!titles.has(title)) title = examples[0].title;
  exampleList.value = title;

  resetButton.hidden = !drafted.includes(title);
  resetButton.textContent = example() ? 'Reset' : 'Remove';
  undoButton.hidden = !discarded;
}

/**
 * @param {string} newTarget
 * @param {string} newTitle
 */
export function open(newTarget, newTitle = lastTitle(modelName(newTarget))) {
  [target, title] = [newTarget, newTitle];
  examples = target ? examplesFor(readyTargets().get(target)) : EXAMPLES;
  fillLists();
  remember('target', target);
  remember(`example ${modelName(target)}`, title);
  editor.text = draftAt(place()) ?? example()?.text ?? '';
  byId('about').textContent = example()?.about ?? 'A request of your own, kept in this browser.';
  opened();
}

/**
 * Opens a text as an example of its own, unless a draft there has the same text.
 * @param {string} text
 * @param {string} name
 * @param {string} to The target.
 */
export function openText(text, name, to = target) {
  const model = modelName(to), titles = draftTitles(model);
  const same = titles.find(title => draftAt({model, title}) === text);
  if (same) return open(to, same);
  let free = name;
  for (let number = 2; titles.includes(free); number++) free = `${name} (${number})`;
  saveDraft({model, title: free}, text);
  open(to, free);
}

/** An edited request follows the user to another model, unless edits are waiting there. */
function changeTarget() {
  const to = targetList.value, model = modelName(to), text = draftAt(place());
  const waiting = draftAt({model, title: lastTitle(model)});
  if (text !== undefined && waiting === undefined) openText(text, 'Your request', to);
  else open(to);
}

function keepEdit() {
  discarded = undefined;
  saveDraft(place(), editor.text === example()?.text ? undefined : editor.text);
  fillLists();
}

function reset() {
  discarded = {target, title, text: editor.text};
  saveDraft(place(), undefined);
  open(target);
  undoButton.focus();
}

function undoReset() {
  if (!discarded) return;
  const {target, title, text} = discarded, at = {model: modelName(target), title};
  discarded = undefined;
  if (draftAt(at) !== undefined) return openText(text, title, target);
  saveDraft(at, text);
  open(target, title);
  resetButton.focus();
}

/** An example that was made for the model's former inputs is made again. */
function followModels() {
  const model = readyTargets().get(target);
  if (model) examples = examplesFor(model);
  if (draftAt(place()) === undefined && editor.text !== example()?.text) open(target);
  else fillLists();
}

/**
 * Opens what was open before a reload.
 * @param {() => void} listener Is called whenever the editor is given another text.
 */
export function startChooser(listener) {
  opened = listener;
  watchModels(followModels);
  editor.onEdit(keepEdit);
  exampleList.onchange = () => open(target, exampleList.value);
  targetList.onchange = changeTarget;
  resetButton.onclick = reset;
  undoButton.onclick = undoReset;
  byId('compose').addEventListener('keydown', event => {
    if (!discarded || event.key !== 'z' || !(event.ctrlKey || event.metaKey)) return;
    event.preventDefault();
    undoReset();
  });
  open(recall('target') ?? '');
}
