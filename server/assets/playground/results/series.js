// Decides which lines a reply holds, which share a chart, and what they are plotted against.
import {bracketed} from '../format.js';
import {nodesOf} from '../request/formula.js';
import {coordinates, sizeOf} from '../tensor.js';
import {namesIn} from '../wire.js';

/** @import {Tensor} from '../tensor.js' */
/** @import {RunRequest} from '../wire.js' */

/**
 * @typedef {{name: string, values: ArrayLike<number>, tensor?: Tensor}} Series
 * `axes` are the series that could run along the bottom, and `axis` the likeliest of them.
 * @typedef {{length: number, series: Series[], axes: Series[], axis?: Series, traced: boolean,
 *   omitted: number}} Chart
 */

const MOST_LINES = 8, MOST_AXES = 16;

/**
 * The first lines along one axis of a tensor.
 * @param {Tensor} tensor
 * @param {number} axis
 * @returns {Series[]}
 */
function linesAlong(tensor, axis) {
  const {name, dtype, shape, values} = tensor;
  const others = shape.filter((_, i) => i !== axis), inner = sizeOf(shape.slice(axis + 1));
  const parts = dtype === 'complex64' ? ['Re ', 'Im '] : [''], lines = sizeOf(others);
  return Array.from({length: Math.min(lines, MOST_LINES)}).flatMap((_, line) => {
    const first = Math.floor(line / inner) * inner * shape[axis] + line % inner;
    const place = lines > 1 ? bracketed(coordinates(line, others)) : '';
    return parts.map((part, offset) => ({
      tensor,
      name: part + name + place,
      values: new Float64Array(shape[axis])
        .map((_, i) => values[(first + i * inner) * parts.length + offset]),
    }));
  });
}

/**
 * The inputs that the request writes as numbers, except those that a loop has changed since.
 * @param {RunRequest} request
 * @returns {Series[]}
 */
function inputVectors({inputs = {}, iterate}) {
  return Object.entries(inputs).flatMap(([name, input]) => {
    const form = /** @type {any} */ (Array.isArray(input) ? {data: input} : input);
    if (Object.hasOwn(iterate?.carry ?? {}, name) || form.dtype === 'complex64') return [];
    return [{name, values: Float64Array.from([form.data ?? []].flat(Infinity))}];
  });
}

/** @param {ArrayLike<number>} values */
function rises(values) {
  for (let i = 1; i < values.length; i++) if (!(values[i] > values[i - 1])) return false;
  return true;
}

/**
 * The names that look like a function's argument, the likeliest first.
 * @param {RunRequest} request
 */
function argumentNames({nodes: entries, gradients}) {
  const nodes = nodesOf(entries);
  /** @param {RegExp} pattern */
  const calling = pattern =>
    nodes.filter(({op, calls = [op]}) => calls.some(name => pattern.test(name)));
  // In a formula, the first name is what is differentiated.
  const byNodes = calling(/^(grad|jvp|jacobian)$/i).map(({inputs, calls}) =>
    calls ? namesIn(inputs).slice(1) : Object(inputs).wrt ?? Object(inputs)[1]);
  const grids = calling(/^(lin_?space|a?range)$/i);
  return [...namesIn([gradients?.wrt, byNodes]), ...grids.map(node => node.name), 'x', 't'];
}

/**
 * One chart for the results of each length, and one for each trace, whose scales differ.
 * @param {RunRequest} request
 * @param {Tensor[]} tensors
 * @returns {Chart[]}
 */
export function chartsOf(request, tensors) {
  /** @type {Map<number, Series[]>} */
  const byLength = new Map();
  for (const tensor of tensors.filter(({traced}) => !traced)) {
    const length = Math.max(1, ...tensor.shape);
    if (length < 2 || sizeOf(tensor.shape) > length * MOST_LINES) continue;
    const lines = linesAlong(tensor, tensor.shape.indexOf(length));
    byLength.set(length, [...byLength.get(length) ?? [], ...lines]);
  }
  const traces = tensors.filter(({traced}) => traced).map(tensor => ({
    length: tensor.shape[0], series: linesAlong(tensor, 0), axes: [], traced: true,
    omitted: Math.max(sizeOf(tensor.shape.slice(1)) - MOST_LINES, 0),
  }));
  // In a loop, a short vector is a set of parameters rather than a curve.
  const curves = [...byLength].filter(([length]) => !traces.length || length > 4);
  const inputs = curves.length ? inputVectors(request) : [], likely = argumentNames(request);
  const functions = curves.map(([length, series]) => {
    const given = inputs.filter(({name, values}) =>
      values.length === length && !series.some(line => line.name === name));
    const axes = [...given.slice(0, MOST_AXES), ...series.length > 1 ? series : []];
    const rising = new Map(axes.filter(line => rises(line.values)).map(line => [line.name, line]));
    const axis = rising.get(likely.find(name => rising.has(name)) ?? '');
    return {length, series, axes, axis, traced: false, omitted: 0};
  });
  return [...functions, ...traces];
}
