// The top classes of a picture, and the choice of one to explain.
import {byId, html, meter, setOptions} from '../dom.js';
import {rounded} from '../format.js';
import {rangeOf} from '../tensor.js';

const TOP = 5;

const list = byId('class', 'select'), buttons = byId('classes');

export const chosenClass = () => list.selectedIndex;

function pressChosen() {
  for (const button of buttons.querySelectorAll('button')) {
    button.ariaPressed = `${button.value === list.value}`;
  }
}

/** @param {number} index */
function choose(index) {
  list.selectedIndex = index;
  list.dispatchEvent(new Event('change'));
}

/**
 * Chooses the likeliest. Scores from 0 to 1 are shown as percentages, and others as they are.
 * @param {ArrayLike<number>} values
 * @param {(index: number) => string} labelOf
 */
export function showClasses(values, labelOf) {
  const scores = Array.from(values), {low, high} = rangeOf(scores);
  const chances = low >= 0 && high <= 1, floor = Math.min(low, 0);
  const top = [...scores.keys()].sort((a, b) => scores[b] - scores[a]).slice(0, TOP);
  buttons.replaceChildren(...top.map(index => {
    const score = scores[index], text = chances ? `${(100 * score).toFixed(1)}%` : rounded(score);
    const button = html('button', {value: index},
      html('span', {}, labelOf(index)), html('span', {class: 'reading'}, text),
      meter(chances ? score : (score - floor) / (high - floor)));
    button.onclick = () => choose(index);
    return button;
  }));
  setOptions(list, scores.map((_, index) => [`${index}`, labelOf(index)]));
  list.selectedIndex = top[0];
  pressChosen();
}

list.addEventListener('change', pressChosen);
