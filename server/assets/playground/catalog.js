// What the server offers: its devices, ops and models.
import {call, isForbidden} from './api.js';
import {byId} from './dom.js';

/** @import {ModelEntry, ModelGraph, Op} from './wire.js' */

/** @type {Op[]} */
export let ops = [];

/** @type {ModelEntry[]} As last listed, with an entry for each version. */
export let models = [];

/** @type {(() => void)[]} */
const watchers = [];
let lastListing = '', timer = 0, asked = 0, answered = 0;

/** @param {() => void} watcher Is called whenever the listing changes. */
export const watchModels = watcher => watchers.push(watcher);

/**
 * The models that are ready, by target. The target NAME is a model's highest version, so it stays
 * valid as versions come and go. Where there is a choice, NAME/versions/N is a target too.
 */
export function readyTargets() {
  const ready = models.filter(model => model.state === 'ready');
  return new Map([...new Set(ready.map(model => model.name))].flatMap(name => {
    const versions = ready.filter(model => model.name === name)
      .sort((a, b) => b.version - a.version);
    /** @type {[string, ModelEntry][]} */
    const pinned = versions.map(model => [`${name}/versions/${model.version}`, model]);
    return [[name, versions[0]], ...versions.length > 1 ? pinned : []];
  }));
}

/** @param {string} target */
export const modelName = target => target.split('/')[0];

/** @param {string} target */
export const modelPath = target =>
  `v1/models/${target.split('/').map(encodeURIComponent).join('/')}`;

/**
 * @param {string} target
 * @param {AbortSignal} signal
 * @returns {Promise<ModelGraph | undefined>} Undefined for a key that may run it but not read it.
 */
export const graphOfModel = (target, signal) =>
  call(`${modelPath(target)}/graph`, {signal}).catch(error => {
    if (!isForbidden(error)) throw error;
  });

/** @param {boolean} quiet Whether to fail rather than ask for the key. */
export async function loadOps(quiet) {
  if (!ops.length) ({ops} = await call('v1/ops', {quiet}));
}

async function describeServer() {
  /** @type {[{devices: {name: string}[]}, void]} */
  const [{devices}] = await Promise.all([call('v1/devices', {quiet: true}), loadOps(true)]);
  byId('device').textContent = devices.map(device => device.name).join(', ');
}

/**
 * Looks again every two seconds while a model loads, or the page says that it awaits one.
 * @param {boolean} quiet Whether to fail rather than ask for the key.
 */
export async function refreshModels(quiet) {
  const turn = ++asked;
  /** @type {{models: ModelEntry[]}} */
  const reply = await call('v1/models', {quiet});
  // Replies may overtake each other.
  if (turn < answered) return;
  answered = turn;
  const listing = JSON.stringify(models = reply.models);
  if (listing !== lastListing) watchers.forEach(watcher => watcher());
  lastListing = listing;
  clearTimeout(timer);
  if (models.some(model => model.state === 'loading') || byId('no-model').offsetParent) {
    timer = setTimeout(refreshQuietly, 2000);
  }
}

/** A failure leaves what was last known. The user's next request reports the cause. */
export const refreshQuietly = () =>
  Promise.allSettled([refreshModels(true), byId('device').textContent || describeServer()]);
