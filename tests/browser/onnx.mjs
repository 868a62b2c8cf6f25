// The classifier of squares.mjs as Hugging Face would export it: an ONNX file with its channels
// first and every size free, and beside it the labels and the way to prepare pictures.
import {Buffer} from 'node:buffer';
import {mkdir, rename, writeFile} from 'node:fs/promises';

/** @typedef {number | string | Buffer} Value */

const FLOAT32 = 1, LIST_OF_INTEGERS = 7;

/** @type {(value: number) => number[]} */
const varint = value => value < 128 ? [value] : [value & 127 | 128, ...varint(value >> 7)];

/**
 * A protobuf message, from the numbers of its fields in onnx.proto and their values.
 * @param {...[number, Value]} fields
 * @returns {Buffer}
 */
const message = (...fields) => Buffer.from(fields.flatMap(([number, value]) => {
  if (typeof value === 'number') return [...varint(number << 3), ...varint(value)];
  const bytes = Buffer.from(value);
  return [...varint(number << 3 | 2), ...varint(bytes.length), ...bytes];
}));

/** @type {(number: number, values: Value[]) => [number, Value][]} */
const repeated = (number, values) => values.map(value => [number, value]);

/**
 * @param {string} op
 * @param {string} output
 * @param {string[]} inputs
 * @param {Record<string, number[]>} lists Its attributes.
 */
const node = (op, output, inputs, lists = {}) =>
  message(...repeated(1, inputs), [2, output], [4, op], ...repeated(5, Object.entries(lists).map(
    ([name, values]) => message([1, name], ...repeated(8, values), [20, LIST_OF_INTEGERS]))));

/** @type {(name: string, shape: number[]) => Buffer} */
const tensor = (name, shape) => message([1, name], [2, message([1, message([1, FLOAT32],
  [2, message(...repeated(1, shape.map(size => size < 0 ? message() : message([1, size]))))])])]);

/** @param {number} channels The size that its input declares for them. */
export function modelFile(channels = 3) {
  const filter = Buffer.from(Float32Array.of(20, 0, 0, 0, 0, 20, 0, 20, 0).buffer);
  const graph = message(
    ...repeated(1, [
      node('Conv', 'mixed', ['pixel_values', 'filter']),
      node('Relu', 'bright', ['mixed']),
      node('AveragePool', 'pooled', ['bright'], {kernel_shape: [2, 2], strides: [2, 2]}),
      node('GlobalAveragePool', 'means', ['pooled']),
      node('Flatten', 'logits', ['means']),
    ]),
    [5, message(...repeated(1, [3, 3, 1, 1]), [2, FLOAT32], [8, 'filter'], [9, filter])],
    [11, tensor('pixel_values', [-1, channels, -1, -1])], [12, tensor('logits', [-1, -1])]);
  return message([7, graph], [8, message([2, 18])]);
}

/**
 * It sees the middle square of a picture, at 32 by 32, with black as -1 and white as 1.
 * @param {string} models The server's folder.
 * @param {string} name
 */
export async function writeSquaresExport(models, name) {
  const draft = `${models}/.${name}`;
  await mkdir(draft);
  await writeFile(`${draft}/model.onnx`, modelFile(-1));
  await writeFile(`${draft}/config.json`,
    JSON.stringify({id2label: {0: 'red', 1: 'blue', 2: 'green'}}));
  await writeFile(`${draft}/preprocessor_config.json`,
    JSON.stringify({size: {shortest_edge: 32}, crop_size: 32, image_mean: 0.5, image_std: 0.5}));
  await rename(draft, `${models}/${name}`);
}
