// What the server offers: its devices, ops and models.
import {call} from './api.js';
import {byId} from './dom.js';

/** @import {ModelEntry, Op} from './wire.js' */

/** @type {Map<string, Op>} */
export const ops = new Map();

/** @type {((models: ModelEntry[]) => void)[]} */
const watchers = [];
let lastListing = '', timer = 0;

/** @param {(models: ModelEntry[]) => void} watcher Is called whenever the listing changes. */
export const watchModels = watcher => watchers.push(watcher);

/**
 * A model's URL, with a version only where there is a choice.
 * @param {ModelEntry} model
 * @param {ModelEntry[]} models
 */
export function modelPath(model, models) {
  const several = models.some(other => other !== model && other.name === model.name);
  const version = several ? `/versions/${model.version}` : '';
  return `v1/models/${encodeURIComponent(model.name)}${version}`;
}

/**
 * @param {string} path
 * @returns {string} The model's name and any version.
 */
export const modelTitle = path => decodeURIComponent(path.replace('v1/models/', ''));

async function describeServer() {
  /** @type {[{ops: Op[]}, {devices: {name: string}[]}]} */
  const [table, {devices}] =
    await Promise.all([call('v1/ops', {quiet: true}), call('v1/devices', {quiet: true})]);
  for (const op of table.ops) ops.set(op.name, op).set(op.alias ?? op.name, op);
  byId('device').textContent = devices.map(device => device.name).join(', ');
}

/**
 * Looks again every two seconds while a model loads, or the page says that it awaits one.
 * @param {boolean} quiet Whether to fail rather than ask for the key.
 */
export async function refreshCatalog(quiet) {
  /** @type {{models: ModelEntry[]}} */
  const {models} = await call('v1/models', {quiet});
  const listing = JSON.stringify(models);
  if (listing !== lastListing) watchers.forEach(watcher => watcher(models));
  lastListing = listing;
  clearTimeout(timer);
  if (models.some(model => model.state === 'loading') || byId('no-model').offsetParent) {
    timer = setTimeout(refreshQuietly, 2000);
  }
  if (!ops.size) await describeServer();
}

/** A failure leaves the last listing. The user's next request reports the cause. */
export const refreshQuietly = () => refreshCatalog(true).catch(() => {});
