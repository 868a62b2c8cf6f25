// The tensors of a reply, decoded.
import {bracketed, exact} from './format.js';
import {namesIn} from './wire.js';

/** @import {ModelGraph, Reply, RunRequest, WireTensor} from './wire.js' */

/**
 * `values` interleaves the parts of complex numbers, and is empty after a dry run. It rounds
 * integers of 64 bits, which `wholes` has in full. `labels` name the places along the last axis.
 * @typedef {{name: string, dtype: string, shape: number[], traced: boolean,
 *   values: Float32Array | Float64Array, wholes?: ArrayLike<unknown>, labels?: string[]}} Tensor
 */

/** An op, or a formula of one call, that turns logits into scores. */
const SQUASHES = /(^|= *)(log_?)?(softmax|sigmoid)($|\([^()]*\) *$)/i;

/** @param {string | undefined} dtype */
export const isFloat = dtype => Boolean(dtype?.includes('float'));

/** @param {number[]} shape */
export const sizeOf = shape => shape.reduce((product, size) => product * size, 1);

/**
 * @param {number} flat
 * @param {number[]} shape
 */
export const coordinates = (flat, shape) =>
  shape.map((size, axis) => Math.floor(flat / sizeOf(shape.slice(axis + 1))) % size);

/**
 * JSON.parse, but an integer that a double would round stays text.
 * @param {string} text
 */
export const parseReply = text => !text.includes('int64"') ? JSON.parse(text) : JSON.parse(text,
  /** @type {(key: string, value: unknown, context?: {source?: string}) => unknown} */
  (key, value, {source = ''} = {}) => /^-?\d{16,}$/.test(source) ? source : value);

/** @param {number} bits */
function fromHalf(bits) {
  const exponent = bits >> 10 & 31, fraction = bits & 1023;
  const size = exponent === 31 ? (fraction ? NaN : Infinity)
    : (exponent ? fraction + 1024 : 2 * fraction) * 2 ** (exponent - 25);
  return bits >> 15 ? -size : size;
}

/** @type {Record<string, (bytes: ArrayBuffer) => ArrayLike<number | bigint>>} */
const DECODERS = {
  bool: bytes => new Uint8Array(bytes),
  uint8: bytes => new Uint8Array(bytes),
  int8: bytes => new Int8Array(bytes),
  uint16: bytes => new Uint16Array(bytes),
  int16: bytes => new Int16Array(bytes),
  uint32: bytes => new Uint32Array(bytes),
  int32: bytes => new Int32Array(bytes),
  uint64: bytes => new BigUint64Array(bytes),
  int64: bytes => new BigInt64Array(bytes),
  float16: bytes => Float32Array.from(new Uint16Array(bytes), fromHalf),
  bfloat16: bytes => new Float32Array(
    Uint32Array.from(new Uint16Array(bytes), bits => bits << 16).buffer),
  float32: bytes => new Float32Array(bytes),
  float64: bytes => new Float64Array(bytes),
  complex64: bytes => new Float32Array(bytes),
};

/** @param {string} base64 */
export function bytesOf(base64) {
  const text = atob(base64), bytes = new Uint8Array(text.length);
  for (let i = 0; i < text.length; i++) bytes[i] = text.charCodeAt(i);
  return bytes;
}

/**
 * @param {WireTensor} tensor
 * @returns {ArrayLike<unknown>}
 */
function elementsOf({dtype, data = [], b64}) {
  return b64 === undefined ? data : DECODERS[dtype](bytesOf(b64).buffer);
}

/**
 * @param {WireTensor} tensor
 * @returns {Tensor['values']}
 */
export function valuesOf(tensor) {
  const elements = elementsOf(tensor), {dtype} = tensor;
  if (dtype.endsWith('int64')) return Float64Array.from(elements, Number);
  // A typed array converts true, "NaN" and "-Infinity" as they are meant.
  const Values = dtype.includes('int') || dtype === 'float64' ? Float64Array : Float32Array;
  return new Values(/** @type {number[]} */ (elements));
}

