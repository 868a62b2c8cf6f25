// The API key, and the dialog that asks for it.
import {byId} from './dom.js';
import {recall, remember} from './storage.js';

const dialog = byId('key-dialog', 'dialog'), field = byId('key', 'input');
const forget = byId('forget-key');

/** @type {Promise<boolean> | undefined} */
let asking;
let asked = false;

export const currentKey = () => recall('key');
export const keyIsNeeded = () => asked || Boolean(currentKey());

/** @param {string | null} key */
function setKey(key) {
  remember('key', key);
  forget.hidden = !key;
}

/**
 * Resolves to whether a key was given. Requests that are refused together share one dialog.
 * @returns {Promise<boolean>}
 */
export function askForKey() {
  asked = true;
  return asking ??= new Promise(resolve => {
    byId('key-problem').textContent = currentKey() ? 'The server refused that key.' : '';
    setKey(null);
    dialog.returnValue = '';
    dialog.showModal();
    dialog.onclose = () => {
      const given = dialog.returnValue === 'use';
      if (given) setKey(field.value.trim().replace(/^Bearer +/i, ''));
      field.value = '';
      asking = undefined;
      resolve(given);
    };
  });
}

forget.onclick = () => setKey(null);
forget.hidden = !currentKey();
