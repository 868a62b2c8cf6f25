// A request as a command for a POSIX shell.
import {urlOf} from './api.js';
import {byId} from './dom.js';
import {keyIsNeeded} from './key.js';

/** Linux limits an argument to 128 KiB, and a UTF-16 unit takes up to three bytes. */
const LONGEST_ARGUMENT = 40000;

/** @param {string} text */
const quoted = text => `'${text.replaceAll('\'', '\'\\\'\'')}'`;

/**
 * @param {string} path
 * @param {string} body
 */
function curlCommand(path, body) {
  const header = keyIsNeeded() ? ' -H "Authorization: Bearer $GRADSERVE_API_KEY"' : '';
  const curl = `curl ${quoted(urlOf(path))}${header}`;
  // Unlike -d, --data-raw never reads a file. printf is built in, so it takes any length.
  return body.length <= LONGEST_ARGUMENT ? `${curl} --data-raw ${quoted(body)}`
    : `printf %s ${quoted(body)} | ${curl} --data-binary @-`;
}

/**
 * @param {HTMLElement} button
 * @param {string} path
 * @param {string} body
 */
export async function copyAsCurl(button, path, body) {
  const command = curlCommand(path, body);
  try {
    await navigator.clipboard.writeText(command);
    button.classList.add('done');
    setTimeout(() => button.classList.remove('done'), 1500);
  } catch {
    // Pages that come over plain HTTP from another machine have no clipboard.
    const field = byId('command', 'textarea');
    field.value = command;
    byId('curl-dialog', 'dialog').showModal();
    field.select();
  }
}
