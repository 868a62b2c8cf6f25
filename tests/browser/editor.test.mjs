// The editor: its examples, errors, targets and curl commands.
import assert from 'node:assert/strict';
import {
  holdNext, refocus, run, runCopiedCurl, runInShell, settled, startForTests, texts,
} from './harness.mjs';
import {squaresModel} from './squares.mjs';

const {server, pageTest} = await startForTests();
await server.put('squares', squaresModel());
await server.put('double', {
  inputs: {x: {shape: [-1, 2]}}, nodes: [{name: 'y', op: 'Mul', inputs: ['x', 2]}],
});

pageTest('every example runs, and opens in the view that suits it', async page => {
  const seen = [];
  await settled(page);
  for (const label of await texts(page, '#example option')) {
    await page.selectOption('#example', {label});
    await settled(page);
    assert.equal(await page.textContent('#problem'), '', label);
    assert.ok(await page.locator('.node.computed').count(), label);
    assert.doesNotMatch(await page.innerText('#answer'), /NaN|undefined|Infinity/, label);
    seen.push(await page.inputValue('#views :checked'));
  }
  assert.deepEqual(seen, ['plot', 'table', 'table', 'plot', 'plot', 'image', 'plot']);
});

// What should be marked stands between « and ».
const FAULTS = [
  '{"inputs": {"x": 1},\n "nodes": [{"name": "y", «"op": "Sigmod"», "inputs": ["x"]}]}',
  '{"inputs": {"x": NaN}, "nodes": [\n{"name": "y", "op": "Add", "inputs": ["x", «"z"»]}]}',
  '{"nodes": [{"name": "a", "op": "Exp", "inputs": [1]},\n' +
    '«{"name": "b",\n "op": "Add", "inputs": [[1, 2], [1, 2, 3]]}»]}',
  '{"inputs": {"a/~1\\u00e9": [[1, 2], [3, «null»]]}, "outputs": "a/~1é"}',
  '{"inputs": {"x": 1, «"x": 2»}, "outputs": "x"}',
  '{"inputs": {"x": 1}, «"output": "x"»}\n\n',
  '{"inputs": {"x": 1},\n "outputs": ["x"«,»\n]}',
  '{"inputs": {"😀é": 1 «"y"»: 2}}',
  '\uFEFF{"inputs": «\'x\'»}',
  '{"inputs": {"x": [1, 2«]»\n\n',
  '{"inputs": {"x": «True»}, "outputs": "x"}',
  '{"inputs": {"x": 1},\n "nodes": ["y = x * «sigmod»(x)"]}',
  '{"inputs": {"é😀": 1}, "nodes": ["y = `\\u00e9\\ud83d\\ude00` +\\n`é😀` \\/ «z»"]}',
  '{"inputs": {"x": 1}, "nodes": ["y = x +«"»]}',
  '{"nodes": [{"name": "s", "op": "Loop", "attrs": {"steps": 1,\n' +
    '"carry": {"u": {"start": 0, "next": "v"}}, "body": ["v = u «×» 2"]}}]}',
  `{"inputs": {"x": «True»},${'\n'.repeat(200)}"outputs": "x"}`,
  `{"inputs": {"x": [${'1, '.repeat(20000)}«"one"»]}, "outputs": "x"}`,
];

pageTest('an error is marked at its place', async page => {
  for (const fault of FAULTS) {
    const [before, marked, after] = fault.split(/[«»]/);
    await run(page, before + marked + after);
    const label = `${fault.slice(0, 100)}: ${await page.textContent('#problem')}`;
    assert.equal((await texts(page, '#painted mark')).join('\n'), marked, label);
    await page.locator('#editor').evaluate(frame => frame.scrollTo(0, frame.scrollTop ? 0 : 1e6));
    await page.getByRole('button', {name: `Go to line ${before.split('\n').length}`}).click();
    const selected = await page.locator('#source:focus[aria-invalid=true]').evaluate(
      (/** @type {HTMLTextAreaElement} */ field) => [field.selectionStart, field.selectionEnd]);
    assert.deepEqual(selected, [before.length, before.length + marked.length], label);
    const [mark, frame] = await Promise.all(['#painted mark', '#editor']
      .map(selector => page.locator(selector).first().boundingBox()));
    assert.ok(mark && frame && mark.y >= frame.y && mark.y < frame.y + frame.height, label);
  }
  await page.keyboard.type('1');
  assert.equal(await page.locator('#painted mark, #problem button').count(), 0);
  await page.click('#run');
  await settled(page);
  assert.equal(await page.textContent('#problem'), '');
});

