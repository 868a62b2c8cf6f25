// The page with the editor: running a request, and showing its reply or its error.
import {Refusal, isForbidden, latestOnly, send} from '../api.js';
import {graphOfModel, modelPath, readyTargets, refreshQuietly, watchModels} from '../catalog.js';
import {copyAsCurl} from '../curl.js';
import {button, byId} from '../dom.js';
import {amount, count, duration} from '../format.js';
import {showProblem} from '../problem.js';
import {forgetChoices} from '../results/choices.js';
import {showProfile} from '../results/profile.js';
import {clearResults, showOversized, showResults} from '../results/results.js';
import {recall} from '../storage.js';
import {parseReply} from '../tensor.js';
import {open, openText, startChooser, target} from './chooser.js';
import {loadDrafts} from './drafts.js';
import {editor} from './editor.js';
import {lookUpOp} from './ops.js';
import {lineAt, prepare, spanOfError} from './source.js';

/** @import {Reply} from '../wire.js' */

/** Parsing a longer reply, or editing a longer file, would freeze the tab, or end it. */
const LONGEST_REPLY = 64 << 20, LONGEST_FILE = 16e6;

const answer = byId('answer'), status = byId('status'), problem = byId('problem');

/** @type {{text: string, model: string} | undefined} What the results on show were made from. */
let shown;

/** @type {Promise<void> | undefined} */
let started;
let sentText = '', byHand = false;

const runPath = () => target ? `${modelPath(target)}:run` : 'v1/run';
const modelState = () => JSON.stringify(readyTargets().get(target) ?? null);

/** Says so if the results are not those of the request that the editor holds. */
function noteChanges() {
  byId('outdated').textContent = !shown ? ''
    : shown.text !== editor.text ? 'from before your edit'
      : shown.model !== modelState() ? 'from before the model changed' : '';
}

/**
 * @param {string} outcome
 * @param {boolean} failed
 */
function finish(outcome, failed) {
  status.textContent = outcome;
  answer.ariaBusy = 'false';
  answer.classList.toggle('stale', failed);
  noteChanges();
  refreshQuietly();
}

/** @param {unknown} error */
function showError(error) {
  const refusal = error instanceof Refusal ? error : undefined;
  const span = refusal && editor.text === sentText ? spanOfError(sentText, refusal) : undefined;
  showProblem(problem, error, run);
  if (span) {
    const label = `Go to line ${lineAt(sentText, span.start)}`;
    problem.append(button(label, () => editor.select(span), {id: 'jump'}));
  }
  editor.mark(span);
  if (span && refusal?.column && byHand) editor.select({start: span.start, end: span.start});
  if (!shown) clearResults('There are none, as the request failed.');
  finish([refusal?.code, refusal?.path].filter(Boolean).join(' at ') || 'Failed', true);
}

const run = latestOnly(async signal => {
  const text = sentText = editor.text, {request, body} = prepare(text), model = modelState();
  status.textContent = 'Running…';
  answer.ariaBusy = 'true';
  problem.replaceChildren();
  editor.mark();

  let began = 0;
  const post = (/** @type {string} */ body) =>
    send(runPath(), {body, signal, sent: () => began = performance.now()});
  // A key that only predicts may not ask for the profile that the page adds.
  const response = await post(body)
    .catch(error => isForbidden(error) && body !== text ? post(text) : Promise.reject(error));
  const bytes = await response.blob(), elapsed = performance.now() - began;
  const graph = target ? await graphOfModel(target, signal) : undefined;
  /** @type {Reply | undefined} */
  const reply = bytes.size <= LONGEST_REPLY ? parseReply(await bytes.text()) : undefined;
  signal.throwIfAborted();

  showProfile(request, reply, graph);
  if (reply) showResults(request, reply, bytes, graph);
  else showOversized(bytes);
  shown = {text, model};
  const steps = reply?.steps ? `${count(reply.steps, 'step')} in` : 'Answered in';
  finish(`${steps} ${duration(elapsed)}`, false);
}, showError);

function runByHand() {
  byHand = true;
  return run();
}

/** Nothing of another request's results stays on show. */
function runOpened() {
  shown = undefined;
  byHand = false;
  forgetChoices();
  clearResults('Running…');
  showProfile({});
  noteChanges();
  return run();
}

async function start() {
  // A model's examples are made from its entry in the listing.
  await Promise.all([loadDrafts(), recall('target') && refreshQuietly()]);
  startChooser(runOpened);
  watchModels(noteChanges);
  editor.onEdit(noteChanges);
  editor.onEdit(() => byId('jump')?.remove());
  byId('run').onclick = runByHand;
  byId('curl').onclick = () => copyAsCurl(byId('curl'), runPath(), editor.text);
  byId('look-up').onclick = () => lookUpOp(editor.opName);
  addEventListener('keydown', event => {
    if (event.key !== 'Enter' || !(event.ctrlKey || event.metaKey)) return;
    if (byId('request-page').hidden || document.querySelector('dialog[open]')) return;
    event.preventDefault();
    runByHand();
  });
}

export const enterRequestPage = () => started ??= start();

/** @param {string} name */
export async function openModel(name) {
  await enterRequestPage();
  open(name);
}

/**
 * Like the server, it takes UTF-16 with a byte order mark, which PowerShell writes.
 * @param {File} file
 */
async function textOf(file) {
  if (file.size > LONGEST_FILE) {
    throw new Error(`${file.name} has ${amount(file.size, 'B')}, and the editor takes ` +
      `${amount(LONGEST_FILE, 'B')}. Send it with curl --data-binary @FILE.`);
  }
  const bytes = new Uint8Array(await file.arrayBuffer());
  const encoding = {'255,254': 'utf-16le', '254,255': 'utf-16be'}[`${bytes.subarray(0, 2)}`];
  return new TextDecoder(encoding).decode(bytes).replace(/\r\n?/g, '\n');
}

/** @param {File} file */
export async function openRequest(file) {
  await enterRequestPage();
  await textOf(file).then(text => openText(text, file.name),
    error => showProblem(problem, error, run));
}
