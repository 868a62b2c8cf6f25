// No edit is lost or written over, whatever is chosen, reloaded or changed on the server.
import assert from 'node:assert/strict';
import {Buffer} from 'node:buffer';
import {mkdir, rename, writeFile} from 'node:fs/promises';
import {refocus, run, settled, startForTests, texts} from './harness.mjs';
import {modelFile} from './onnx.mjs';

/** @import {Page} from 'playwright-core' */

const {server, pageTest} = await startForTests();

/** @param {string} input */
const doubler = (input = 'x') =>
  ({inputs: {[input]: {shape: [-1]}}, nodes: [{name: 'y', op: 'Mul', inputs: [input, 2]}]});
await server.put('double', doubler());

const EDIT = '{"inputs": {"x": [21]}}';

/** @param {Page} page */
async function source(page) {
  await settled(page);
  return page.inputValue('#source');
}

/** @param {Page} page */
async function reloaded(page) {
  await page.reload();
  return source(page);
}

/**
 * @param {Page} page
 * @param {string} name
 */
async function chooseModel(page, name) {
  await refocus(page);
  await page.selectOption('#target', {label: `${name}:run`});
  return source(page);
}

pageTest('edits outlast another example and a reload, and Reset can be undone', async page => {
  const original = await source(page);
  await run(page, EDIT);
  await page.selectOption('#example', {index: 2});
  assert.match(await reloaded(page), /hessian/);
  await page.selectOption('#example', {index: 0});
  for (const undo of [() => page.click('#undo'), () => page.keyboard.press('Control+z')]) {
    assert.equal(await source(page), EDIT);
    await page.click('#reset');
    assert.equal(await source(page), original);
    await undo();
  }
  assert.equal(await reloaded(page), EDIT);
  await page.click('#reset');
  assert.equal(await reloaded(page), original);
});

pageTest('a reload shows the edit for a model, and its results', async page => {
  await chooseModel(page, 'double');
  await page.selectOption('#example', {index: 1});
  await run(page, EDIT);
  assert.equal(await reloaded(page), EDIT);
  assert.deepEqual(await texts(page, '#compose option:checked'),
    ['The gradient of its top output', 'double:run']);
  assert.deepEqual(await texts(page, 'tbody td'), ['42']);
});

pageTest('an edit follows to another target as an example of its own', async page => {
  const untouched = await chooseModel(page, 'double');
  await page.selectOption('#target', {index: 0});
  const first = await source(page);
  await page.selectOption('#example', {index: 2});
  await run(page, EDIT);
  assert.equal(await chooseModel(page, 'double'), EDIT);
  assert.deepEqual(await texts(page, 'tbody td'), ['42']);
  await run(page, `${EDIT} `);
  await page.selectOption('#example', {index: 0});
  assert.equal(await source(page), untouched);
  await page.selectOption('#example', 'Your request');
  await page.selectOption('#target', {index: 0});
  assert.equal(await source(page), EDIT);
  await page.selectOption('#example', {index: 0});
  assert.equal(await source(page), first);

  assert.equal(await chooseModel(page, 'double'), `${EDIT} `);
  await page.getByRole('button', {name: 'Remove'}).click();
  assert.equal(await source(page), untouched);
  await page.click('#undo');
  assert.equal(await source(page), `${EDIT} `);
});

pageTest('a draft outlasts a new version of its model', async page => {
  /** @param {number} version */
  const publish = async version => {
    await mkdir(`${server.models}/net/.next`, {recursive: true});
    await writeFile(`${server.models}/net/.next/model.onnx`, modelFile());
    await rename(`${server.models}/net/.next`, `${server.models}/net/${version}`);
    assert.ok((await fetch(`${server.url}v1/models/net/versions/${version}/graph`)).ok);
  };
  await publish(1);
  const edited = `${await chooseModel(page, 'net')}\n`;
  await run(page, edited);
  await publish(2);
  await refocus(page);
  await page.getByText('from before the model changed').waitFor();
  assert.equal(await reloaded(page), edited);
  assert.equal(await chooseModel(page, 'net/versions/1'), edited);
  assert.equal(await page.textContent('#problem'), '');
});

pageTest('an example follows its model\'s inputs, and a draft outlasts the model', async page => {
  await server.put('brief', doubler());
  await chooseModel(page, 'brief');
  await server.put('brief', doubler('renamed'));
  await refocus(page);
  await page.locator('#painted', {hasText: 'renamed'}).waitFor();
  await page.selectOption('#example', {index: 1});
  await run(page, EDIT);
  assert.ok((await fetch(`${server.url}v1/models/brief`, {method: 'DELETE'})).ok);
  assert.equal(await reloaded(page), EDIT);
  assert.deepEqual(await texts(page, '#target :checked'), ['brief:run (not ready)']);
  assert.match(await page.innerText('#status'), /not_found/);
});

pageTest('a draft too large for session storage outlasts a reload', async page => {
  const b64 = Buffer.alloc(4.5e6).toString('base64');
  const text = JSON.stringify({inputs: {x: {b64}}, outputs: 'x', dryRun: true});
  await settled(page);
  await page.setInputFiles('#file',
    {name: 'large.json', mimeType: 'application/json', buffer: Buffer.from(text)});
  await page.getByText('float32 [1125000]').waitFor();
  await page.waitForFunction(() => dispatchEvent(new Event('beforeunload', {cancelable: true})));
  assert.ok(await reloaded(page) === text);
});

pageTest('a new tab gets the last edit, and then each keeps its own', async page => {
  await run(page, EDIT);
  const other = await page.context().newPage();
  await other.goto(server.url);
  assert.equal(await source(other), EDIT);
  await run(other, '{}');
  assert.deepEqual([await reloaded(page), await reloaded(other)], [EDIT, '{}']);
});

pageTest('where the browser keeps nothing, it says so and asks before leaving', async page => {
  await page.addInitScript(() => ['sessionStorage', 'indexedDB'].forEach(store =>
    Object.defineProperty(window, store, {get() {
      throw new DOMException('storage is off', 'SecurityError');
    }})));
  await page.reload();
  await run(page, {inputs: {x: 7}, outputs: 'x'});
  assert.deepEqual(await texts(page, 'tbody td'), ['7']);
  assert.ok(await page.isVisible('#unsaved'));
  const [dialog] =
    await Promise.all([page.waitForEvent('dialog'), page.close({runBeforeUnload: true})]);
  assert.equal(dialog.type(), 'beforeunload');
  await dialog.dismiss();
  await page.click('#reset');
  await page.waitForSelector('#unsaved', {state: 'hidden'});
});
