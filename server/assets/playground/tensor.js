// The tensors of a reply, decoded.
import {bracketed, exact} from './format.js';

/** @import {Reply, RunRequest, WireTensor} from './wire.js' */

/**
 * `values` interleaves the parts of complex numbers, and is empty after a dry run.
 * @typedef {{name: string, dtype: string, shape: number[], traced: boolean,
 *   values: Float32Array | Int32Array | Uint8Array}} Tensor
 */

/** @param {number[]} shape */
export const sizeOf = shape => shape.reduce((product, size) => product * size, 1);

/**
 * @param {number} flat
 * @param {number[]} shape
 */
export const coordinates = (flat, shape) =>
  shape.map((size, axis) => Math.floor(flat / sizeOf(shape.slice(axis + 1))) % size);

/**
 * @param {WireTensor} tensor
 * @returns {Tensor['values']}
 */
export function valuesOf({dtype, data = [], b64}) {
  const Values = dtype === 'int32' ? Int32Array : dtype === 'bool' ? Uint8Array : Float32Array;
  // A typed array converts true, "NaN" and "-Infinity" as they are meant.
  if (b64 === undefined) return new Values(/** @type {number[]} */ (data));
  const text = atob(b64), bytes = new Uint8Array(text.length);
  for (let i = 0; i < text.length; i++) bytes[i] = text.charCodeAt(i);
  return new Values(bytes.buffer);
}

/**
 * @param {RunRequest} request
 * @param {Reply} reply
 * @returns {Tensor[]}
 */
export function tensorsOf(request, {outputs, gradients, trace}) {
  return [outputs, gradients, trace].flatMap(section =>
    Object.entries(section ?? {}).map(([name, tensor]) => ({
      name: section === gradients ? `∂${request.gradients?.of}/∂${name}` : name,
      dtype: tensor.dtype, shape: tensor.shape, traced: section === trace, values: valuesOf(tensor),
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
export function elementText({dtype, values}, index) {
  if (dtype === 'bool') return `${Boolean(values[index])}`;
  if (dtype === 'int32') return `${values[index]}`;
  if (dtype === 'float32') return exact(values[index]);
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
 * The axes of a model's input, if the server can fill it from a picture.
 * @param {number[]} shape
 */
export function imageAxes(shape) {
  if (shape.length !== 4) return undefined;
  const holdsChannels = (/** @type {number} */ axis) => [1, 3, 4].includes(shape[axis]);
  if (!holdsChannels(3) && holdsChannels(1)) return {channels: 1, plane: [2, 3]};
  return holdsChannels(3) || shape[3] < 0 ? {channels: 3, plane: [1, 2]} : undefined;
}
