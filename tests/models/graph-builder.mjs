// Writes a GraphDef as the TensorFlow.js converter would, and records what it computes.
import * as tf from '@tensorflow/tfjs';
import {Buffer} from 'node:buffer';

/**
 * @typedef {{name: string, op: string, input: string[], attr: Record<string, unknown>}} NodeDef
 * @typedef {string | number | number[] | number[][] | tf.Tensor} Operand
 *     A tensor's name or a constant. Bare numbers are int32.
 * @typedef {boolean | number | string | number[] | string[] | Record<string, unknown>} Attr
 */

const TYPES = {float32: 'DT_FLOAT', int32: 'DT_INT32', bool: 'DT_BOOL'};

/** @param {string} text */
const base64 = (text) => Buffer.from(text).toString('base64');

/** @param {Attr} value */
function encode(value) {
  if (Array.isArray(value)) {
    return {list: typeof value[0] === 'string' ?
      {s: value.map(String).map(base64)} : {i: value.map(String)}};
  }
  if (typeof value === 'string') {
    return value.startsWith('DT_') ? {type: value} : {s: base64(value)};
  }
  if (typeof value === 'number') {
    return Number.isInteger(value) ? {i: String(value)} : {f: value};
  }
  return typeof value === 'boolean' ? {b: value} : value;
}

export class GraphBuilder {
  /** @type {NodeDef[]} */ nodes = [];
  /** @type {import('./fixture.mjs').Tensors} */ weights = {};
  /** @type {import('./fixture.mjs').Tensors} */ inputs = {};
  /** @type {[string, string | tf.Tensor][]} */ checks = [];

  /**
   * @param {string} op
   * @param {Operand[]} operands
   * @param {Record<string, Attr>} attrs
   */
  op(op, operands, attrs = {}) {
    const input = operands.map((x) => typeof x === 'string' ? x : this.constant(x));
    const attr = Object.fromEntries(Object.entries(attrs).map(([key, x]) => [key, encode(x)]));
    const name = `${op}_${this.nodes.length}`;
    this.nodes.push({name, op, input, attr});
    return name;
  }

  /** @param {Exclude<Operand, string>} value */
  constant(value) {
    const name = this.op('Const', []);
    this.weights[name] = value instanceof tf.Tensor ? value : tf.tensor(value, undefined, 'int32');
    return name;
  }

  /** @param {tf.Tensor} value */
  input(value) {
    const name = this.op('Placeholder', [], {
      dtype: TYPES[/** @type {keyof typeof TYPES} */ (value.dtype)],
      shape: {shape: {dim: value.shape.map((size) => ({size: String(size)}))}},
    });
    this.inputs[name] = value;
    return name;
  }

  /**
   * Makes a tensor an output. Where TensorFlow.js lacks the op or strays from TensorFlow, `like` is
   * the same value, or the same by other ops.
   * @param {string} name
   * @param {string | tf.Tensor} like
   */
  check(name, like = name) {
    this.checks.push([name, like]);
  }

  /**
   * The nodes that these tensors need.
   * @param {string[]} names
   */
  needed(names) {
    const wanted = new Set(names.map((name) => name.split(':')[0]));
    for (const node of [...this.nodes].reverse()) {
      if (wanted.has(node.name)) {
        node.input.forEach((name) => wanted.add(name.split(':')[0]));
      }
    }
    return this.nodes.filter((node) => wanted.has(node.name));
  }

  /** @param {NodeDef[]} nodes */
  async artifacts(nodes) {
    const {data, specs} = await tf.io.encodeWeights(among(this.weights, nodes));
    return {topology: {node: nodes, versions: {producer: 1}}, specs, data};
  }

  /** @param {string} name */
  async evaluate(name) {
    const nodes = this.needed([name]);
    const {topology, specs, data} = await this.artifacts(nodes);
    const model = await tf.loadGraphModel(
        tf.io.fromMemory({modelTopology: topology, weightSpecs: specs, weightData: data}));
    const inputs = among(this.inputs, nodes);
    const dynamic = nodes.some((node) => /^(Where|NonMax)/.test(node.op));
    try {
      return [dynamic ? await model.executeAsync(inputs, name) : model.execute(inputs, name)]
          .flat()[0];
    } catch (cause) {
      throw new Error(`TensorFlow.js cannot compute ${name}`, {cause});
    }
  }

  /** @returns {Promise<import('./fixture.mjs').Fixture>} */
  async record() {
    /** @type {import('./fixture.mjs').Tensors} */
    const outputs = {};
    for (const [name, like] of this.checks) {
      outputs[name] = typeof like === 'string' ? await this.evaluate(like) : like;
    }
    const nodes = this.needed(Object.keys(outputs));
    return {...await this.artifacts(nodes), inputs: among(this.inputs, nodes), outputs};
  }
}

/**
 * @param {import('./fixture.mjs').Tensors} tensors
 * @param {NodeDef[]} nodes
 */
function among(tensors, nodes) {
  return Object.fromEntries(
      nodes.filter(({name}) => name in tensors).map(({name}) => [name, tensors[name]]));
}
