// The API key, the dialog that asks for it, and the header's buttons for it.
import {byId} from './dom.js';
import {recall, remember} from './storage.js';

const dialog = byId('key-dialog', 'dialog'), field = byId('key', 'input');
const enter = byId('enter-key'), forget = byId('forget-key');
const events = new EventTarget();

/** @type {Promise<boolean> | undefined} */
let asking;

export const currentKey = () => recall('key');
export const keyIsNeeded = () => !enter.hidden || !forget.hidden;

/**
 * @param {() => void} listener Is called when a key is entered.
 * @param {AddEventListenerOptions} [options]
 */
export const onKey = (listener, options) => events.addEventListener('key', listener, options);

/** @param {string | null} key */
function setKey(key) {
  remember('key', key);
  forget.hidden = !key;
  enter.hidden = Boolean(key);
}

/**
 * Resolves to whether a key was given. Requests that are refused together share one dialog.
 * @param {string} reason
 * @returns {Promise<boolean>}
 */
export function askForKey(reason = '') {
  return asking ??= new Promise(resolve => {
    byId('key-problem').textContent = reason;
    dialog.returnValue = '';
    dialog.showModal();
    dialog.onclose = () => {
      const given = dialog.returnValue === 'use';
      if (given) setKey(field.value.trim().replace(/^Bearer +/i, ''));
      field.value = '';
      asking = undefined;
      resolve(given);
      if (given) events.dispatchEvent(new Event('key'));
    };
  });
}

/** Drops a key that got a 401, or the lack of one, and asks for another. */
export function replaceKey() {
  const reason = currentKey() ? 'The server refused that key.' : '';
  setKey(null);
  return askForKey(reason);
}

enter.onclick = () => askForKey();
forget.onclick = () => setKey(null);
if (currentKey()) setKey(currentKey());
