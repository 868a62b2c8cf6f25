// The top classes among a classifier's scores.
import {html, meter} from '../dom.js';
import {rounded} from '../format.js';
import {rangeOf, titleOf} from '../tensor.js';

/** @import {Tensor} from '../tensor.js' */

const TOP = 5, MOST_EXAMPLES = 4;

/**
 * Each with its label, its score and a bar. Scores from 0 to 1 are shown as percentages.
 * @param {ArrayLike<number>} values
 * @param {(index: number) => string} labelOf
 */
export function topClasses(values, labelOf) {
  const scores = Array.from(values), {low, high} = rangeOf(scores);
  const chances = low >= 0 && high <= 1, floor = Math.min(low, 0);
  return [...scores.keys()].sort((a, b) => scores[b] - scores[a]).slice(0, TOP).map(index => {
    const score = scores[index], text = chances ? `${(100 * score).toFixed(1)}%` : rounded(score);
    const parts = [html('span', {}, labelOf(index)), html('span', {class: 'reading'}, text),
      meter(chances ? score : (score - floor) / (high - floor))];
    return {index, parts};
  });
}

/**
 * The top classes of the first examples of each tensor that has labels.
 * @param {Tensor[]} tensors
 */
export function classesOf(tensors) {
  const figures = tensors.flatMap(tensor => {
    const {labels, values} = tensor;
    if (!labels) return [];
    const examples = values.length / labels.length;
    return Array.from({length: Math.min(examples, MOST_EXAMPLES)}, (_, row) => {
      const scores = values.subarray(row * labels.length, (row + 1) * labels.length);
      return html('figure', {class: 'classes'},
        html('figcaption', {}, html('b', {}, titleOf(tensor)),
          examples > 1 && html('span', {class: 'note'}, ` row ${row} of ${examples}`)),
        topClasses(scores, index => labels[index]).map(({parts}) => html('div', {}, parts)));
    });
  });
  return figures.length ? [html('div', {class: 'gallery'}, figures)] : [];
}
