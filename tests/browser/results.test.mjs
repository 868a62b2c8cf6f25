// Replies as plots, tables, images and graphs.
import assert from 'node:assert/strict';
import {readFile} from 'node:fs/promises';
import {coloursAt, holdNext, refocus, run, settled, startForTests, texts} from './harness.mjs';

/** @import {Page} from 'playwright-core' */

const {server, pageTest} = await startForTests();

/** @param {Record<string, unknown>} inputs */
const echo = inputs => ({inputs, outputs: Object.keys(inputs)});

/**
 * @param {Page} page
 * @param {string} name
 */
const view = (page, name) => page.getByRole('radio', {name}).check();

/**
 * Each line of the first plot as pieces, and each piece as points, measured by the axes' labels.
 * @param {Page} page
 */
async function plottedLines(page) {
  await page.waitForSelector('.plot .line', {state: 'attached'});
  const {ticks, paths} = await page.locator('.plot').first().evaluate(plot => ({
    ticks: ['middle', 'end'].map((anchor, axis) =>
      Array.from(plot.querySelectorAll(`text[text-anchor=${anchor}]`), label => ({
        value: Number(label.textContent),
        pixel: parseFloat(`${label.previousElementSibling?.getAttribute('d')}`
          .slice(1).split(' ')[axis]),
      }))),
    paths: Array.from(plot.querySelectorAll('.line'), line => `${line.getAttribute('d')}`),
  }));
  /** @type {(pixel: string, axis: number) => number} */
  const measure = (pixel, axis) => {
    const [a, b] = ticks[axis];
    return a.value + (parseFloat(pixel) - a.pixel) * (b.value - a.value) / (b.pixel - a.pixel);
  };
  return paths.map(path => path.split('M').slice(1)
    .map(piece => piece.split('L').map(point => point.split(' ').map(measure))));
}

pageTest('the page opens on a plot of a function and its three derivatives', async page => {
  const lines = await plottedLines(page);
  assert.deepEqual(await texts(page, '.legend b'), ['y', 'dy', 'd2y', 'd3y']);
  assert.ok(await page.locator('.plot').isVisible());
  lines.forEach(([points], order) => {
    assert.equal(points.length, 151);
    for (const [x, y] of points) {
      const s = 1 / (1 + Math.exp(-x)), d = s * (1 - s);
      const sigmoid = [0, s, d, d * (1 - 2 * s), d * (1 - 6 * d)];
      const expected = x * sigmoid[order + 1] + order * sigmoid[order];
      assert.ok(Math.abs(y - expected) < 0.003, `order ${order} at ${x}: ${y}, not ${expected}`);
    }
  });
  await page.press('.plot', 'End');
  assert.deepEqual(await texts(page, '.legend .reading'),
    ['2.31', '1.099', '-0.008462', '-0.07686']);
  await page.getByRole('checkbox', {name: 'd2y'}).uncheck();
  assert.equal((await plottedLines(page)).length, 3);
});

pageTest('a tap reads a value, which stays once the finger is lifted', async page => {
  await run(page, echo({y: [5, 7, 9], m: [[1, 2], [3, 4]]}));
  await view(page, 'Plot');
  await page.locator('.plot').first().tap();
  assert.equal(await page.textContent('.legend .reading'), '7');
  await view(page, 'Image');
  await page.tap('#results canvas', {position: {x: 10, y: 10}});
  assert.equal(await page.textContent('p.reading'), '[0, 0] = 1');
}, {hasTouch: true, isMobile: true, viewport: {width: 390, height: 800}});

pageTest('what is set in a view outlasts a run, but not another example', async page => {
  const rows = Array.from({length: 60}, (_, i) => i + 1);
  const request = echo({a: rows, b: rows, c: rows, m: Array(3).fill(Array(9).fill(rows))});
  await run(page, request);
  await page.getByLabel('Slice').fill('2');
  await view(page, 'Table');
  await page.getByLabel('From row').fill('55');
  await view(page, 'Plot');
  await page.getByRole('checkbox', {name: 'b', exact: true}).uncheck();
  await page.getByLabel('Log scale').check();
  await page.getByLabel('Against').last().selectOption({label: 'c'});
  await run(page, request);
  assert.deepEqual(await texts(page, '.legend label:has(:checked) b'), ['a']);
  await page.waitForSelector('.plot .line', {state: 'attached'});
  assert.equal(await page.locator('.plot .line').count(), 1);
  assert.ok(await page.getByLabel('Log scale').isChecked());
  await view(page, 'Table');
  assert.equal(await page.textContent('tbody td'), '56');
  await view(page, 'Image');
  assert.equal(await page.getByLabel('Slice').inputValue(), '2');
  await page.selectOption('#example', {index: 1});
  await run(page, request);
  assert.equal(await page.getByLabel('Slice').inputValue(), '0');
});

