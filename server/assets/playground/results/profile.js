// Where a request's time went: its phases, and its kernels beside the graph that they cover.
import {byId, html, meter, note, tinted} from '../dom.js';
import {amount, count, duration, shortened} from '../format.js';
import {kept} from './choices.js';
import {diagramOf} from './diagram.js';
import {graphOf} from './graph.js';

/** @import {GraphNode} from './graph.js' */
/** @import {Kernel, ModelGraph, Reply, RunRequest} from '../wire.js' */

const MOST_NODES = 400, MOST_KERNELS = 300, FEW_KERNELS = 5, MOST_NAMES = 12;

const pane = byId('graph');

/**
 * Draws the graph. Of a large one it draws a part, which moves to the kernel that is picked.
 * @param {GraphNode[]} nodes
 */
function showGraph(nodes) {
  let diagram = diagramOf([]), first = -1;
  /** @param {number} kernel */
  const reveal = kernel => {
    const wanted = nodes.findIndex(node => node.work.some(work => work.kernel === kernel));
    const start = Math.max(wanted, 0) - Math.max(wanted, 0) % MOST_NODES;
    if (start !== first) {
      const part = nodes.slice(first = start, start + MOST_NODES);
      const extent = `Nodes ${start + 1} to ${start + part.length} of ${nodes.length}. ` +
        'Pick a kernel to see its part.';
      diagram = diagramOf(part);
      pane.replaceChildren(...part.length < nodes.length ? [note(extent)] : [], diagram.element);
    }
    diagram.highlight(kernel);
    const box = pane.querySelector('.node:not(.dim)')?.getBoundingClientRect();
    const frame = pane.getBoundingClientRect();
    if (!box) return;
    pane.scrollBy(box.left + box.width / 2 - frame.left - frame.width / 2,
      box.top - frame.top - frame.height / 3);
  };
  reveal(-1);
  return {reveal, highlight: (/** @type {number} */ kernel) => diagram.highlight(kernel)};
}

/**
 * @param {Kernel} kernel
 * @param {number} index
 * @param {number} slowest
 */
function kernelButton({kind, ms, flops, bytes, nodes}, index, slowest) {
  const names = nodes.slice(0, MOST_NAMES).map(name => shortened(name, 32));
  if (nodes.length > MOST_NAMES) names.push(`and ${nodes.length - MOST_NAMES} more`);
  return tinted(html('button', {class: 'kernel', 'aria-pressed': 'false'},
    html('span', {class: 'badge'}, `${index + 1}`), html('b', {}, kind),
    html('span', {class: 'note'}, `${amount(flops, 'flop')}, ${amount(bytes, 'B')}`),
    html('span', {class: 'reading'}, duration(ms)),
    html('code', {}, names.join(', ')), meter(ms / slowest)), index);
}

/**
 * @param {Kernel[]} kernels
 * @param {ReturnType<typeof showGraph>} graph
 */
function kernelList(kernels, graph) {
  const list = html('div', {id: 'kernels'}), byTime = html('input', {type: 'checkbox'});
  if (kernels.length > FEW_KERNELS) kept('slowest first', byTime);
  const slowest = kernels.reduce((most, {ms}) => Math.max(most, ms), 0);
  let picked = -1;
  /** @param {number} index */
  const row = index => {
    const button = kernelButton(kernels[index], index, slowest);
    button.ariaPressed = `${index === picked}`;
    button.onpointerenter = () => graph.highlight(index);
    button.onpointerleave = () => graph.highlight(picked);
    button.onclick = () => {
      picked = picked === index ? -1 : index;
      for (const other of list.children) other.ariaPressed = `${other === button && picked >= 0}`;
      graph.reveal(picked);
    };
    return button;
  };
  const fill = () => {
    const order = [...kernels.keys()];
    if (byTime.checked) order.sort((a, b) => kernels[b].ms - kernels[a].ms);
    list.replaceChildren(...order.slice(0, MOST_KERNELS).map(row));
  };
  byTime.onchange = fill;
  fill();
  return html('div', {},
    kernels.length > FEW_KERNELS && html('label', {class: 'inline'}, byTime, 'Slowest first'), list,
    kernels.length > MOST_KERNELS && note(`These are the first ${MOST_KERNELS}.`));
}

/**
 * @param {RunRequest} request
 * @param {Reply} [reply]
 * @param {ModelGraph} [model]
 */
export function showProfile(request, reply, model) {
  byId('kernels-card').hidden = !reply?.profile;
  if (!reply?.profile) return;
  const {profile: {kernels, phasesMs}, plan} = reply, nodes = graphOf(request, kernels, model);
  const computed = nodes.filter(node => node.op !== 'input').length;
  const cost = plan ? `, planned for ${amount(plan.bytes, 'B')} of memory` : '';
  byId('fusion').textContent =
    `${count(computed, 'node')} in ${count(kernels.length, 'kernel')}${cost}`;
  const phases = Object.entries(phasesMs).map(([phase, ms]) =>
    html('div', {}, html('dt', {class: 'note'}, phase), html('dd', {}, duration(ms))));
  byId('profile').replaceChildren(html('dl', {}, phases), kernelList(kernels, showGraph(nodes)));
}
