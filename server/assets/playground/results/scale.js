// Maps values to pixels, and picks round values for the ticks.
import {rounded} from '../format.js';

/**
 * `at` is not finite for a value that has no place.
 * @typedef {{at: (value: number) => number, ticks: {value: number, label: string}[]}} Scale
 */

/**
 * @param {{low: number, high: number}} range
 * @param {number} from The pixel of `low`.
 * @param {number} to
 * @param {{spacing: number, log?: boolean, whole?: boolean}} options Ticks are about `spacing`
 *   pixels apart, and at whole numbers if `whole`.
 * @returns {Scale}
 */
export function scaleOf(range, from, to, {spacing, log = false, whole = false}) {
  const warp = log ? Math.log10 : Number;
  let [low, high] = range.low <= range.high ? [warp(range.low), warp(range.high)] : [0, 1];
  if (log) [low, high] = [Math.floor(low), Math.ceil(high)];
  if (low === high) {
    const margin = log ? 1 : Math.abs(low) / 2 || 1;
    [low, high] = [low - margin, high + margin];
  }
  const wanted = (high - low) / Math.max(Math.abs(to - from) / spacing, 2);
  const unit = 10 ** Math.floor(Math.log10(wanted));
  const round = unit * ([1, 2, 5].find(factor => factor * unit * 1.4 >= wanted) ?? 10);
  const step = log || whole ? Math.max(round, 1) : round, first = Math.ceil(low / step - 1e-6);
  const ticks = Array.from({length: Math.floor(high / step + 1e-6) - first + 1}, (_, i) => {
    const value = log ? 10 ** ((first + i) * step) : (first + i) * step;
    return {value, label: rounded(value, 10)};
  });
  return {at: value => from + (warp(value) - low) / (high - low) * (to - from), ticks};
}
