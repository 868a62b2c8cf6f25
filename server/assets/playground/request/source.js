// Reads the text of a request, which may be broken, and finds places in it.

/** @import {RunRequest} from '../wire.js' */
/** @typedef {{start: number, end: number}} Span */

/** A string, which may lack its closing quote; or punctuation; or any other word. */
export const TOKENS = /"[^"\\\n]*(?:\\.[^"\\\n]*)*"?|[{}[\]:,]|[^\s"{}[\]:,]+/g;

/** What stands for one code point in a string. */
const CHARACTERS = /\\ud[89ab]..\\u....|\\u....|\\.|./gisu;

/**
 * Like the server, it takes a byte order mark, and NaN and Infinity without quotes.
 * @param {string} text
 * @returns {any} Undefined if it is not JSON.
 */
function parse(text) {
  const strict = /NaN|Infinity/.test(text)
    ? text.replace(TOKENS, token => /^(NaN|-?Infinity)$/.test(token) ? `"${token}"` : token) : text;
  try {
    return JSON.parse(strict.replace(/^\uFEFF/, ''));
  } catch {
    return undefined;
  }
}

/**
 * The request, and a body that also asks for a profile unless the text says otherwise. The new
 * member goes last, so that the lines and columns in errors hold for the text.
 * @param {string} text
 * @returns {{request: RunRequest, body: string}}
 */
export function prepare(text) {
  const end = text.trimEnd().length - 1;
  const fields = Object.entries(text[end] === '}' && parse(text) || {});
  const add = fields.length && fields.every(([key]) => key !== 'profile');
  return {
    // To the server, a field that is null is absent.
    request: Object.fromEntries(fields.filter(([, value]) => value !== null)),
    body: add ? `${text.slice(0, end)},"profile":true}` : text,
  };
}

/**
 * The member that a JSON Pointer names, with its key, or else its nearest ancestor below the root.
 * Of a key given twice, it is the second.
 * @param {string} text
 * @param {string} pointer
 * @returns {Span | undefined}
 */
function spanOfPointer(text, pointer) {
  const keys = pointer.split('/').slice(1).map(key => key.replace(/~1/g, '/').replace(/~0/g, '~'));
  /** @type {{list: boolean, index: number, start: number, key?: string, wanted: boolean}[]} */
  const open = [];
  let span, depth = 0;
  const atWanted = () => {
    const parent = open.at(-1);
    return !parent ||
      parent.wanted && (parent.list ? `${parent.index}` : parent.key) === keys[open.length - 1];
  };
  for (const {0: token, index} of text.matchAll(TOKENS)) {
    const parent = open.at(-1), closes = token === '}' || token === ']';
    if (token === ':') continue;
    if (parent && token === ',') {
      Object.assign(parent, {index: parent.index + 1, start: -1});
    } else if (parent && !closes && !parent.list && parent.start < 0) {
      Object.assign(parent, {key: parse(token) ?? token, start: index});
    } else {
      if (parent && parent.start < 0) parent.start = index;
      if (token === '{' || token === '[') {
        open.push({list: token === '[', index: 0, start: -1, wanted: atWanted()});
        continue;
      }
      if (closes) open.pop();
      if (open.length && open.length >= depth && atWanted()) {
        depth = open.length;
        span = {start: open[depth - 1].start, end: index + token.length};
      }
    }
  }
  return span;
}

/**
 * The token at a line and a column, which count from 1 and in code points. At the end of the text
 * it is the last character that can be seen.
 * @param {string} text
 * @param {number} line
 * @param {number} column
 * @returns {Span}
 */
function spanOfPosition(text, line, column) {
  let start = text.startsWith('\uFEFF') ? 1 : 0;
  for (let i = 1; i < line; i++) start = text.indexOf('\n', start) + 1;
  for (let i = 1; i < column; i++) start += (text.codePointAt(start) ?? 0) > 0xffff ? 2 : 1;
  const last = text.trimEnd().length - 1;
  if (start >= text.length || text[start] === '\n') {
    start = Math.max(text.slice(0, Math.min(start, last + 1)).trimEnd().length - 1, 0);
  }
  const token = text.slice(start).match(new RegExp(`^(?:${TOKENS.source})`));
  return {start, end: start + (token?.[0].length ?? 1)};
}

/**
 * The word or character at a column of a string's value. The column counts code points from 1, and
 * an escape as the one that it stands for. Past the end it is the closing quote.
 * @param {string} text
 * @param {Span} string
 * @param {number} column
 * @returns {Span}
 */
function spanInString(text, string, column) {
  const characters = text.slice(string.start + 1, string.end).match(CHARACTERS) ?? [];
  const before = characters.slice(0, Math.min(column, characters.length) - 1).join('');
  const start = string.start + 1 + before.length, rest = text.slice(start, string.end);
  const found = rest.match(/^(?:[\p{L}\p{N}_]+|`[^`]*`)/u) ?? rest.match(CHARACTERS);
  return {start, end: start + (found?.[0].length ?? 0)};
}

/**
 * Where in the text an error reply points. A column without a line is in the formula at `path`.
 * @param {string} text
 * @param {{path: string, line?: number, column?: number}} error
 */
export function spanOfError(text, {path, line, column}) {
  if (line && column) return spanOfPosition(text, line, column);
  const span = spanOfPointer(text, path);
  return span && column && text[span.start] === '"' ? spanInString(text, span, column) : span;
}

/**
 * @param {string} text
 * @param {number} offset
 */
export const lineAt = (text, offset) => text.slice(0, offset).split('\n').length;
