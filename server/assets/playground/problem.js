// Shows why something failed. Where the key is the cause, it offers to take another.
import {Refusal, isForbidden, messageOf} from './api.js';
import {button, html} from './dom.js';
import {askForKey, currentKey, onKey} from './key.js';

/**
 * @param {HTMLElement} holder
 * @param {unknown} error
 * @param {() => unknown} retry Is called if a key is entered while the problem is still shown.
 */
export function showProblem(holder, error, retry) {
  const weak = isForbidden(error) && Boolean(currentKey());
  const missing = error instanceof Refusal && error.code === 'unauthorized';
  const message = html('span', {}, weak && 'Not allowed with this key: ', messageOf(error));
  holder.replaceChildren(message);
  if (!weak && !missing) return;
  holder.append(button(weak ? 'Enter another key' : 'Enter a key', () => askForKey()));
  onKey(() => message.isConnected && retry(), {once: true});
}
