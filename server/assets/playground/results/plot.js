// A chart as SVG, with a legend that hides lines and reads out values.
import {html, note, setOptions, svg, tinted} from '../dom.js';
import {count, rounded, shortened} from '../format.js';
import {rangeOf} from '../tensor.js';
import {choose, chosen, kept} from './choices.js';
import {onPointing} from './pointer.js';
import {scaleOf} from './scale.js';

/** @import {Chart, Series} from './series.js' */

const MARGIN = {top: 10, right: 20, bottom: 26}, DIGIT_WIDTH = 7;
const MOST_DOTS = 32, BUCKETS = 2000;

/**
 * The indices worth drawing. Of each run of a long line they are the lowest and the highest, so
 * that no spike is lost, or else the first if the run is all gap.
 * @param {ArrayLike<number>} values
 */
function outline(values) {
  const run = Math.ceil(values.length / BUCKETS), indices = [];
  for (let first = 0; first < values.length; first += run) {
    let low = first, high = first;
    for (let i = first; i < Math.min(first + run, values.length); i++) {
      if (!Number.isFinite(values[i])) continue;
      if (!Number.isFinite(values[low])) low = high = i;
      if (values[i] < values[low]) low = i;
      if (values[i] > values[high]) high = i;
    }
    indices.push(...new Set([Math.min(low, high), Math.max(low, high)]));
  }
  return indices;
}

/**
 * Breaks at each point that has no place. With round caps, a lone point is a dot.
 * @param {number[][]} points
 * @param {boolean} joined
 */
function pathThrough(points, joined) {
  let drawing = false;
  return points.map(([x, y]) => {
    const placed = Number.isFinite(x + y), continues = drawing && joined;
    const at = `${x.toFixed(1)} ${y.toFixed(1)}`;
    drawing = placed;
    return !placed ? '' : continues ? `L${at}` : `M${at}h0`;
  }).join('');
}

/** @param {Series} series */
function countUnplaced({values}) {
  let unplaced = 0;
  for (let i = 0; i < values.length; i++) if (!Number.isFinite(values[i])) unplaced++;
  return unplaced;
}

class Plot {
  /**
   * @param {Chart} chart
   * @param {number} height
   */
  constructor(chart, height) {
    this.chart = chart;
    this.height = height;
    /** Names the chart among the user's choices. */
    this.id = `${chart.traced} ${chart.series[0].name}`;
    const axis = chosen(`axis ${this.id}`);
    this.axis = axis === false ? undefined
      : chart.axes.find(({name}) => name === axis) ?? chart.axis;
    /** @type {Map<Series, HTMLInputElement>} Whether each line is shown. */
    this.boxes = new Map(chart.series.map(series => [series,
      kept(`line ${chart.traced} ${series.name}`,
        html('input', {type: 'checkbox', checked: ''}))]));
    this.legend = html('div', {class: 'legend'});
    /** @type {Map<Series, HTMLElement>} */
    this.readings = new Map();
    this.place = html('span', {class: 'reading', 'aria-live': 'polite'});
    this.log = html('input', {type: 'checkbox'});
    this.cursor = svg('line', {class: 'cursor', y1: MARGIN.top, y2: height - MARGIN.bottom});
    this.area = svg('svg', {class: 'plot', height, role: 'img', tabindex: 0});
    this.cursorIndex = -1;
    /** @type {(index: number) => number} */
    this.pixelOf = Number;

    const ranges = chart.series.map(series => rangeOf(series.values));
    this.log.checked = chart.traced && ranges.every(({low, high}) => low > 0 && high > 300 * low);
    kept(`log ${this.id}`, this.log);
    this.log.onchange = this.legend.onchange = () => this.draw();
    onPointing(this.area, x => this.point(this.nearest(x)), () => this.point(-1));
    this.area.onblur = () => this.point(-1);
    this.area.onkeydown = event => this.step(event);
  }

  get lines() {
    return this.chart.series.filter(series => series !== this.axis);
  }

  get axisName() {
    return this.axis?.name ?? (this.chart.traced ? 'step' : 'index');
  }

  figure() {
    const {axes, series, omitted} = this.chart, list = html('select');
    const unplaced = series.reduce((sum, line) => sum + countUnplaced(line), 0);
    setOptions(list, [['', 'index'], ...axes.map(({name}, i) => [`${i}`, shortened(name, 24)])]);
    list.selectedIndex = this.axis ? axes.indexOf(this.axis) + 1 : 0;
    list.onchange = () => {
      this.axis = axes[list.selectedIndex - 1];
      choose(`axis ${this.id}`, this.axis?.name ?? false);
      this.listLines();
      this.draw();
    };
    const frame = html('div', {}, this.area);
    frame.style.height = `${this.height}px`;
    new ResizeObserver(() => this.draw()).observe(frame);
    this.listLines();
    return html('figure', {}, this.legend, frame,
      html('div', {class: 'bar'},
        axes.length ? html('label', {class: 'inline'}, 'Against', list)
          : html('span', {class: 'note'}, `Against ${this.axisName}`),
        this.place, html('label', {class: 'inline last'}, this.log, 'Log scale')),
      unplaced > 0 && note(`Not drawn: ${count(unplaced, 'value')} of NaN or Infinity.`),
      omitted > 0 && note(`Not drawn: ${count(omitted, 'more line')}.`));
  }

