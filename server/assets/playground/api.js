// Calls the server that the page came from, under whatever prefix a proxy gives it.
import {currentKey, replaceKey} from './key.js';

/**
 * @typedef {{method?: string, body?: string | Blob, signal?: AbortSignal, quiet?: boolean,
 *   sent?: () => void}} Options
 */

/** An error reply. `path` is a JSON Pointer into the request. */
export class Refusal extends Error {
  /**
   * @param {{error: string, code?: string, path?: string, line?: number, column?: number}} reply
   */
  constructor({error, code = '', path = '', line, column}) {
    super(error);
    this.code = code;
    this.path = path;
    this.line = line;
    this.column = column;
  }
}

/** @param {unknown} error */
export const isForbidden = error => error instanceof Refusal && error.code === 'forbidden';

/** @param {string} path */
export const urlOf = path => new URL(`../${path}`, import.meta.url).href;

/** @param {unknown} error */
export const messageOf = error => error instanceof Error ? error.message : `${error}`;

/**
 * A header holds bytes, one for each character.
 * @param {string} text
 */
const asBytes = text => String.fromCharCode(...new TextEncoder().encode(text));

/**
 * By default it POSTs the body, or GETs if there is none. Unless it is `quiet`, a 401 asks for the
 * key and tries again. `sent` is called at each try.
 * @param {string} path
 * @param {Options} options
 * @returns {Promise<Response>}
 */
export async function send(path, options = {}) {
  const {body, signal, quiet} = options, key = currentKey();
  options.sent?.();
  const response = await fetch(urlOf(path), {
    method: options.method ?? (body === undefined ? 'GET' : 'POST'), body, signal,
    headers: key ? {Authorization: `Bearer ${asBytes(key)}`} : {},
  }).catch(() => {
    throw new Error('The server did not answer. Is it still running?');
  });
  if (response.ok) return response;
  if (response.status === 401 && !quiet && (key !== currentKey() || await replaceKey())) {
    return send(path, options);
  }
  const reply = await response.json().catch(() => null);
  throw new Refusal(reply?.error ? reply : {error: `The reply was HTTP ${response.status}.`});
}

/**
 * @param {string} path
 * @param {Options} [options]
 */
export const call = async (path, options) => (await send(path, options)).json();

/**
 * Returns a function that starts a task and abandons the one before it, whose errors are dropped.
 * @param {(signal: AbortSignal) => Promise<void>} task
 * @param {(error: unknown) => void} failed
 */
export function latestOnly(task, failed) {
  let controller = new AbortController();
  return async () => {
    controller.abort();
    const {signal} = controller = new AbortController();
    await task(signal).catch(error => signal.aborted || failed(error));
  };
}
