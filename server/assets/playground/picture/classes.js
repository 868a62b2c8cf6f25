// The top classes of a picture, and the choice of one to explain.
import {byId, html, setOptions} from '../dom.js';
import {topClasses} from '../results/classes.js';

const list = byId('class', 'select'), buttons = byId('classes');

/** The class that the user picked. Until there is one, the likeliest is explained. */
let picked = -1;
let lastShown = '';

export const chosenClass = () => list.selectedIndex;

export function forgetClass() {
  picked = -1;
}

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

export function clearClasses() {
  byId('verdict').hidden = true;
  buttons.replaceChildren();
  lastShown = '';
}

/**
 * @param {ArrayLike<number>} scores
 * @param {(index: number) => string} labelOf
 */
export function showClasses(scores, labelOf) {
  const top = topClasses(scores, labelOf);
  const rows = top.map(({index, parts}) => html('button', {value: index}, parts));
  for (const row of rows) row.onclick = () => choose(Number(row.value));
  // Buttons that stay keep the keyboard's focus.
  const shown = rows.map(row => `${row.value} ${row.textContent}`).join();
  if (shown !== lastShown) buttons.replaceChildren(...rows);
  lastShown = shown;
  setOptions(list, Array.from(scores, (_, index) => [`${index}`, labelOf(index)]));
  list.selectedIndex = picked >= 0 && picked < scores.length ? picked : top[0].index;
  pressChosen();
  byId('verdict').hidden = false;
}

list.addEventListener('change', () => {
  picked = list.selectedIndex;
  pressChosen();
});