/**
 * @param {ModelGraph | undefined} model
 * @param {number} index
 */
export const labelOf = (model, index) => model?.labels?.[index] || `class ${index}`;

/**
 * The labels of a model's scores: its outputs of floats with a place for each label, and the
 * logits that a last Softmax or Sigmoid turns into them.
 * @param {ModelGraph | undefined} model
 * @param {string} name
 * @param {WireTensor} tensor
 */
function labelsOf(model, name, {dtype, shape}) {
  if (!model?.labels?.length || !isFloat(dtype) || shape.at(-1) !== model.labels.length) return;
  const outputs = model.outputs.flatMap(port => [port.name, port.alias]);
  const sources = model.nodes.flatMap(({name, op, formula, inputs}) =>
    outputs.includes(name) && SQUASHES.test(formula ?? op) ? namesIn(inputs) : []);
  if (![...outputs, ...sources].includes(name)) return;
  return model.labels.map((_, index) => labelOf(model, index));
}

/**
 * @param {RunRequest} request
 * @param {Reply} reply
 * @param {ModelGraph} [model]
 * @returns {Tensor[]}
 */
export function tensorsOf(request, {outputs, gradients, trace}, model) {
  return [outputs, gradients, trace].flatMap(section =>
    Object.entries(section ?? {}).map(([name, tensor]) => ({
      name: section === gradients ? `∂${request.gradients?.of}/∂${name}` : name,
      dtype: tensor.dtype, shape: tensor.shape, traced: section === trace, values: valuesOf(tensor),
      wholes: tensor.dtype.endsWith('int64') ? elementsOf(tensor) : undefined,
      labels: section === outputs ? labelsOf(model, name, tensor) : undefined,
    })));
}

/** @param {{name: string, traced: boolean}} tensor */
export const titleOf = ({name, traced}) => traced ? `${name} by step` : name;

/** @param {Tensor} tensor */
export const typeOf = ({dtype, shape}) => `${dtype} ${bracketed(shape)}`;

/**
 * @param {Tensor} tensor
 * @param {number} index
 */
export function elementText({dtype, values, wholes}, index) {
  if (dtype === 'bool') return `${Boolean(values[index])}`;
  if (dtype.includes('int') || dtype === 'float64') return `${(wholes ?? values)[index]}`;
  if (isFloat(dtype)) return exact(values[index]);
  const imaginary = values[2 * index + 1];
  return `${exact(values[2 * index])} ${imaginary < 0 ? '-' : '+'} ${exact(Math.abs(imaginary))}i`;
}

/**
 * The least and the greatest finite value, which are infinite if there is none.
 * @param {ArrayLike<number>} values
 * @param {number} above Values up to this are left out.
 */
export function rangeOf(values, above = -Infinity) {
  let low = Infinity, high = -Infinity;
  for (let i = 0; i < values.length; i++) {
    if (!(values[i] > above && values[i] < Infinity)) continue;
    low = Math.min(low, values[i]);
    high = Math.max(high, values[i]);
  }
  return {low, high};
}

/**
 * The axes of height and width in a model's input, if the server can fill it from a picture.
 * @param {number[]} shape
 */
export function imageAxes(shape) {
  if (shape.length !== 4) return undefined;
  const holdsChannels = (/** @type {number} */ axis) => [1, 3, 4].includes(shape[axis]);
  if (!holdsChannels(3) && holdsChannels(1)) return [2, 3];
  return holdsChannels(3) || shape[3] < 0 ? [1, 2] : undefined;
}

/**
 * The height and width to ask for where a model's input leaves them free. Most classifiers are
 * trained at 224.
 * @param {number[]} shape
 */
export function sizeForPicture(shape) {
  const sizes = imageAxes(shape)?.map(axis => shape[axis]) ?? [];
  return sizes.some(size => size < 0) ? sizes.map(size => size < 0 ? 224 : size) : undefined;
}
