// A textarea with clear letters, over a copy of its text that has the colours, the line numbers
// and the mark of an error. Typing, undo, selection and Tab are thus the browser's own.
import {byId, html} from '../dom.js';
import {opCalled, signatureOf} from './ops.js';
import {TOKENS} from './source.js';

/** @import {Span} from './source.js' */

/** A longer text has neither colours nor line numbers, to keep typing quick. */
const LONGEST_COLOURED = 30000;

const field = byId('source', 'textarea'), painted = byId('painted');

/** @param {string} text */
function coloured(text) {
  const pieces = [];
  let done = 0;
  for (const {0: token, index} of text.matchAll(TOKENS)) {
    const end = index + token.length;
    if ('{}[]:,'.includes(token)) continue;
    const kind = token[0] !== '"' ? 'literal' : text[end] === ':' ? 'key'
      : text.endsWith('"op": ', index) ? 'op' : 'string';
    pieces.push(text.slice(done, index), html('span', {class: kind}, token));
    done = end;
  }
  return [...pieces, text.slice(done)];
}

/** @param {Span} [mark] */
function paint(mark) {
  const text = field.value, plain = text.length > LONGEST_COLOURED;
  const colour = plain ? (/** @type {string} */ piece) => [piece] : coloured;
  let offset = 0;
  const lines = (plain ? [text] : text.split('\n')).map(line => {
    const [start, end] = [mark?.start ?? 0, mark?.end ?? 0].map(at => Math.max(at - offset, 0));
    const marked = line.slice(start, end);
    offset += line.length + 1;
    if (!marked) return html('div', {}, colour(line), '\n');
    return html('div', {class: 'faulty'},
      colour(line.slice(0, start)), html('mark', {}, marked), colour(line.slice(end)), '\n');
  });
  painted.replaceChildren(html('div', {class: plain ? '' : 'numbered'}, lines));
  field.ariaInvalid = `${Boolean(mark)}`;
}

/** The op on the caret's line, or on the lines above that leave its node open. */
function opAtCaret() {
  const {value, selectionStart: caret} = field;
  const before = value.slice(Math.max(caret - 300, 0), caret).split(/[{}[],?\n/).at(-1);
  const line = before + value.slice(caret, caret + 300).split('\n')[0];
  return opCalled(line.match(/"op"\s*:\s*"(\w+)"/)?.[1] ?? '');
}

function showHint() {
  const op = opAtCaret();
  byId('hint').replaceChildren(...op ? [html('code', {}, signatureOf(op)), ` ${op.summary}`]
    : ['Put the caret beside an op to see what it takes.']);
}

/** Scrolls the editor to the start of the mark. */
function revealMark() {
  const mark = painted.querySelector('mark');
  if (!mark) return;
  const frame = byId('editor'), height = frame.clientHeight;
  const depth = mark.getBoundingClientRect().top - frame.getBoundingClientRect().top;
  if (depth < 0 || depth > height - 40) frame.scrollBy(0, depth - height / 3);
}

export const editor = {
  get text() {
    return field.value;
  },

  set text(text) {
    field.value = text;
    field.readOnly = false;
    field.setSelectionRange(0, 0);
    byId('editor').scrollTop = 0;
    paint();
    showHint();
  },

  get op() {
    return opAtCaret();
  },

  /** @param {Span} [span] Without it, the mark goes. */
  mark(span) {
    paint(span);
    revealMark();
  },

  /** @param {Span} span One that starts where the mark does. */
  select({start, end}) {
    field.setSelectionRange(start, end);
    field.focus({preventScroll: true});
    revealMark();
    byId('editor').scrollIntoView({block: 'nearest'});
    showHint();
  },

  /** @param {() => void} listener */
  onEdit: listener => field.addEventListener('input', listener),
};

field.addEventListener('input', () => paint());
for (const event of ['keyup', 'click']) field.addEventListener(event, showHint);
