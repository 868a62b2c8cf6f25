// Builds elements. Strings become text nodes, so nothing that a user wrote is ever markup.

/** @typedef {Record<string, string | number>} Attributes */
/** @typedef {Node | string | false | undefined} Child */

/**
 * @template {Element} T
 * @param {T} element
 * @param {Attributes} attributes
 * @param {(Child | Child[])[]} children
 */
function fill(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, `${value}`);
  for (const child of children.flat()) if (child) element.append(child);
  return element;
}

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Attributes} attributes
 * @param {(Child | Child[])[]} children
 */
export function html(tag, attributes = {}, ...children) {
  return fill(document.createElement(tag), attributes, children);
}

/**
 * @template {keyof SVGElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Attributes} attributes
 * @param {(Child | Child[])[]} children
 */
export function svg(tag, attributes = {}, ...children) {
  return fill(document.createElementNS('http://www.w3.org/2000/svg', tag), attributes, children);
}

/**
 * @template {keyof HTMLElementTagNameMap} [Tag='div']
 * @param {string} id
 * @param {Tag} [tag]
 */
export function byId(id, tag) {
  return /** @type {HTMLElementTagNameMap[Tag]} */ (document.querySelector(`${tag ?? ''}#${id}`));
}

/**
 * @param {string} label
 * @param {() => unknown} action
 * @param {Attributes} attributes
 */
export function button(label, action, attributes = {}) {
  const element = html('button', {type: 'button', ...attributes}, label);
  element.onclick = action;
  return element;
}

/** @param {string} text */
export const note = text => html('p', {class: 'note'}, text);

/**
 * Gives an element one of the palette's colours, as --tint.
 * @template {HTMLElement | SVGElement} T
 * @param {T} element
 * @param {number} index
 */
export function tinted(element, index) {
  element.style.setProperty('--tint', `var(--tint-${index % 8})`);
  return element;
}

/**
 * A bar filled to a share from 0 to 1.
 * @param {number} share
 */
export function meter(share) {
  const bar = html('span', {class: 'meter'});
  bar.style.setProperty('--share', `${100 * share || 0}%`);
  return bar;
}

/**
 * Keeps the choice if it is still on offer, and leaves an open list alone if nothing changes.
 * @param {HTMLSelectElement} select
 * @param {string[][]} options Each a value and its label.
 */
export function setOptions(select, options) {
  const {value} = select;
  const old = Array.from(select.options, option => [option.value, option.textContent]);
  if (JSON.stringify(old) === JSON.stringify(options)) return;
  select.replaceChildren();
  for (const [key, label] of options) select.add(new Option(label, key, false, key === value));
}
