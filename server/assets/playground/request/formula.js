// Picks the names out of a formula, such as "h = tanh(x @ w + b)". That is enough to colour it and
// to draw it as a node, so there is no parser here: the server alone says whether it is right.

/** @import {WireNode} from '../wire.js' */

/**
 * A `target` is a name that it defines, a `name` one that it reads, and a `keyword` a call's.
 * @typedef {{kind: 'target' | 'name' | 'call' | 'keyword' | 'literal' | 'other', text: string,
 *   start: number, end: number}} Token
 */

const TOKENS = new RegExp([
  /(?<literal>\.?\d(?:[\w.]|(?<=[eE])[+-])*|'[^']*'?|"[^"]*"?)/,
  /`(?<quoted>(?:[^`]|``)*)`?/,
  /(?<word>[\p{L}_][\p{L}\p{N}_]*)/u,
  /#.*|[<>=!]=|\S/,
].map(pattern => pattern.source).join('|'), 'gu');

/**
 * @param {string} formula
 * @returns {Token[]}
 */
export function tokensOf(formula) {
  const found = [...formula.matchAll(TOKENS)], equals = found.findIndex(([text]) => text === '=');
  return found.map(({0: whole, index, groups: {literal, quoted, word} = {}}, i) => {
    const next = found[i + 1]?.[0], isName = (quoted ?? word) !== undefined;
    const kind = literal ? 'literal' : !isName ? 'other' : i < equals ? 'target'
      : next === '(' ? 'call' : next === '=' ? 'keyword'
        : found[i - 1]?.[0] === '.' ? 'other' : 'name';
    return {kind, text: quoted?.replaceAll('``', '`') ?? whole, start: index,
      end: index + whole.length};
  });
}

/**
 * Tells a formula from the other strings of a request, such as base64 that ends in =.
 * @param {string} text
 */
export const isFormula = text => /^(?!data:)[^=]+=\s*[^=\s]/.test(text);

/**
 * The function at a place in a formula, or else the one that the place is an argument of, or else
 * the first.
 * @param {string} formula
 * @param {number} place
 */
export function functionAt(formula, place) {
  const tokens = tokensOf(formula), calls = tokens.filter(({kind}) => kind === 'call');
  /** @type {(Token | undefined)[]} For each bracket that is open, its function if it has one. */
  const open = [];
  tokens.forEach(({kind, text, end}, i) => {
    if (kind !== 'other' || end > place) return;
    if (text === '(') open.push(tokens[i - 1]?.kind === 'call' ? tokens[i - 1] : undefined);
    if (text === ')') open.pop();
  });
  return (calls.find(({start, end}) => start <= place && place <= end) ??
    open.findLast(Boolean) ?? calls[0])?.text;
}

/**
 * The nodes that the server makes of a formula: one for each name before the =. In place of an op
 * they have the expression.
 * @param {string} formula
 * @returns {WireNode[]}
 */
function nodesOfFormula(formula) {
  const tokens = tokensOf(formula);
  const textsOf = (/** @type {Token['kind']} */ kind) =>
    tokens.flatMap(token => token.kind === kind ? token.text : []);
  const equals = tokens.find(({kind, text}) => kind === 'other' && text === '=');
  const op = formula.slice(equals?.end).trim(), inputs = textsOf('name'), calls = textsOf('call');
  return textsOf('target').flatMap(name => name === '_' ? [] : {name, op, inputs, calls});
}

/** @param {(WireNode | string)[]} [entries] Those of a request's `nodes`, or of a loop's `body`. */
export const nodesOf = (entries = []) =>
  entries.flatMap(entry => typeof entry === 'string' ? nodesOfFormula(entry) : entry);
