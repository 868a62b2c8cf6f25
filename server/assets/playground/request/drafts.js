// The requests that the user has edited, each under a model's name and a title.
//
// A draft goes to two stores. IndexedDB takes any size and outlasts the tab, but it is written
// later, and all tabs share it. Session storage is small, but it is written at once and is this
// tab's own. So what session storage has comes first, and two tabs never swap their edits.
import {byId} from '../dom.js';
import {recall, remember, storedName} from '../storage.js';

/** @typedef {{model: string, title: string}} Place The model of /v1/run is empty. */

const TABLE = 'drafts';

/** Longer ones would crowd the key and the other drafts out of session storage. */
const LONGEST_IN_SESSION = 200000;

/** @type {Map<string, string>} */
const drafts = new Map();

/** @type {Map<string, string>} Those that a reload would lose. */
const unsaved = new Map();

/** @type {IDBDatabase | undefined} */
let database;

/** @param {Place} place */
const keyOf = ({model, title}) => JSON.stringify([model, title]);

/**
 * @template T
 * @param {IDBRequest<T>} request
 * @returns {Promise<T>}
 */
const resultOf = request => new Promise((resolve, reject) => {
  request.onsuccess = () => resolve(request.result);
  request.onerror = () => reject(request.error);
});

async function readDatabase() {
  const opening = indexedDB.open(storedName(TABLE));
  opening.onupgradeneeded = () => opening.result.createObjectStore(TABLE, {keyPath: 'key'});
  database = await resultOf(opening);
  const rows = await resultOf(database.transaction(TABLE).objectStore(TABLE).getAll());
  for (const {key, text} of rows) drafts.set(key, text);
}

/**
 * @param {string} key
 * @param {string | undefined} text
 * @returns {Promise<boolean>} Whether it was written.
 */
const writeDatabase = (key, text) => new Promise(resolve => {
  if (!database) return resolve(false);
  const change = database.transaction(TABLE, 'readwrite'), table = change.objectStore(TABLE);
  change.oncomplete = change.onabort = event => resolve(event.type === 'complete');
  if (text === undefined) table.delete(key);
  else table.put({key, text});
  change.commit();
}).catch(() => false);

/** @returns {Record<string, string | null>} Null stands for a draft that this tab removed. */
const sessionDrafts = () => JSON.parse(recall(TABLE) ?? '{}');

export async function loadDrafts() {
  // Without the database, saveDraft() warns of each draft that it cannot keep.
  await readDatabase().catch(() => {});
  for (const [key, text] of Object.entries(sessionDrafts())) {
    if (text === null) drafts.delete(key);
    else drafts.set(key, text);
  }
}

/** @param {Place} place */
export const draftAt = place => drafts.get(keyOf(place));

/** @returns {Place[]} */
export const draftPlaces = () => Array.from(drafts.keys(), key => {
  const [model, title] = JSON.parse(key);
  return {model, title};
});

/**
 * @param {Place} place
 * @param {string | undefined} text Without it, the draft is removed.
 */
export async function saveDraft(place, text) {
  const key = keyOf(place), short = (text ?? '').length <= LONGEST_IN_SESSION;
  if (text === undefined) drafts.delete(key);
  else drafts.set(key, text);
  const inSession = {...sessionDrafts(), [key]: short ? text ?? null : undefined};
  const safe = remember(TABLE, JSON.stringify(inSession)) && short;
  if (safe || text === undefined) unsaved.delete(key);
  else unsaved.set(key, text);
  const written = await writeDatabase(key, text);
  if (written && unsaved.get(key) === text) unsaved.delete(key);
  if (!written || !unsaved.size) byId('unsaved').hidden = !unsaved.size;
}

addEventListener('beforeunload', event => unsaved.size && event.preventDefault());