pageTest('class scores have their labels, and other tensors of that size none', async page => {
  await server.put('pets', {
    labels: ['cat', 'dog', 'eel'], inputs: {x: {shape: [-1, 3]}},
    nodes: ['logits = -x', 'p = softmax(logits)'],
  });
  await refocus(page);
  await page.selectOption('#target', 'pets');
  await run(page, {inputs: {x: [[2, 0, 1]]}, outputs: ['p', 'logits', 'x']});
  await view(page, 'Table');
  assert.deepEqual(await texts(page, '.classes > div'),
    ['dog66.5%', 'eel24.5%', 'cat9.0%', 'dog0', 'eel-1', 'cat-2']);
  assert.deepEqual(await texts(page, 'thead th'),
    ['cat', 'dog', 'eel', 'cat', 'dog', 'eel', '0', '1', '2']);
  await view(page, 'Plot');
  await page.press('.plot', 'End');
  assert.match(await page.innerText('[aria-live].reading'), /= 2: eel$/);
  assert.match((await texts(page, '.node title'))[2], /^p: softmax\(logits\)/);
});

pageTest('results are marked after an edit, and never stand beside another example', async page => {
  await run(page, echo({x: 7}));
  assert.equal(await page.textContent('#outdated'), '');
  await page.keyboard.type(']');
  assert.match(await page.innerText('#outdated'), /before your edit/);
  await page.selectOption('#example', {index: 1});
  await settled(page);
  const {held} = await holdNext(page, '**/v1/run');
  await page.selectOption('#example', {index: 0});
  assert.equal(await page.innerText('#results'), 'Running…');
  await (await held).continue();
  await settled(page);
  assert.match(await page.innerText('#results'), /^There are none/);
  assert.ok(await page.isHidden('#kernels-card'));
});

pageTest('a gradient is plotted against its input, and breaks at NaN', async page => {
  await run(page, `{"inputs": {"x": [-2, -1, 0, 1, 4], "c": [1, 1, NaN, 1, -Infinity],
    "unused": {"data": 3}}, "nodes": [{"name": "y", "op": "Mul", "inputs": ["x", "c"]}],
    "gradients": {"of": "y", "wrt": "x"}}`);
  assert.deepEqual(await texts(page, '.legend b'), ['y', '∂y/∂x']);
  assert.deepEqual((await plottedLines(page))[0].map(piece => piece.flat().map(Math.round)),
    [[-2, -2, -1, -1], [1, 1]]);
  assert.match(await page.innerText('#results'), /Not drawn: 4 values/);
});

pageTest('a loop\'s trace is plotted by step', async page => {
  await run(page, {
    inputs: {p: [1, 10]}, nodes: [{name: 'next', op: 'Add', inputs: ['p', [1, -2]]}],
    iterate: {steps: 3, carry: {p: 'next'}, trace: ['p']},
  });
  assert.deepEqual(await texts(page, '.legend b'), ['p[0]', 'p[1]']);
  assert.deepEqual((await plottedLines(page)).map(([line]) => line.map(([, y]) => Math.round(y))),
    [[1, 2, 3], [10, 8, 6]]);
  assert.match(await page.innerText('#status'), /^3 steps/);
});

const ODD_TENSORS = {
  floats: [0.1, -0, 'NaN', '-Infinity', 3.4028235e38, 1e-30],
  ints: {dtype: 'int32', data: [2147483647, -2147483648]},
  flag: true,
  complex: {dtype: 'complex64', data: [1, -2.5, 0, 1], shape: [1, 2]},
  empty: {shape: [2, 0], data: []},
  cube: {dtype: 'bool', shape: [2, 1, 2], data: [1, 0, 0, 1]},
};

pageTest('tables hold every dtype exactly, from JSON and from base64', async page => {
  for (const encoding of ['json', 'b64']) {
    await run(page, JSON.stringify({...echo(ODD_TENSORS), encoding}).replace('0.1,0', '0.1,-0.0'));
    await view(page, 'Table');
    assert.deepEqual(await texts(page, 'tbody td'), [
      '0.1', '-0', 'NaN', '-Infinity', '3.4028235e+38', '1e-30', '2147483647', '-2147483648',
      'true', '1 - 2.5i', '0 + 1i', 'true', 'false', 'false', 'true']);
    assert.match(await page.innerText('#results'), /float32 \[2, 0\], no values/);
  }
  await run(page, {...echo({x: [1, 2, 3]}), dryRun: true});
  assert.match(await page.innerText('#results'), /float32 \[3\], no values/);
});

