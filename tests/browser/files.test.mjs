// Requests and models that are dropped on the page, or opened.
import assert from 'node:assert/strict';
import {Buffer} from 'node:buffer';
import {dropFile, run, settled, startForTests, texts} from './harness.mjs';
import {modelFile} from './onnx.mjs';

const {server, pageTest} = await startForTests();

/** @param {string} name */
const formatOf = async name =>
  (await (await fetch(`${server.url}v1/models/${name}/graph`)).json()).format;

pageTest('a dropped ONNX file fills an empty Picture page', async page => {
  await page.waitForSelector('#no-model');
  await dropFile(page, '.my net (1).ONNX', modelFile());
  await page.waitForSelector('#drop');
  assert.equal(await page.inputValue('#model'), 'my-net-1');
}, {path: '#picture'});

pageTest('a model is replaced only once the user agrees', async page => {
  await server.put('taken', {inputs: {x: {shape: [2]}}, outputs: ['x']});
  const replace = page.getByRole('button', {name: 'Replace'});
  await dropFile(page, 'taken.onnx', modelFile());
  await replace.waitFor();
  await page.click('#upload-cancel');
  await dropFile(page, 'taken.onnx', modelFile());
  await page.fill('#upload-name', 'another');
  await page.keyboard.press('Enter');
  await page.waitForSelector('#target [value=another]:checked', {state: 'attached'});
  assert.deepEqual([await formatOf('taken'), await formatOf('another')], ['gradserve', 'onnx']);

  await dropFile(page, 'taken.onnx', modelFile());
  await replace.click();
  await page.waitForSelector('#target [value=taken]:checked', {state: 'attached'});
  await settled(page);
  assert.match(await page.innerText('#results'), /logits/);
});

pageTest('a file that is no model gets the server\'s reason', async page => {
  const [chooser] = await Promise.all([page.waitForEvent('filechooser'), page.click('#open')]);
  await chooser.setFiles({name: 'bad.onnx', mimeType: '', buffer: Buffer.from('no model')});
  assert.match(await page.innerText('#upload-problem span'), /ONNX/);
  assert.equal(await formatOf('bad'), undefined);
});

pageTest('a dropped request runs as an example of its own', async page => {
  await run(page, '{"my": "edit"}');
  const request = (/** @type {number} */ x) => `{"inputs": {"é": ${x}},\r\n"outputs": "é"}`;
  await dropFile(page, 'a.json', request(11));
  await page.waitForSelector('td:text("11")');
  await dropFile(page, 'a.json', Buffer.from(`\uFEFF${request(12)}`, 'utf16le'));
  await page.waitForSelector('td:text("12")');
  await page.click('[href="#picture"]');
  await dropFile(page, 'body', request(13));
  await page.waitForSelector('td:text("13")');
  assert.deepEqual((await texts(page, '#example option')).slice(-3),
    ['a.json', 'a.json (2)', 'body']);
  await page.selectOption('#example', {index: 0});
  assert.equal(await page.inputValue('#source'), '{"my": "edit"}');

  await page.setInputFiles('#file',
    {name: 'big.json', mimeType: '', buffer: Buffer.alloc(16e6 + 1)});
  await page.getByText(/big.json has .* the editor takes 16 MB/).waitFor();
});
