// What the user has set in the views, such as a hidden line. It outlasts further runs of a request.

/** @type {Map<string, string | boolean>} */
const choices = new Map();

export const forgetChoices = () => choices.clear();

/** @param {string} name */
export const chosen = name => choices.get(name);

/**
 * @param {string} name
 * @param {string | boolean} value
 */
export const choose = (name, value) => choices.set(name, value);

/**
 * Gives a control the value that the user last gave one of this name, and records further changes.
 * @param {string} name
 * @param {HTMLInputElement} control
 */
export function kept(name, control) {
  const property = control.type === 'checkbox' ? 'checked' : 'value';
  if (choices.has(name)) Object.assign(control, {[property]: chosen(name)});
  control.addEventListener('input', () => choose(name, control[property]));
  return control;
}