pageTest('a field that is null counts as absent', async page => {
  const nulls = {inputs: null, nodes: null, gradients: null, iterate: null};
  for (const fields of [echo({y: [0, 1, 2]}), {...echo({y: [0, 1, 2]}), profile: null},
    {nodes: [{name: 'y', op: 'Range', attrs: {start: 0, stop: 3}}], outputs: null}]) {
    await run(page, {...nulls, ...fields});
    assert.equal(await page.textContent('#problem'), '');
    assert.deepEqual(await texts(page, '.legend b'), ['y']);
  }
});

pageTest('every view copes with odd values and shapes', async page => {
  const wrong = await page.evaluateHandle(() => () => Array.from(
    document.querySelectorAll('#answer :is(svg, svg *)'), shape => shape.outerHTML.split('>')[0])
    .filter(tag => /NaN|Infinity|undefined/.test(tag)));
  const cases = [
    ODD_TENSORS, {same: [5, 5, 5], zero: [[0, 0], [0, 0]]},
    {none: [['NaN', 'NaN'], ['NaN', 'NaN']]},
    {wide: [-3e38, 3e38, 0]}, {close: [1e30, 1.0000001e30, 1e30]}, {tiny: [1e-37, 2e-37, 0]},
    {deep: {shape: [2, 1, 2, 1, 1, 2, 2, 2], data: Array(32).fill(1)}},
    {waves: {dtype: 'complex64', shape: [2, 2], data: [1, 2, 3, 4, 5, 6, 7, 'Infinity']}},
    Object.fromEntries(Array.from({length: 300}, (_, i) => [`v${i}`, [i, 1, 2]])),
  ];
  for (const inputs of cases) {
    await run(page, echo(inputs));
    assert.equal(await page.textContent('#problem'), '');
    for (const choice of await page.locator('#views :enabled').all()) {
      await choice.check();
      for (const log of await page.getByLabel('Log scale').all()) {
        await log.check();
        assert.deepEqual(await wrong.evaluate(find => find()), []);
        await log.uncheck();
      }
      assert.deepEqual(await wrong.evaluate(find => find()), []);
    }
  }
});

pageTest('an image has its values in place, by slice or in colour', async page => {
  const CORNERS = [[0, 0], [0.9, 0], [0, 0.9], [0.9, 0.9]];
  const [BLUE, WHITE, RED, GREEN] = [[25, 65, 160], [247, 247, 247], [165, 20, 40], [0, 200, 90]];
  await run(page, echo({m: [[[[-1, 1], [0, 1]], [[1, 0], ['NaN', -1]]]]}));
  await view(page, 'Image');
  assert.deepEqual(await coloursAt(page, '#results canvas', CORNERS), [BLUE, WHITE, RED, GREEN]);
  await page.getByLabel('Slice').press('ArrowRight');
  assert.deepEqual(await coloursAt(page, '#results canvas', CORNERS), [RED, RED, WHITE, BLUE]);
  await page.hover('#results canvas', {position: {x: 10, y: 300}});
  assert.equal(await page.textContent('p.reading'), '[0, 1, 0, 1] = 0');

  const colours = [[255, 0, 0], [0, 255, 0], [0, 0, 255], [51, 51, 0]];
  await run(page, echo({rgb: [colours.slice(0, 2), colours.slice(2)]}));
  assert.deepEqual(await coloursAt(page, '#results canvas', CORNERS), colours);
});

pageTest('a million numbers keep their spike, and the page stays small', async page => {
  await run(page, {nodes: [
    {name: 'line', op: 'OneHot', inputs: [777777], attrs: {depth: 1e6, onValue: 9}},
    {name: 'square', op: 'Reshape', inputs: ['line'], attrs: {shape: [1000, 1000]}},
  ], outputs: ['line', 'square']});
  assert.match(await page.innerText('#results'), /Sampled at 768 by 768/);
  await view(page, 'Plot');
  const [[points]] = await plottedLines(page), spikes = points.filter(([, y]) => y > 8.9);
  assert.ok(points.length <= 4000 && spikes.length === 1 && Math.abs(spikes[0][0] - 777777) < 200);
  await view(page, 'Table');
  await page.getByLabel('From row').first().fill('777777');
  await page.getByLabel('From row').last().fill('777');
  await page.getByLabel('From column').fill('777');
  assert.deepEqual(await texts(page, 'tbody tr:first-child td:first-of-type'), ['9', '9']);
  assert.ok(await page.locator('#answer *').count() < 2000);
});

