// A tensor as an image, one slice at a time.
import {html, note} from '../dom.js';
import {bracketed, rounded} from '../format.js';
import {coordinates, elementText, rangeOf, sizeOf, titleOf, typeOf} from '../tensor.js';
import {kept} from './choices.js';
import {HEAT, SIGNED, colourAt, gradientOf, paintPixels} from './colours.js';
import {onPointing} from './pointer.js';

/** @import {Tensor} from '../tensor.js' */
/** @typedef {{outer: number[], height: number, width: number, inner: number[]}} Layout */

const MOST_PIXELS_ACROSS = 768;

/**
 * Rows and columns are the last two axes, unless the last looks like channels.
 * @param {Tensor} tensor
 * @returns {Layout | undefined}
 */
export function layoutOf({shape}) {
  const rank = shape.length;
  const firsts = rank >= 4 || shape[2] <= 4 ? [rank - 3, rank - 2] : [rank - 2];
  const first = firsts.find(axis => shape[axis] > 1 && shape[axis + 1] > 1);
  return first === undefined ? undefined : {
    outer: shape.slice(0, first), height: shape[first], width: shape[first + 1],
    inner: shape.slice(first + 2),
  };
}

/** @param {Tensor} tensor */
function magnitudes({dtype, values}) {
  if (dtype !== 'complex64') return values;
  return new Float64Array(values.length / 2)
    .map((_, i) => Math.hypot(values[2 * i], values[2 * i + 1]));
}

/**
 * The values at the ends of the ramp. Zero is the middle of a signed one.
 * @param {ArrayLike<number>} values
 * @param {boolean} coloured
 */
function shading(values, coloured) {
  const {low, high} = rangeOf(values), reach = Math.max(-low, high);
  if (low > high) return {low: 0, high: 1, ramp: HEAT};
  if (coloured) return {low, high, ramp: [[0, 0, 0], [255, 255, 255]]};
  return low < 0 && high > 0 ? {low: -reach, high: reach, ramp: SIGNED} : {low, high, ramp: HEAT};
}

/** @param {Tensor} tensor One that has a layout. */
export function imageOf(tensor) {
  const {outer, height, width, inner} = /** @type {Layout} */ (layoutOf(tensor));
  const values = magnitudes(tensor), channels = sizeOf(inner), coloured = channels === 3;
  const {low, high, ramp} = shading(values, coloured);
  const sliced = coloured ? outer : [...outer, ...inner], perImage = coloured ? 1 : channels;
  const [rows, columns] = [height, width].map(size => Math.min(size, MOST_PIXELS_ACROSS));

  const canvas = html('canvas', {role: 'img', 'aria-label': `Image of ${titleOf(tensor)}`});
  const slider = kept(`slice ${titleOf(tensor)}`,
    html('input', {type: 'range', min: 0, max: sizeOf(sliced) - 1, value: 0}));
  const place = html('span', {class: 'reading'}), reading = html('p', {class: 'reading'});
  const key = html('span');
  key.style.background = gradientOf(ramp);
  canvas.style.aspectRatio = `${Math.max(Math.min(width / height, 4), 1 / 2)}`;

  /** @type {(down: number, across: number) => number} Both are from 0 to below 1. */
  const indexAt = (down, across) => {
    const slice = slider.valueAsNumber, row = Math.floor(slice / perImage) * height;
    const pixel = (row + Math.floor(down * height)) * width + Math.floor(across * width);
    return pixel * channels + slice % perImage;
  };
  const shareAt = (/** @type {number} */ index) => (values[index] - low) / (high - low || 1);
  const paint = () => {
    reading.replaceChildren();
    const at = coordinates(slider.valueAsNumber, sliced);
    place.textContent = bracketed([...at.slice(0, outer.length), ':', ':',
      ...coloured ? [':'] : at.slice(outer.length)]);
    paintPixels(canvas, columns, rows, (row, column) => {
      const index = indexAt((row + 0.5) / rows, (column + 0.5) / columns);
      const sum = coloured ? shareAt(index) + shareAt(index + 1) + shareAt(index + 2) : NaN;
      return Number.isNaN(sum) ? colourAt(ramp, coloured ? NaN : shareAt(index))
        : [0, 1, 2].map(channel => 255 * shareAt(index + channel));
    });
  };
  slider.oninput = paint;
  onPointing(canvas, (x, y) => {
    const [down, across] = [y / canvas.clientHeight, x / canvas.clientWidth]
      .map(share => Math.max(Math.min(share, 1 - 1e-9), 0));
    const index = indexAt(down, across);
    reading.textContent =
      `${bracketed(coordinates(index, tensor.shape))} = ${elementText(tensor, index)}`;
  }, () => reading.replaceChildren());
  paint();

  return html('figure', {},
    html('figcaption', {class: 'bar'},
      html('b', {}, titleOf(tensor)), html('span', {class: 'note'}, typeOf(tensor))),
    canvas, html('div', {class: 'ramp note'}, rounded(low, 3), key, rounded(high, 3)),
    sizeOf(sliced) > 1 && html('label', {class: 'inline'}, 'Slice', slider, place),
    tensor.dtype === 'complex64' && note('The colours show magnitudes.'),
    values.some(Number.isNaN) && note('NaN is green.'),
    rows * columns < height * width && note(`Sampled at ${rows} by ${columns} points.`),
    reading);
}
