// Seeded properties of the modules that need no page.
import assert from 'node:assert/strict';
import {readFile} from 'node:fs/promises';
import {test} from 'node:test';

/**
 * Node would read a .js file outside a package as CommonJS.
 * @param {string} name A module that imports nothing.
 */
async function load(name) {
  const text = await readFile(new URL(`../../server/assets/playground/${name}`, import.meta.url));
  return import(`data:text/javascript;base64,${text.toString('base64')}`);
}

let seed = 1;
/** @param {number} limit */
const below = limit => (seed = seed * 48271 % 2147483647) % limit;
/** @param {string[]} choices */
const oneOf = choices => choices[below(choices.length)];

test('every pointer into random JSON finds exactly its member', async () => {
  const {spanOfError} = await load('request/source.js');
  const WORDS = ['a', '', '0', '1', 'a/b', '~1', '~', '"', '\\', '{', ']', ',', ':', 'é😀', '\n'];
  for (let round = 0; round < 300; round++) {
    let text = '';
    /** @type {Map<string, {start: number, end: number}>} */
    const spans = new Map();
    const put = (/** @type {string} */ token) => text += oneOf(['', '', ' ', '\n\t']) + token;
    /** @type {(path: string, depth: number, start?: number) => void} */
    const write = (path, depth, start) => {
      const first = depth === 0 || depth < 4 && below(2) ? oneOf(['[', '{'])
        : oneOf(['1', '-2.5e3', 'NaN', 'true', JSON.stringify(oneOf(WORDS))]);
      const at = put(first).length - first.length;
      if (first === '[' || first === '{') {
        WORDS.filter(() => below(4) === 0).forEach((word, index) => {
          if (index) put(',');
          if (first === '[') return write(`${path}/${index}`, depth + 1);
          const key = JSON.stringify(word), keyAt = put(key).length - key.length;
          put(':');
          write(`${path}/${word.replaceAll('~', '~0').replaceAll('/', '~1')}`, depth + 1, keyAt);
        });
        put(first === '[' ? ']' : '}');
      }
      if (depth) spans.set(path, {start: start ?? at, end: text.length});
    };
    write('', 0);
    for (const [path, span] of spans) {
      assert.deepEqual(spanOfError(text, {message: '', path}), span, `${path} in ${text}`);
      assert.deepEqual(spanOfError(text, {message: '', path: `${path}/absent`}), span);
    }
  }
});

test('in a random graph no boxes overlap, and every edge leads up to its source', async () => {
  const {layOut} = await load('results/layout.js');
  /** @typedef {{sources: Node[], width: number}} Node */
  /** @typedef {{node?: Node, row: number, x: number, width: number, above: Slot[]}} Slot */
  /** @type {(slot: Slot) => Node} */
  const origin = slot => slot.node ?? origin(slot.above[0]);
  for (let round = 0; round < 200; round++) {
    /** @type {Node[]} */
    const nodes = [];
    for (let left = 1 + below(40); left > 0; left--) {
      nodes.push({sources: nodes.filter(() => below(nodes.length + 2) < 2), width: 40 + below(99)});
    }
    /** @type {{slots: Slot[], width: number}} */
    const {slots, width} = layOut(nodes, (/** @type {Node} */ node) => node.width);
    assert.equal(slots.filter(slot => slot.node).length, nodes.length);
    for (const slot of slots) {
      assert.ok(slot.x >= slot.width / 2 && slot.x + slot.width / 2 <= width);
      assert.ok(slot.above.every(({row}) => row === slot.row - 1));
      assert.ok(slot.node?.sources.every((source, i) => origin(slot.above[i]) === source) ?? true);
      assert.ok(slots.every(other => other === slot || other.row !== slot.row ||
        Math.abs(other.x - slot.x) > (other.width + slot.width) / 2));
    }
  }
});

test('a float32 is written so that it reads back the same', async () => {
  const {exact} = await load('format.js');
  for (let round = 0; round < 20000; round++) {
    const [value] = new Float32Array(Uint16Array.of(below(65536), below(65536)).buffer);
    assert.equal(Math.fround(Number(exact(value))), value);
  }
});
