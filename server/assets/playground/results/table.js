// Tensors as tables, a page at a time. Vectors of one length stand side by side.
import {html} from '../dom.js';
import {bracketed, count} from '../format.js';
import {coordinates, elementText, sizeOf, titleOf, typeOf} from '../tensor.js';
import {kept} from './choices.js';

/** @import {Tensor} from '../tensor.js' */

/**
 * @typedef {{length: number, label: (index: number) => string}} Axis
 * @typedef {{rows: Axis, columns: Axis, cell: (row: number, column: number) => string}} Grid
 */

const PAGE_ROWS = 50, PAGE_COLUMNS = 16;

/**
 * @param {string} title The table's.
 * @param {string} noun
 * @param {Axis} axis
 * @param {number} page
 * @param {() => void} changed
 */
function pager(title, noun, {length}, page, changed) {
  const field = html('input', {type: 'number', min: 0, max: length - 1, step: page, value: 0});
  if (length > page) kept(`${noun} ${title}`, field);
  field.oninput = changed;
  return {
    control: length > page &&
      html('label', {class: 'inline'}, `From ${noun}`, field, `of ${length.toLocaleString('en')}`),
    shown() {
      const first = Math.max(Math.min(Math.floor(field.valueAsNumber) || 0, length - 1), 0);
      return Array.from({length: Math.min(page, length - first)}, (_, i) => first + i);
    },
  };
}

/**
 * @param {string} title
 * @param {string} type
 * @param {Grid} [grid]
 */
function figureOf(title, type, grid) {
  const caption =
    html('figcaption', {class: 'bar'}, html('b', {}, title), html('span', {class: 'note'}, type));
  if (!grid) return html('figure', {}, caption);
  const table = html('table', {'aria-label': title});
  const draw = () => {
    const shown = columns.shown();
    const heads = shown.map(column => html('th', {scope: 'col'}, grid.columns.label(column)));
    table.replaceChildren(
      html('thead', {}, html('tr', {}, html('td'), heads)),
      html('tbody', {}, rows.shown().map(row => html('tr', {},
        html('th', {scope: 'row'}, grid.rows.label(row)),
        shown.map(column => html('td', {}, grid.cell(row, column)))))));
  };
  const rows = pager(title, 'row', grid.rows, PAGE_ROWS, draw);
  const columns = pager(title, 'column', grid.columns, PAGE_COLUMNS, draw);
  caption.append(html('span', {class: 'bar pagers'}, rows.control, columns.control));
  draw();
  return html('figure', {}, caption, html('div', {class: 'scroll', tabindex: 0}, table));
}

/** @param {Tensor[]} group Scalars, or vectors of one length. */
function sideBySide(group) {
  const [{shape, traced}] = group, types = new Set(group.map(typeOf));
  const names = group.length > 4 ? count(group.length, shape.length ? 'vector' : 'scalar')
    : group.map(({name}) => name).join(', ');
  return figureOf(titleOf({name: names, traced}), [...types].join(', '), {
    rows: {length: sizeOf(shape), label: row => shape.length ? `${row}` : ''},
    columns: {length: group.length, label: column => group[column].name},
    cell: (row, column) => elementText(group[column], row),
  });
}

/** @param {Tensor} tensor */
function alone(tensor) {
  if (!tensor.values.length) return figureOf(titleOf(tensor), `${typeOf(tensor)}, no values`);
  const outer = tensor.shape.slice(0, -1), width = tensor.shape[outer.length];
  return figureOf(titleOf(tensor), typeOf(tensor), {
    rows: {
      length: sizeOf(outer),
      label: row => outer.length > 1 ? bracketed(coordinates(row, outer)) : `${row}`,
    },
    columns: {length: width, label: column => tensor.labels?.[column] ?? `${column}`},
    cell: (row, column) => elementText(tensor, row * width + column),
  });
}

/** @param {Tensor[]} tensors */
export function tablesOf(tensors) {
  /** @param {Tensor} tensor */
  const isFlat = ({shape, values, labels}) => shape.length < 2 && values.length > 0 && !labels;
  /** @type {Map<unknown, Tensor[]>} */
  const groups = new Map();
  for (const tensor of tensors) {
    const key = isFlat(tensor) ? `${tensor.traced} ${tensor.shape}` : tensor;
    groups.set(key, [...groups.get(key) ?? [], tensor]);
  }
  return html('div', {class: 'tables'},
    Array.from(groups.values(), group => isFlat(group[0]) ? sideBySide(group) : alone(group[0])));
}

/**
 * The scalars in one line, for the views that cannot show them.
 * @param {Tensor[]} tensors
 */
export function scalarsOf(tensors) {
  const items = tensors.filter(({shape}) => !shape.length).map(tensor =>
    html('code', {}, html('b', {}, tensor.name), ` = ${elementText(tensor, 0)}`));
  return items.length ? [html('p', {class: 'legend'}, items)] : [];
}
