// Turns the Markdown that the manual uses into elements: headings, paragraphs, flat lists, tables
// and fenced code, with code, emphasis and links in their text. All else stays text.
import {html} from '../dom.js';

/** @typedef {(address: string) => string | undefined} Resolver The href of a link, if any. */

const INLINE = new RegExp([
  /\\(?<escaped>[^\w\s])/,
  /(?<ticks>`+)(?<code>.+?)\k<ticks>(?!`)/,
  /\*\*(?<strong>.+?)\*\*/,
  /(?<![\w*])\*(?<stressed>\w[^*`]*)(?<! )\*(?![\w*])/,
  /(?<image>!?)\[(?<label>(?:`[^`]*`|[^[\]`])+)\]\((?<address>[^\s)]+)\)/,
  /<(?<url>https?:[^\s>]+)>/,
].map(pattern => pattern.source).join('|'), 'gs');

/**
 * @param {string} text
 * @param {Resolver} resolve
 * @returns {(Node | string)[]}
 */
function inline(text, resolve) {
  const pieces = [];
  let done = 0;
  for (const {0: whole, index, groups = {}} of text.matchAll(INLINE)) {
    const {escaped, code, strong, stressed, image, label, address, url} = groups;
    pieces.push(text.slice(done, index));
    done = index + whole.length;
    if (escaped || url) pieces.push(escaped ?? url);
    if (code) pieces.push(html('code', {}, code.trim()));
    if (strong) pieces.push(html('b', {}, inline(strong, resolve)));
    if (stressed) pieces.push(html('i', {}, stressed));
    if (label && !image) {
      const href = resolve(address), words = inline(label, resolve);
      pieces.push(...href ? [html('a', {href}, words)] : words);
    }
  }
  return [...pieces, text.slice(done)];
}

/**
 * @param {string} text
 * @param {Resolver} resolve
 */
function table(text, resolve) {
  const [head, , ...body] = text.trim().split('\n').map(line => line.split(/(?<!\\)\|/)
    .slice(1, -1).map(cell => inline(cell.trim().replaceAll('\\|', '|'), resolve)));
  return html('div', {class: 'scroll', tabindex: 0}, html('table', {},
    html('thead', {}, html('tr', {}, head.map(cell => html('th', {scope: 'col'}, cell)))),
    html('tbody', {}, body.map(row => html('tr', {}, row.map(cell => html('td', {}, cell)))))));
}

/**
 * Its anchor is made as GitHub makes it. That is no id, which could clash with the page's own.
 * @param {string} text
 * @param {Resolver} resolve
 */
function heading(text, resolve) {
  const level = text.indexOf(' '), tag = level === 1 ? 'h2' : level === 2 ? 'h3' : 'h4';
  const element = html(tag, {}, inline(text.slice(level).trim(), resolve));
  element.dataset.anchor =
    element.textContent?.toLowerCase().replace(/[^\p{L}\p{N}_ -]/gu, '').replaceAll(' ', '-');
  return element;
}

/**
 * @param {string} text
 * @param {Resolver} resolve
 */
const list = (text, resolve) => html(/^\d/.test(text) ? 'ol' : 'ul', {},
  text.split(/^(?:[-*]|\d+\.) /m).slice(1).map(item => html('li', {}, inline(item, resolve))));

/**
 * The first that fits is taken, and the last always does.
 * @type {[RegExp, (text: string, resolve: Resolver) => Node | undefined][]}
 */
const BLOCKS = [
  [/\s*\n|<!--[^]*?-->/y, () => undefined],
  [/ *```.*\n[^]*?^ *```.*/my,
    text => html('pre', {tabindex: 0}, text.split('\n').slice(1, -1).join('\n'))],
  [/#{1,6} .*/y, heading],
  [/(?:\|.*\n)+/y, table],
  [/(?:(?:[-*]|\d+\.) .*\n(?: +(?!```)\S.*\n)*)+/y, list],
  [/[^\n]*\n(?:(?!```|#+ |\||- |1\. )[^\n]+\n)*/y,
    (text, resolve) => html('p', {}, inline(text, resolve))],
];

/**
 * @param {string} markdown
 * @param {Resolver} resolve
 */
export function elementsOf(markdown, resolve) {
  const text = `${markdown}\n`, elements = [];
  for (let at = 0; at < text.length;) {
    for (const [pattern, build] of BLOCKS) {
      pattern.lastIndex = at;
      const found = pattern.exec(text)?.[0];
      if (!found) continue;
      elements.push(build(found, resolve) ?? []);
      at += found.length;
      break;
    }
  }
  return elements.flat();
}
