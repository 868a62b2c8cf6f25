// Numbers and names as people read them.

/**
 * @param {number} number
 * @param {string} noun
 */
export const count = (number, noun) =>
  `${number.toLocaleString('en')} ${noun}${number === 1 ? '' : 's'}`;

/**
 * @param {number} value
 * @param {number} digits
 */
export function rounded(value, digits = 4) {
  const near = Number(value.toPrecision(digits)), size = Math.abs(near);
  return size && (size < 1e-3 || size >= 1e7) ? near.toExponential() : `${near}`;
}

/**
 * The fewest digits that read back as the same float32.
 * @param {number} value
 */
export function exact(value) {
  if (Object.is(value, -0)) return '-0';
  let digits = 1;
  while (digits < 9 && Math.fround(Number(value.toPrecision(digits))) !== value) digits++;
  return rounded(value, digits);
}

/** @param {number} ms */
export const duration = ms => ms < 1 ? `${rounded(ms * 1000, 2)} µs`
  : ms < 1000 ? `${rounded(ms, 3)} ms` : `${rounded(ms / 1000, 3)} s`;

/**
 * @param {number} value
 * @param {string} unit
 */
export function amount(value, unit) {
  const power = Math.min(Math.floor(Math.log10(Math.max(value, 1)) / 3), 4);
  return `${rounded(value / 1000 ** power, 3)} ${['', 'k', 'M', 'G', 'T'][power]}${unit}`;
}

/** @param {(number | string)[]} items */
export const bracketed = items => `[${items.join(', ')}]`;

/**
 * Keeps the end, where the names in a model differ.
 * @param {string} name
 * @param {number} most
 */
export function shortened(name, most) {
  const letters = Array.from(name);
  return letters.length > most ? `…${letters.slice(1 - most).join('')}` : name;
}
