// Joins a request, its model and its profile into one graph, whose nodes know their kernels.
import {nodesOf} from '../request/formula.js';
import {lookUp, namesIn} from '../wire.js';

/** @import {Kernel, ModelGraph, RunRequest, WireNode} from '../wire.js' */

/**
 * `order` is 0 for the node's value, 1 for its gradient, and so on.
 * @typedef {{kernel: number, order: number}} Work
 * @typedef {{name: string, op: string, sources: GraphNode[], work: Work[]}} GraphNode
 */

/**
 * Sources come before their readers. It uses no recursion, as a chain may be very long.
 * @param {GraphNode[]} nodes
 */
function sorted(nodes) {
  /** @type {Set<GraphNode>} */
  const entered = new Set(), done = new Set();
  const stack = [...nodes].reverse();
  for (let node; (node = stack.at(-1));) {
    if (entered.has(node)) {
      done.add(node);
      stack.pop();
    } else {
      entered.add(node);
      for (const source of node.sources) if (!entered.has(source)) stack.push(source);
    }
  }
  return /** @type {GraphNode[]} */ ([...done]);
}

/**
 * The outer names that a node reads, and for a loop the names of the nodes within it.
 * @param {WireNode} node
 * @returns {{reads: string[], holds: string[]}}
 */
function namesOf({op, inputs, attrs}) {
  if (op !== 'Loop' || !attrs) return {reads: namesIn(inputs), holds: []};
  const body = nodesOf(attrs.body), inner = body.map(namesOf), own = body.map(({name}) => name);
  const hidden = new Set([...own, ...Object.keys({...attrs.carry, ...attrs.scan})]);
  const starts = Object.values(attrs.carry ?? {}).map(({start}) => start);
  return {
    reads: [...namesIn([starts, attrs.scan]),
      ...inner.flatMap(({reads}) => reads).filter(name => !hidden.has(name))],
    holds: [...own, ...inner.flatMap(({holds}) => holds)],
  };
}

/**
 * A model's weights are left out. An input that replaces one of its nodes takes that one's place.
 * @param {RunRequest} request
 * @param {Kernel[]} kernels
 * @param {ModelGraph} [model]
 */
export function graphOf({inputs = {}, nodes = [], gradients}, kernels, model) {
  const aliases = new Map([...model?.inputs ?? [], ...model?.outputs ?? []]
    .map(({alias, name}) => [alias, name]));
  const resolved = (/** @type {string} */ name) => aliases.get(name) ?? name;
  const given = Object.keys(inputs).map(name => ({name: resolved(name), op: 'input', inputs: []}));
  const stored = (model?.nodes ?? []).map(node =>
    node.formula ? {...node, op: nodesOf([node.formula])[0].op} : node);
  const written = [...stored, ...given, ...nodesOf(nodes)];
  /** @type {Map<string, GraphNode>} */
  const byName = new Map(written.map(({name, op}) => [name, {name, op, sources: [], work: []}]));
  /** @type {(inputs: unknown) => GraphNode[]} */
  const sourcesOf = inputs =>
    [...new Set(namesIn(inputs).flatMap(name => lookUp(byName, resolved(name)) ?? []))];
  /** @type {Map<string, GraphNode>} A loop's box stands for the nodes of its body too. */
  const owners = new Map();
  for (const node of written) {
    const box = /** @type {GraphNode} */ (byName.get(node.name)), {reads, holds} = namesOf(node);
    box.sources = sourcesOf(reads);
    for (const name of holds) owners.set(name, box);
  }

  kernels.forEach(({nodes}, kernel) => {
    for (const listed of nodes) {
      let name = listed;
      while (!byName.has(name) && name.endsWith('\'')) name = name.slice(0, -1);
      const order = listed.length - name.length;
      const work = (byName.get(name) ?? owners.get(name))?.work;
      if (work?.some(item => item.kernel === kernel && item.order === order)) continue;
      work?.push({kernel, order});
    }
  });
  const block = {name: 'gradients', op: 'Grad', sources: sourcesOf(gradients), work: []};
  return sorted([...byName.values(), ...gradients ? [block] : []]);
}
