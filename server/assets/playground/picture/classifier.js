// What an image classifier's graph tells of it, and the requests that explain its choice.
import {imageAxes, isFloat} from '../tensor.js';
import {lookUp, namesIn} from '../wire.js';

/** @import {ModelGraph, Port, Reply, RunRequest, WireNode} from '../wire.js' */
/** @typedef {{image: string, range?: number[]}} Picture */

const PASSES_ON = ['Identity', 'IdentityN', 'Functional', 'Model', 'Sequential', 'Reshape',
  'Squeeze', 'Flatten'];
const SQUASHES = ['Softmax', 'LogSoftmax', 'Sigmoid', 'Activation'];
const FREE_SIZE = 224;

/**
 * A classifier's picture and scores. The scores may have further axes of size 1.
 * @param {{inputs?: Port[], outputs?: Port[]}} model
 */
export function classifierPorts({inputs = [], outputs = []}) {
  const axes = inputs.length === 1 ? imageAxes(inputs[0].shape ?? []) : undefined;
  const scores = outputs.find(({shape, dtype}) =>
    isFloat(dtype) && shape && shape.length > 1 && shape.slice(1, -1).every(n => n === 1));
  return axes && scores && {input: inputs[0], axes, scores};
}

export class Classifier {
  /** @param {ModelGraph} graph */
  constructor(graph) {
    const ports = classifierPorts(graph);
    if (!ports) throw new Error('This model is no longer an image classifier.');
    this.input = ports.input;
    /** How the server prepares its pictures, if the model says. */
    this.preparation = graph.picture;
    this.axes = graph.picture?.channelsFirst ? {channels: 1, plane: [2, 3]} : ports.axes;
    this.scores = ports.scores.name;
    const declared = this.axes.plane.map(axis => this.input.shape?.[axis] ?? -1);
    this.hasFreeSize = declared.some(size => size < 0);
    this.size = graph.picture?.size ?? declared.map(size => size > 0 ? size : FREE_SIZE);
    this.labels = graph.labels ?? [];
    this.nodes = new Map(graph.nodes.map(node => [node.name, node]));
    this.logits = this.beforeSquashing();
    // The names of added nodes must be new to the model.
    const taken = [...graph.inputs, ...graph.weights, ...graph.nodes];
    this.prefix = 'explain/';
    while (taken.some(({name}) => name.startsWith(this.prefix))) this.prefix = `_${this.prefix}`;
  }

  /** A confident softmax is flat, so gradients are taken of what goes into it. */
  beforeSquashing() {
    let name = this.scores, node;
    while ((node = lookUp(this.nodes, name)) && PASSES_ON.includes(node.op)) {
      const [source] = namesIn(node.inputs), shape = lookUp(this.nodes, source ?? '')?.shape;
      // The classes must stay along the last axis.
      if (!shape || shape.at(-1) !== node.shape?.at(-1)) break;
      name = source;
    }
    if (this.nodes.has(`${name}/preactivation`)) return `${name}/preactivation`;
    return node && SQUASHES.includes(node.op) ? namesIn(node.inputs)[0] : name;
  }

  /** The floats of four axes between the picture and the logits, last first. */
  candidates() {
    const feeding = new Set([lookUp(this.nodes, this.logits)]);
    for (const node of feeding) {
      for (const name of namesIn(node?.inputs)) feeding.add(lookUp(this.nodes, name));
    }
    return [...feeding].flatMap(node =>
      node && isFloat(node.dtype) && node.shape?.length === 4 ? node : []);
  }

  /** Those of them that have a height and a width. */
  get layers() {
    return this.candidates().filter(node => (node.shape?.[0] ?? 1) <= 1 &&
      this.axesOf(node).plane.some(axis => node.shape?.[axis] !== 1));
  }

  /**
   * The graph cannot tell the layers' sizes if the picture's are free. This dry run does.
   * @param {string} image Any picture.
   * @returns {RunRequest | undefined}
   */
  shapesRequest(image) {
    const outputs = this.candidates().map(node => node.name);
    if (!this.hasFreeSize || !outputs.length) return undefined;
    return {...this.scoresRequest({image}), outputs, dryRun: true};
  }

  /** @param {Reply} reply To that request. */
  takeShapes({outputs}) {
    for (const node of this.candidates()) node.shape = outputs[node.name].shape;
  }

  /**
   * The middle of a picture that the model sees, as shares of its height and its width.
   * @param {number[]} sides The picture's height and width.
   */
  seenShares(sides) {
    const {fit = 'stretch', margin = 1} = this.preparation ?? {};
    const scales = this.size.map((size, i) => size / sides[i]);
    return scales.map(scale => (fit === 'crop' ? scale / Math.max(...scales) : 1) / margin);
  }

  /**
   * A layer has the order of the input's axes, unless its shape says that it was transposed.
   * @param {WireNode} layer
   */
  axesOf({shape}) {
    const transposed = shape && shape[1] === shape[2] && shape[2] !== shape[3];
    return transposed ? {channels: 3, plane: [1, 2]} : this.axes;
  }

  /** @param {number} index */
  label(index) {
    return this.labels[index] || `class ${index}`;
  }

  /**
   * @param {Picture} picture
   * @returns {RunRequest}
   */
  scoresRequest(picture) {
    return {inputs: {[this.input.name]: {size: this.size, ...picture}}, outputs: [this.scores]};
  }

  /**
   * Its one output is a heat map of the model's input size. The class is an input, so that
   * choosing another compiles nothing.
   * @param {Picture} picture
   * @param {{chosen: number, classes: number, layer?: WireNode}} options With a layer it is
   *   Grad-CAM, and otherwise saliency.
   * @returns {RunRequest}
   */
  heatRequest(picture, {chosen, classes, layer}) {
    /** @type {WireNode[]} */
    const nodes = [];
    /** @type {(name: string, op: string, inputs: string[], attrs?: object) => string} */
    const add = (name, op, inputs, attrs) => {
      nodes.push({name: this.prefix + name, op, inputs, attrs});
      return this.prefix + name;
    };
    const asked = `${this.prefix}class`;
    const mask = add('mask', 'OneHot', [asked], {depth: classes});
    const logit = add('logit', 'Mul', [this.logits, mask]);
    const slope = add('slope', 'Grad', [logit, (layer ?? this.input).name]);
    if (layer) {
      const {channels, plane} = this.axesOf(layer);
      const weights = add('weights', 'Mean', [slope], {axis: plane, keepDims: true});
      const votes = add('votes', 'Mul', [layer.name, weights]);
      const support = add('support', 'Relu', [add('sum', 'Sum', [votes], {axis: channels})]);
      const coarse = add('coarse', 'ExpandDims', [support], {axis: 3});
      add('heat', 'ResizeBilinear', [coarse], {size: this.size, halfPixelCenters: true});
    } else {
      add('heat', 'Max', [add('size', 'Abs', [slope])], {axis: this.axes.channels});
    }
    const inputs = {[asked]: [chosen], ...this.scoresRequest(picture).inputs};
    return {nodes, outputs: [`${this.prefix}heat`], inputs};
  }
}