pageTest('a run that fails at a column puts the caret there', async page => {
  await page.fill('#source', '{"inputs": {"x": 1}, "nodes": ["y = 2 * xp(x)"]}');
  await page.click('#run');
  await settled(page);
  await page.keyboard.type('e');
  assert.match(await page.inputValue('#source'), /2 \* exp\(x\)/);
});

pageTest('text that is no request gets the server\'s message', async page => {
  for (const text of ['', '{}', '[]', 'null', '"}"', '}', '{"a"}', '['.repeat(20000)]) {
    const {error} = await (await fetch(`${server.url}v1/run`, {method: 'POST', body: text})).json();
    await run(page, text);
    assert.equal(await page.textContent('#problem span'), error);
  }
});

pageTest('the coloured copy wraps as the text does', async page => {
  const line = `\t{"name": "${'long'.repeat(40)}", "inputs": [${'1.5, '.repeat(60)}"😀"]}   \n`;
  await page.fill('#source', line.repeat(30));
  const heights = await page.evaluate(() => ['#source', '#painted']
    .map(id => document.querySelector(id)?.scrollHeight));
  assert.equal(heights[0], heights[1]);
});

pageTest('the op beside the caret is described', async page => {
  await page.waitForSelector('#device:not(:empty)');
  await page.fill('#source', '{"op": "Exp"},\n{"op": "Mul",\n"inputs": []}');
  await page.press('#source', 'Home');
  assert.match(await page.innerText('#hint'), /^Multiply\(a, b\) /);
  const hints = {'log_s|oftmax(exp(x))': 'LogSoftmax', 'sum(exp(x|), axis=0)': 'Exp',
    'sum(exp(x), axis=(0|))': 'Sum', 'x| * tanh(x)': 'Tanh', 'where(x|, 1, 2)': 'where'};
  for (const [formula, op] of Object.entries(hints)) {
    const [before, after] = `["a = cos(b)", "y = ${formula}"]`.split('|');
    await page.fill('#source', before + after);
    await page.locator('#source').evaluate(
      (/** @type {HTMLTextAreaElement} */ field, at) => field.setSelectionRange(at, at),
      before.length);
    await page.press('#source', 'Shift');
    assert.equal((await page.innerText('#hint code')).split('(')[0], op, formula);
  }
});