  listLines() {
    const names = this.lines.map(({name}) => name).join(', ');
    this.area.ariaLabel = `Plot of ${names} against ${this.axisName}. Arrow keys read its values.`;
    this.legend.replaceChildren(...this.lines.map((series, index) => {
      const box = this.boxes.get(series), reading = html('span', {class: 'reading'});
      this.readings.set(series, reading);
      return tinted(html('label', {class: 'inline', title: series.name},
        box, html('b', {}, shortened(series.name, 32)), reading), index);
    }));
  }

  draw() {
    const {height, axis, lines, chart: {length}} = this;
    const {width} = this.area.getBoundingClientRect();
    if (!width) return;
    const log = this.log.checked, shown = lines.filter(series => this.boxes.get(series)?.checked);
    const ends = shown.flatMap(({values}) => Object.values(rangeOf(values, log ? 0 : -Infinity)));
    const bottom = height - MARGIN.bottom;
    const y = scaleOf(rangeOf(ends), bottom, MARGIN.top, {spacing: 36, log});
    const left = 12 + DIGIT_WIDTH * Math.max(4, ...y.ticks.map(tick => tick.label.length));
    const x = scaleOf(axis ? rangeOf(axis.values) : {low: 0, high: length - 1},
      left, width - MARGIN.right, {spacing: 100, whole: !axis});
    this.pixelOf = index => x.at(axis ? axis.values[index] : index);

    /** @type {(value: number) => string} */
    const rule = value => value === 0 ? 'zero' : 'rule';
    this.area.replaceChildren(
      ...y.ticks.flatMap(({value, label}) => [
        svg('path', {class: rule(value), d: `M${left} ${y.at(value)}H${width - MARGIN.right}`}),
        svg('text', {x: left - 8, y: y.at(value) + 4, 'text-anchor': 'end'}, label)]),
      ...x.ticks.flatMap(({value, label}) => [
        svg('path', {class: rule(value), d: `M${x.at(value)} ${MARGIN.top}V${bottom}`}),
        svg('text', {x: x.at(value), y: height - 8, 'text-anchor': 'middle'}, label)]),
      ...shown.map(series => {
        const points = outline(series.values).map(i => [this.pixelOf(i), y.at(series.values[i])]);
        return tinted(svg('g', {}, svg('path', {class: 'line', d: pathThrough(points, true)}),
          length <= MOST_DOTS && svg('path', {class: 'dots', d: pathThrough(points, false)})),
        lines.indexOf(series));
      }),
      this.cursor);
    this.point(this.cursorIndex);
  }

  /** @param {number} pixel */
  nearest(pixel) {
    const {length} = this.chart, stride = Math.ceil(length / BUCKETS);
    let best = 0, least = Infinity;
    for (let i = 0; i < length; i += stride) {
      const distance = Math.abs(this.pixelOf(i) - pixel);
      if (distance < least) [best, least] = [i, distance];
    }
    return best;
  }

  /** @param {KeyboardEvent} event */
  step(event) {
    const last = this.chart.length - 1, at = this.cursorIndex;
    const stride = event.shiftKey ? Math.ceil(last / 20) : 1;
    const next = {ArrowLeft: at - stride, ArrowRight: at + stride, Home: 0, End: last}[event.key];
    if (next === undefined) return;
    event.preventDefault();
    this.point(Math.max(Math.min(next, last), 0));
  }

  /** @param {number} index The point to read out, or -1. */
  point(index) {
    const pixel = index < 0 ? NaN : this.pixelOf(index);
    this.cursorIndex = index;
    this.cursor.setAttribute('transform', `translate(${Number.isFinite(pixel) ? pixel : -9})`);
    for (const [{values}, reading] of this.readings) {
      reading.textContent = index < 0 ? '' : rounded(values[index]);
    }
    const place = this.axis && index >= 0 ? rounded(this.axis.values[index]) : index;
    const labels = this.lines.find(({tensor}) => tensor?.labels?.length === this.chart.length)
      ?.tensor?.labels;
    const label = labels && index >= 0 ? `: ${labels[index]}` : '';
    this.place.textContent = index < 0 ? '' : `${shortened(this.axisName, 24)} = ${place}${label}`;
  }
}

/**
 * @param {Chart} chart
 * @param {number} charts How many share the page.
 */
export const plotOf = (chart, charts) => new Plot(chart, charts > 1 ? 190 : 280).figure();
