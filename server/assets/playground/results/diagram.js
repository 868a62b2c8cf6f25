// Draws a graph. A node has the colour of its kernel, and a badge for each kernel that covers it.
import {svg, tinted} from '../dom.js';
import {shortened} from '../format.js';
import {layOut} from './layout.js';

/** @import {GraphNode, Work} from './graph.js' */
/** @typedef {import('./layout.js').Slot<GraphNode>} Slot */

const ROW = 50, BOX = 34, TOP = 10, LETTER = 7.3, BADGE_LETTER = 6.2;
const LONGEST_NAME = 24, LONGEST_OP = 30, MOST_BADGES = 3, LEAST_SCALE = 0.75;

/** @param {Work} work */
const badgeText = ({kernel, order}) =>
  `${kernel + 1}${['', '′', '″', '‴'][order] ?? '′'.repeat(order)}`;

/** @param {string} text */
const badgeWidth = text => 9 + BADGE_LETTER * text.length;

/** @param {GraphNode} node */
function badgesOf({work}) {
  const inOrder = [...work].sort((a, b) => a.order - b.order);
  const badges = inOrder.map(item => ({text: badgeText(item), kernel: item.kernel}));
  return badges.length <= MOST_BADGES + 1 ? badges
    : [...badges.slice(0, MOST_BADGES), {text: `+${badges.length - MOST_BADGES}`, kernel: -1}];
}

/**
 * An op, or the start of a formula's expression.
 * @param {GraphNode} node
 */
const subtitleOf = ({op}) => op.length > LONGEST_OP ? `${op.slice(0, LONGEST_OP - 1)}…` : op;

/** @param {GraphNode} node */
function widthOf(node) {
  const letters = [shortened(node.name, LONGEST_NAME).length, subtitleOf(node).length];
  const badges = badgesOf(node).reduce((sum, {text}) => sum + badgeWidth(text) + 2, 0);
  return Math.max(LETTER * letters[0], BADGE_LETTER * letters[1], 28) + 20 + badges;
}

/**
 * @param {GraphNode} node
 * @param {Slot} slot
 */
function boxOf(node, {x, row, width}) {
  const [first] = badgesOf(node), work = node.work.map(badgeText).join(', ');
  let right = width - 4;
  const badges = badgesOf(node).reverse().map(({text, kernel}) => {
    const size = badgeWidth(text);
    right -= size + 2;
    const badge = svg('g', {class: 'badge', transform: `translate(${right} ${BOX / 2 - 8})`},
      svg('rect', {width: size, height: 16, rx: 8}),
      svg('text', {x: size / 2, y: 12, 'text-anchor': 'middle'}, text));
    return kernel < 0 ? badge : tinted(badge, kernel);
  });
  const box = svg('g', {
    class: `node ${first ? 'computed' : node.op === 'input' ? 'given' : ''}`, role: 'img',
    transform: `translate(${x - width / 2} ${TOP + row * ROW})`,
  },
  svg('title', {}, `${node.name}: ${node.op}${work && `, in kernel ${work}`}`),
  svg('rect', {width, height: BOX, rx: 7}),
  svg('text', {class: 'name', x: 9, y: 14}, shortened(node.name, LONGEST_NAME)),
  svg('text', {x: 9, y: 27}, subtitleOf(node)), badges.reverse());
  return first ? tinted(box, first.kernel) : box;
}

/** @param {Slot} slot */
function edgesInto({node, x, row, above}) {
  const top = TOP + row * ROW, start = top - ROW + BOX, middle = (start + top) / 2;
  return above.map(from => `M${from.x} ${start}C${from.x} ${middle} ${x} ${middle} ${x} ${top}` +
    (node ? '' : `v${BOX}`)).join('');
}

/** @param {GraphNode[]} nodes Sources first. */
export function diagramOf(nodes) {
  const {slots, rows, width} = layOut(nodes, widthOf), height = 2 * TOP + (rows - 1) * ROW + BOX;
  const boxes = slots.flatMap(slot =>
    slot.node ? {node: slot.node, box: boxOf(slot.node, slot)} : []);
  const element = svg('svg', {viewBox: `0 0 ${width} ${Math.max(height, 0)}`},
    svg('path', {class: 'edges', d: slots.map(edgesInto).join('')}), boxes.map(({box}) => box));
  // It shrinks a little to fit, and then scrolls.
  element.style.width = `clamp(${width * LEAST_SCALE}px, 100%, ${width}px)`;
  return {
    element,
    /** @param {number} kernel Only its nodes stay bright; all do if it is -1. */
    highlight(kernel) {
      for (const {node, box} of boxes) {
        box.classList.toggle('dim', kernel >= 0 && !node.work.some(w => w.kernel === kernel));
      }
    },
  };
}
