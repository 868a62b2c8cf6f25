// Shows a reply in the view that suits it, or in the one that the user chose.
import {byId, html, note} from '../dom.js';
import {amount, count} from '../format.js';
import {TOKENS} from '../request/source.js';
import {tensorsOf, titleOf} from '../tensor.js';
import {choose, chosen} from './choices.js';
import {classesOf} from './classes.js';
import {imageOf, layoutOf} from './image.js';
import {plotOf} from './plot.js';
import {chartsOf} from './series.js';
import {scalarsOf, tablesOf} from './table.js';

/** @import {Chart} from './series.js' */
/** @import {Tensor} from '../tensor.js' */
/** @import {ModelGraph, Reply, RunRequest} from '../wire.js' */

const MOST_TENSORS = 48, LONGEST_JSON = 100000;

const results = byId('results'), choices = [...byId('views').querySelectorAll('input')];

/** @type {Record<string, (() => Node[]) | false>} */
let views = {};
let downloadUrl = '';

/**
 * @param {typeof views} offered
 * @param {string} best
 */
function offer(offered, best) {
  views = offered;
  const wanted = `${chosen('view')}`;
  show(views[wanted] ? wanted : best);
}

/** @param {string} name */
function show(name) {
  for (const choice of choices) {
    choice.disabled = !views[choice.value];
    choice.checked = choice.value === name;
  }
  const view = views[name];
  if (view) results.replaceChildren(...view());
}

/**
 * The start of the reply as it came, with spaces and line breaks added, and a link to all of it.
 * @param {Blob} bytes
 */
function jsonOf(bytes) {
  const shown = html('pre', {tabindex: 0});
  bytes.slice(0, LONGEST_JSON).text().then(text => {
    const spaced = text.replace(TOKENS, (token, at) =>
      token === ',' && text[at - 1] === '}' ? ',\n ' : ',:'.includes(token) ? `${token} ` : token);
    shown.append(spaced, bytes.size > LONGEST_JSON ? ' …' : '');
  });
  URL.revokeObjectURL(downloadUrl);
  downloadUrl = URL.createObjectURL(bytes);
  const link = html('a', {href: downloadUrl, download: 'reply.json'}, 'Download the reply');
  return [shown, html('p', {}, link, ` (${amount(bytes.size, 'B')})`)];
}

/**
 * A few numbers are best read as they are.
 * @param {Chart[]} charts
 * @param {Tensor[]} images
 */
function bestView(charts, images) {
  if (charts.some(chart => chart.traced)) return 'plot';
  const layouts = images.flatMap(tensor => layoutOf(tensor) ?? []);
  if (layouts.some(({height, width}) => Math.min(height, width) > 8)) return 'image';
  // A few classes have no order that a line could show.
  const curves = charts.filter(({length, series}) => length > 16 || !series[0].tensor?.labels);
  return curves.some(chart => chart.length > (images.length ? 16 : 2)) ? 'plot' : 'table';
}

/**
 * @param {RunRequest} request
 * @param {Reply} reply
 * @param {Blob} bytes
 * @param {ModelGraph} [model]
 */
export function showResults(request, reply, bytes, model) {
  const all = tensorsOf(request, reply, model), tensors = all.slice(0, MOST_TENSORS);
  const filled = tensors.filter(tensor => tensor.values.length);
  const charts = chartsOf(request, filled), images = filled.filter(tensor => layoutOf(tensor));
  const more = all.length - tensors.length;
  const rest = more ? [note(`The JSON has ${count(more, 'more tensor')}.`)] : [];
  /** @type {(figures: Node[], drawn: (Tensor | undefined)[]) => Node[]} */
  const framed = (figures, drawn) => {
    const left =
      tensors.filter(tensor => tensor.shape.length && !tensor.labels && !drawn.includes(tensor));
    const notes = left.length ? [note(`Not in this view: ${left.map(titleOf).join(', ')}.`)] : [];
    return [...scalarsOf(filled), ...classesOf(filled), ...figures, ...notes, ...rest];
  };
  offer({
    plot: charts.length > 0 && (() => framed(charts.map(chart => plotOf(chart, charts.length)),
      charts.flatMap(chart => chart.series).map(series => series.tensor))),
    image: images.length > 0 &&
      (() => framed([html('div', {class: 'gallery'}, images.map(imageOf))], images)),
    table: () => [...classesOf(filled), tablesOf(tensors), ...rest],
    json: () => jsonOf(bytes),
  }, bestView(charts, images));
}

/** @param {Blob} bytes */
export function showOversized(bytes) {
  offer({json: () => [note('The reply is too large to draw here.'), ...jsonOf(bytes)]}, 'json');
}

/** @param {string} reason */
export function clearResults(reason) {
  offer({}, '');
  results.replaceChildren(note(reason));
}

for (const choice of choices) {
  choice.onchange = () => {
    choose('view', choice.value);
    show(choice.value);
  };
}
