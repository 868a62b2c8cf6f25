// Joins a request, its model and its profile into one graph, whose nodes know their kernels.
import {lookUp, namesIn} from '../wire.js';

/** @import {Kernel, ModelGraph, RunRequest} from '../wire.js' */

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
  const written = [...model?.nodes ?? [], ...given, ...nodes];
  /** @type {Map<string, GraphNode>} */
  const byName = new Map(written.map(({name, op}) => [name, {name, op, sources: [], work: []}]));
  /** @type {(inputs: unknown) => GraphNode[]} */
  const sourcesOf = inputs =>
    [...new Set(namesIn(inputs).flatMap(name => lookUp(byName, resolved(name)) ?? []))];
  for (const {name, inputs} of written) {
    /** @type {GraphNode} */ (byName.get(name)).sources = sourcesOf(inputs);
  }

  kernels.forEach(({nodes}, kernel) => {
    for (const listed of nodes) {
      let name = listed;
      while (!byName.has(name) && name.endsWith('\'')) name = name.slice(0, -1);
      byName.get(name)?.work.push({kernel, order: listed.length - name.length});
    }
  });
  const block = {name: 'gradients', op: 'Grad', sources: sourcesOf(gradients), work: []};
  return sorted([...byName.values(), ...gradients ? [block] : []]);
}