pageTest('an op is found by its name, another spelling or what it does', async page => {
  await page.waitForSelector('#device:not(:empty)');
  await page.fill('#source', '{"op": "TopK"}');
  await page.click('#look-up');
  await page.waitForSelector('#op-search:focus');
  assert.match(await page.innerText('#op-list li'), /^TopK\(x, k=/);
  for (const [words, op] of [['log_softmax', 'LogSoftmax'], ['mul', 'Multiply'], ['SUM(', 'Sum'],
    ['inverse sine', 'Asin']]) {
    await page.fill('#op-search', words);
    assert.ok((await page.innerText('#op-list li')).startsWith(`${op}(`), words);
  }
  await page.fill('#op-search', 'no such thing');
  assert.match(await page.innerText('#op-list'), /No op/);
  await page.click('#ops-manual');
  await page.waitForSelector('#manual [data-anchor=elementwise]');
});

pageTest('a page that opens on a broken request still lists the models', async page => {
  await run(page, '{');
  await page.reload();
  await page.waitForSelector('#painted mark');
  await page.waitForSelector('#device:not(:empty)');
  await page.waitForSelector('#target option:nth-child(2)', {state: 'attached'});
  assert.deepEqual(await texts(page, '#target option'), ['/v1/run', 'double:run', 'squares:run']);
});

pageTest('a stored model is a target, with requests made for it', async page => {
  await page.selectOption('#target', {label: 'double:run'});
  await page.selectOption('#example', {label: 'The gradient of its top output'});
  await settled(page);
  assert.deepEqual(await texts(page, '#results tbody td'), ['2', '2', '1', '1']);
  await page.selectOption('#target', {label: 'squares:run'});
  await settled(page);
  assert.equal(await page.locator('#results canvas').count(), 1);
  assert.match(await page.innerText('#results'), /^scores\nred\n33.3%/);
  assert.deepEqual(await texts(page, '.node .name'), [
    'picture', 'ordered', 'mixed', 'bright', 'pooled', 'logits', 'scores', 'top_output',
    'gradients']);

  await page.fill('#source', '{"inputs": {"x": [[3, 4]]}}');
  await page.selectOption('#target', {label: 'double:run'});
  await settled(page);
  assert.deepEqual((await runCopiedCurl(page)).reply.outputs.y.data, [6, 8]);
});

pageTest('the starting request quotes an output whose name is no identifier', async page => {
  await server.put('odd',
    {inputs: {x: {shape: [2]}}, nodes: [{name: '/a`b.1', op: 'Neg', inputs: ['x']}]});
  await refocus(page);
  await page.selectOption('#target', 'odd');
  await page.selectOption('#example', {index: 1});
  await settled(page);
  assert.equal(await page.textContent('#problem'), '');
  assert.deepEqual(await texts(page, '.node .name'), ['x', '/a`b.1', 'top_output', 'gradients']);
});

pageTest('the copied curl command gives the same reply in a shell', async page => {
  const name = 'it\'s "$HOME" `echo a` $(echo b) \\n %s !! \'\' é😀';
  for (const length of [3, 100000]) {
    const data = Array.from({length}, (_, i) => i % 7);
    await page.fill('#source', `${JSON.stringify({inputs: {[name]: data}, outputs: [name]})}\n`);
    const {command, reply} = await runCopiedCurl(page);
    assert.deepEqual(reply, {outputs: {[name]: {dtype: 'float32', shape: [length], data}}});
    assert.doesNotMatch(command, /Authorization/);
  }
  await page.fill('#source', '@README.md');
  assert.match((await runCopiedCurl(page)).reply.error, /found '@'/);
});

pageTest('without a clipboard the command is shown, selected', async page => {
  await settled(page);
  await page.evaluate(() => Object.defineProperty(navigator, 'clipboard', {}));
  await page.click('#curl');
  await page.waitForSelector('#command:focus');
  const reply = await runInShell(await page.evaluate(() => `${getSelection()}`));
  assert.deepEqual(Object.keys(reply.outputs), ['x', 'y', 'dy', 'd2y', 'd3y']);
});

pageTest('a late reply does not replace a newer one', async page => {
  await settled(page);
  const {held} = await holdNext(page, '**/v1/run');
  await page.click('#run');
  const route = await held, dropped = page.waitForEvent('requestfailed');
  await run(page, {inputs: {newer: 7}, outputs: 'newer'});
  await Promise.all([route.continue(), dropped]);
  assert.deepEqual(await texts(page, '#results tbody td'), ['7']);
  assert.equal(await page.textContent('#problem'), '');
});

pageTest('a server that is gone, or a proxy\'s own error page, is reported', async page => {
  await settled(page);
  await page.route('**/v1/run', route => route.fulfill({status: 502, body: '<h1>Bad</h1>'}));
  await run(page, '{}');
  assert.match(await page.innerText('#problem'), /HTTP 502/);
  await page.route('**/v1/run', route => route.abort());
  await run(page, '{}');
  assert.match(await page.innerText('#problem'), /did not answer/);
});
