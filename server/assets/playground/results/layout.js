// Lays a graph out in rows, from the top. A value that is read further down than the next row gets
// one track through the rows between, which all its readers share, so no edge crosses a box.

/**
 * A box, or without `node` a track's place in one row. `x` is its middle.
 * @template T
 * @typedef {{node?: T, row: number, x: number, width: number, above: Slot<T>[],
 *   below: Slot<T>[]}} Slot
 */

const GAP = 12, TRACK_WIDTH = 2, SWEEPS = 7;

/**
 * Each node goes below its sources, and a node without any just above its first reader.
 * @template {{sources: T[]}} T
 * @param {T[]} nodes
 */
function rowsOf(nodes) {
  /** @type {Map<T, number>} */
  const rows = new Map(), firstRead = new Map();
  for (const node of nodes) {
    const row = 1 + node.sources.reduce((most, from) => Math.max(most, rows.get(from) ?? -1), -1);
    rows.set(node, row);
    for (const from of node.sources) firstRead.set(from, Math.min(firstRead.get(from) ?? row, row));
  }
  for (const [node, row] of rows) if (row === 0) rows.set(node, (firstRead.get(node) ?? 1) - 1);
  return rows;
}

/**
 * Moves a row's slots towards their neighbours. Packing from the left and from the right both
 * avoid overlaps, and so does their mean, which leans neither way.
 * @template T
 * @param {Slot<T>[]} row
 * @param {'above' | 'below'} side
 */
function settle(row, side) {
  for (const slot of row) {
    const near = slot[side];
    if (near.length) slot.x = near.reduce((sum, {x}) => sum + x, 0) / near.length;
  }
  row.sort((a, b) => a.x - b.x);
  const apart = (/** @type {number} */ i) => (row[i - 1].width + row[i].width) / 2 + GAP;
  const right = row.map(({x}) => x), left = [...right];
  for (let i = 1; i < row.length; i++) right[i] = Math.max(right[i], right[i - 1] + apart(i));
  for (let i = row.length - 1; i > 0; i--) left[i - 1] = Math.min(left[i - 1], left[i] - apart(i));
  row.forEach((slot, i) => slot.x = (left[i] + right[i]) / 2);
}

/**
 * @template {{sources: T[]}} T
 * @param {T[]} nodes Sources first. Sources that are not among them are left out.
 * @param {(node: T) => number} widthOf
 */
export function layOut(nodes, widthOf) {
  /** @type {Slot<T>[][]} */
  const rows = [];
  /** @type {Map<T, Slot<T>[]>} Each node's box, and then its track. */
  const tracks = new Map();
  /** @type {(row: number, above: Slot<T>[], node?: T) => Slot<T>} */
  const add = (row, above, node) => {
    const slot = {node, row, x: 0, width: node ? widthOf(node) : TRACK_WIDTH, above, below: []};
    for (const source of above) source.below.push(slot);
    (rows[row] ??= []).push(slot);
    return slot;
  };
  for (const [node, row] of rowsOf(nodes)) {
    const above = node.sources.flatMap(source => {
      const track = tracks.get(source);
      if (!track || track[0].row >= row) return [];
      for (let next = track[0].row + track.length; next < row; next++) {
        track.push(add(next, track.slice(-1)));
      }
      return track[row - 1 - track[0].row];
    });
    tracks.set(node, [add(row, above, node)]);
  }
  for (let sweep = 0; sweep < SWEEPS; sweep++) {
    if (sweep % 2) [...rows].reverse().forEach(row => settle(row, 'below'));
    else rows.forEach(row => settle(row, 'above'));
  }

  const slots = rows.flat();
  const left = slots.reduce((least, {x, width}) => Math.min(least, x - width / 2), Infinity);
  for (const slot of slots) slot.x += GAP - left;
  const right = slots.reduce((most, {x, width}) => Math.max(most, x + width / 2), 0);
  return {slots, rows: rows.length, width: right + GAP};
}