pageTest('a reply that is too large to draw can be downloaded', async page => {
  await run(page,
    {nodes: [{name: 'y', op: 'Fill', attrs: {shape: [13e6], value: 1}}], encoding: 'b64'});
  assert.match(await page.innerText('#results'), /too large/);
  const [download] = await Promise.all([page.waitForEvent('download'), page.click('a[download]')]);
  const {outputs} = JSON.parse(await readFile(await download.path(), 'utf8'));
  assert.deepEqual(outputs.y.shape, [13e6]);
});

pageTest('the graph shows the kernels that the profile lists', async page => {
  await page.selectOption('#example', {label: 'The gradients of a small network'});
  await settled(page);
  const body = JSON.stringify({...JSON.parse(await page.inputValue('#source')), profile: true});
  /** @type {{profile: {kernels: {kind: string, nodes: string[]}[]}}} */
  const {profile: {kernels}} =
    await (await fetch(`${server.url}v1/run`, {method: 'POST', body})).json();
  assert.deepEqual(await texts(page, '.kernel b'), kernels.map(({kind}) => kind));
  assert.ok(kernels.some(({nodes}) => nodes.includes('hidden\'')));
  for (const [index, {nodes}] of kernels.entries()) {
    await page.locator('.kernel').nth(index).press('Enter');
    assert.deepEqual(new Set(await texts(page, '.node:not(.dim) .name')),
      new Set(nodes.map(name => name.replace('\'', ''))));
    const titles = await texts(page, '.node:not(.dim) title');
    for (const name of nodes) {
      const badge = new RegExp(` ${index + 1}${name.endsWith('\'') ? '′' : ''}(,|$)`);
      assert.match(`${titles.find(title => title.startsWith(name.replace('\'', '')))}`, badge);
    }
  }
  assert.deepEqual(await texts(page, '#profile dt'), ['plan', 'queue', 'compile', 'device']);
});

pageTest('formulas and loops are nodes, joined by the names that they read', async page => {
  await run(page, {
    inputs: {at: [1, 2, 4], 'a b': 2, axis: 0, sum: 0, T: 0, e3: 0, u: 0},
    nodes: [
      'top, _ = top_k(at.T * 1e3, k=2) # not u', 'y = at * sum(top, axis=0) * `a b`',
      {name: 'sim', op: 'Loop',
        attrs: {steps: 2, carry: {u: {start: 'y', next: 'v'}}, body: ['v = sin(u) * at']}},
      'slope = grad(`sim/u`, wrt=at)',
    ],
    outputs: ['y', 'slope'],
  });
  assert.equal(await page.textContent('#problem'), '');
  const edges = await page.evaluate(async ({url, request}) => {
    const {graphOf} = await import(url);
    return graphOf(JSON.parse(request), []).flatMap((/** @type {any} */ node) =>
      node.sources.map((/** @type {any} */ source) => `${source.name} > ${node.name}`));
  }, {url: `${server.url}playground/results/graph.js`, request: await page.inputValue('#source')});
  assert.deepEqual(edges, ['at > top', 'at > y', 'top > y', 'a b > y', 'y > sim', 'at > sim',
    'sim > slope', 'at > slope']);
  assert.deepEqual((await texts(page, '.node.computed .name')).slice(0, 3), ['top', 'y', 'sim']);
  assert.equal(await page.locator('#results select :checked').textContent(), 'at');
});

pageTest('a long graph, given backwards, is drawn in parts', async page => {
  const nodes = Array.from({length: 5000},
    (_, i) => ({name: `n${i + 1}`, op: i < 4999 ? 'Identity' : 'Exp', inputs: [`n${i}`]}));
  await run(page, {inputs: {n0: [1, 2]}, nodes: nodes.reverse(), outputs: 'n5000'});
  assert.match(await page.innerText('#graph .note'), /Nodes 1 to 400 of 5001/);
  assert.deepEqual((await texts(page, '.node .name')).slice(0, 3), ['n0', 'n1', 'n2']);
  await page.click('.kernel');
  assert.deepEqual(await texts(page, '.node:not(.dim) .name'), ['n5000']);
});

pageTest('each dtype is shown with all its digits, in either encoding', async page => {
  const numbers = {int64: '-9007199254740993', uint64: '18446744073709551615', int8: '-128',
    uint32: '4294967295', float64: '0.30000000000000004', float16: '-1.5', bfloat16: '0.25'};
  const inputs = Object.entries(numbers).map(
    ([dtype, number]) => `"${dtype}": {"dtype": "${dtype}", "data": ${number}}`);
  for (const encoding of ['json', 'b64']) {
    await run(page, `{"inputs": {${inputs}}, "outputs": ${JSON.stringify(Object.keys(numbers))},
      "encoding": "${encoding}"}`);
    assert.deepEqual(await texts(page, 'tbody td'), Object.values(numbers), encoding);
  }
});
