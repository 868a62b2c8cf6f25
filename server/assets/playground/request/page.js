// The page with the editor: choosing, running and copying a request.
import {Refusal, call, latestOnly, messageOf, send} from '../api.js';
import {modelPath, modelTitle, refreshQuietly, watchModels} from '../catalog.js';
import {copyAsCurl} from '../curl.js';
import {byId, html, setOptions} from '../dom.js';
import {editor} from './editor.js';
import {EXAMPLES, examplesFor} from './examples.js';
import {count, duration} from '../format.js';
import {showProfile} from '../results/profile.js';
import {forgetView, showOversized, showResults} from '../results/results.js';
import {lineAt, prepare, spanOfError} from './source.js';
import {recall, remember} from '../storage.js';
import {parseReply} from '../tensor.js';

/** @import {ModelEntry, ModelGraph, Reply} from '../wire.js' */

/** Parsing a longer reply would freeze the tab, or end it. */
const LONGEST_REPLY = 64 << 20;

const exampleList = byId('example', 'select'), targetList = byId('target', 'select');
const answer = byId('answer'), status = byId('status'), problem = byId('problem');

/** @type {Map<string, ModelEntry>} By path. The path of no model is empty. */
let models = new Map();
let examples = EXAMPLES, sentText = '';

const runPath = () => targetList.value ? `${targetList.value}:run` : 'v1/run';
const example = () => examples[exampleList.selectedIndex];
const draftName = () => `draft ${targetList.value} ${exampleList.value}`;

/** Each example keeps its edits, so looking at another loses nothing. */
function saveDraft() {
  const edited = editor.text !== example().text;
  remember(draftName(), edited ? editor.text : null);
  byId('reset').hidden = !edited;
}

function openExample() {
  editor.text = recall(draftName()) ?? example().text;
  byId('about').textContent = example().about;
  if (!targetList.value) remember('example', exampleList.value);
  saveDraft();
  forgetView();
  return run();
}

function listExamples() {
  const model = models.get(targetList.value);
  examples = model ? examplesFor(model) : EXAMPLES;
  setOptions(exampleList, examples.map(({title}) => [title, title]));
}

/** An edited request follows the user to the new target, unless edits are waiting there. */
function changeTarget() {
  const edited = editor.text !== example().text;
  listExamples();
  if (edited && recall(draftName()) === null) remember(draftName(), editor.text);
  return openExample();
}

/** @param {ModelEntry[]} listing */
function listTargets(listing) {
  const ready = listing.filter(model => model.state === 'ready');
  const chosen = models.get(targetList.value);
  models = new Map(ready.map(model => [modelPath(model, listing), model]));
  // If the chosen model has gone, the server's reply will say so.
  if (chosen && !models.has(targetList.value)) models.set(targetList.value, chosen);
  const targets = Array.from(models.keys(), path => [path, `${modelTitle(path)}:run`]);
  setOptions(targetList, [['', '/v1/run'], ...targets]);
}

/**
 * @param {string} outcome
 * @param {boolean} stale Whether the results on show are those of an earlier request.
 */
function finish(outcome, stale) {
  status.textContent = outcome;
  answer.ariaBusy = 'false';
  answer.classList.toggle('stale', stale);
  refreshQuietly();
}

/** @param {unknown} error */
function showError(error) {
  const refusal = error instanceof Refusal ? error : undefined;
  const span = refusal && editor.text === sentText ? spanOfError(sentText, refusal) : undefined;
  problem.replaceChildren(html('span', {}, messageOf(error)));
  if (span) {
    const jump = html('button', {}, `Go to line ${lineAt(sentText, span.start)}`);
    jump.onclick = () => editor.select(span);
    problem.append(jump);
  }
  editor.mark(span);
  finish([refusal?.code, refusal?.path].filter(Boolean).join(' at ') || 'Failed', true);
}

const run = latestOnly(async signal => {
  const {request, body} = prepare(sentText = editor.text), target = targetList.value;
  status.textContent = 'Running…';
  answer.ariaBusy = 'true';
  problem.replaceChildren();
  editor.mark();

  let started = 0;
  const sent = () => started = performance.now();
  const bytes = await (await send(runPath(), {body, signal, sent})).blob();
  const elapsed = performance.now() - started;
  /** @type {ModelGraph | undefined} */
  const model = target ? await call(`${target}/graph`, {signal}) : undefined;
  /** @type {Reply | undefined} */
  const reply = bytes.size <= LONGEST_REPLY ? parseReply(await bytes.text()) : undefined;
  signal.throwIfAborted();

  showProfile(request, reply, model);
  if (reply) showResults(request, reply, bytes);
  else showOversized(bytes);
  const steps = reply?.steps ? `${count(reply.steps, 'step')} in` : 'Answered in';
  finish(`${steps} ${duration(elapsed)}`, false);
}, showError);

/** Runs the first example, or the one that was open before a reload. */
export function startRequestPage() {
  listTargets([]);
  listExamples();
  const last = EXAMPLES.findIndex(({title}) => title === recall('example'));
  exampleList.selectedIndex = Math.max(last, 0);
  return openExample();
}

watchModels(listTargets);
editor.onEdit(saveDraft);
editor.onEdit(() => problem.querySelector('button')?.remove());
exampleList.onchange = openExample;
targetList.onchange = changeTarget;
byId('run').onclick = run;
byId('curl').onclick = () => copyAsCurl(byId('curl'), runPath(), editor.text);
byId('reset').onclick = () => {
  remember(draftName(), null);
  byId('run').focus();
  return openExample();
};
addEventListener('keydown', event => {
  if (event.key !== 'Enter' || !(event.ctrlKey || event.metaKey)) return;
  if (byId('request-page').hidden || document.querySelector('dialog[open]')) return;
  event.preventDefault();
  run();
});
