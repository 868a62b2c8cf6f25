// Classes and heat maps of a picture.
import assert from 'node:assert/strict';
import {Buffer} from 'node:buffer';
import {mkdir, writeFile} from 'node:fs/promises';
import {
  coloursAt, holdNext, runCopiedCurl, settled, startForTests, texts,
} from './harness.mjs';
import {writeSquaresExport} from './onnx.mjs';
import {BLUE, ELSEWHERE, RED, giveFile, squaresModel, squaresPicture} from './squares.mjs';

/** @import {Page} from 'playwright-core' */

const {server, pageTest} = await startForTests();

/**
 * @param {string} name
 * @param {(page: Page) => Promise<unknown>} use
 */
const pictureTest = (name, use) => pageTest(name, use, {path: '#picture'});

/**
 * The heat at each place, from 0 to 1. The server tints a grey picture with red as it rises.
 * @param {Page} page
 * @param {number[][]} places
 */
const heatAt = async (page, places) =>
  (await coloursAt(page, '#overlay', places)).map(([red, , blue]) => (red - blue) / 204);

/**
 * Checks that the overlay lies on the picture, and is hot at one place and cold at the others.
 * @param {Page} page
 * @param {number[]} place
 * @param {number[][]} places
 */
async function expectHeatAt(page, place, places = [RED, BLUE, ...ELSEWHERE]) {
  await settled(page);
  assert.equal(await page.textContent('#picture-problem'), '');
  assert.deepEqual(
    (await heatAt(page, places)).map(heat => heat > 0.85 ? 'hot' : heat < 0.1 ? 'cold' : heat),
    places.map(other => other === place ? 'hot' : 'cold'));
  const box = await page.locator('#overlay').boundingBox();
  assert.ok(box && box.width > 100);
  assert.deepEqual(box, await page.locator('#backdrop').boundingBox());
}

pictureTest('with no classifier the page says why, and notices when one comes', async page => {
  assert.match(await page.innerText('#no-model:visible'), /make emotion MODELS=DIR/);
  await mkdir(`${server.models}/broken`);
  await writeFile(`${server.models}/broken/model.json`, '{');
  await server.put('plain', {inputs: {x: {shape: [2]}}, outputs: ['x']});
  await page.getByText('plain is not an image classifier').waitFor();
  await page.getByText(/broken failed to load: \S/).waitFor();
  await server.put('a', squaresModel());
  await page.waitForSelector('#drop');
  assert.deepEqual(await texts(page, '#model option'), ['a']);
});

pictureTest('a dropped picture gets classes, and saliency where the model looks', async page => {
  await server.put('a', squaresModel());
  await giveFile(page, await squaresPicture(page));
  await expectHeatAt(page, RED);
  assert.deepEqual(await texts(page, '#classes span:first-child'), ['red', 'blue', 'green']);
  assert.match(await page.innerText('#classes [aria-pressed=true]'), /^red\s+[789]\d\.\d%/);
  await page.getByRole('button', {name: 'blue'}).click();
  await expectHeatAt(page, BLUE);
  await page.selectOption('#class', {label: 'green'});
  await expectHeatAt(page, []);
  assert.match(await page.innerText('#overlay-caption'), /green: nothing here/);
});

pictureTest('Grad-CAM follows the class and the layer', async page => {
  await server.put('a', squaresModel());
  await giveFile(page, await squaresPicture(page), {paste: true});
  await page.getByLabel('Grad-CAM', {exact: true}).check();
  await expectHeatAt(page, RED);
  assert.match(await page.innerText('#overlay-caption'), /Scores: logits\. Layer: pooled\./);
  assert.deepEqual((await texts(page, '#layer option')).slice(1, 3),
    ['4×6×3 pooled', '16×24×3 bright']);
  await page.selectOption('#class', {label: 'blue'});
  await expectHeatAt(page, BLUE);
  // The coarse layer spreads the heat past the square's edge, and the fine one does not.
  const beside = async () => (await heatAt(page, [[0.605, BLUE[1]]]))[0];
  assert.ok(await beside() > 0.1);
  await page.selectOption('#layer', 'bright');
  await expectHeatAt(page, BLUE);
  assert.ok(await beside() < 0.1);
  const {reply} = await runCopiedCurl(page);
  assert.deepEqual([reply.attributions.bright.shape, reply.label], [[1, 16, 24], ['blue']]);
});

pictureTest('every method of the server is offered, and finds the square', async page => {
  await server.put('a', squaresModel());
  await giveFile(page, await squaresPicture(page));
  await page.selectOption('#class', {label: 'blue'});
  const explained = [];
  for (const choice of await page.locator('#methods input').all()) {
    await choice.check();
    await settled(page);
    // SmoothGrad's noise brings some heat to every place.
    const [blue, ...others] = await heatAt(page, [BLUE, RED, ...ELSEWHERE]);
    assert.ok(blue > 0.85 && Math.max(...others) < blue / 2, `${blue}, ${others}`);
    explained.push((await runCopiedCurl(page)).reply.method);
  }
  const {components} = await (await fetch(`${server.url}openapi.json`)).json();
  assert.deepEqual(explained.sort(),
    components.schemas.ExplainRequest.properties.method.enum.filter(Boolean).sort());
  await page.check('#integrated-gradients');
  await page.getByText(/Steps: \d+, which leave [\d.e-]+% unexplained/).waitFor();
});

pictureTest('nothing of the last picture stands beside a new one', async page => {
  await server.put('a', squaresModel());
  await giveFile(page, await squaresPicture(page));
  await page.getByRole('button', {name: 'blue'}).click();
  await settled(page);
  const {held} = await holdNext(page, '**/v1/models/a/graph');
  await page.click('#sample');
  const route = await held;
  assert.doesNotMatch(await page.innerText('#picture-page'), /squares\.png|red|blue/);
  assert.ok(await page.isHidden('#overlay'));
  await route.continue();
  await settled(page);
  assert.equal(await page.getAttribute('#classes button', 'aria-pressed'), 'true');
});

pictureTest('the chosen class outlasts a change of Black or White', async page => {
  await server.put('a', squaresModel());
  await giveFile(page, await squaresPicture(page));
  await page.getByRole('button', {name: 'blue'}).click();
  await page.fill('#white', '2');
  await page.press('#white', 'Enter');
  await expectHeatAt(page, BLUE);
  assert.match(await page.innerText('#classes [aria-pressed=true]'), /^blue/);
});

pictureTest('the Request page lists the models after the Picture page', async page => {
  await page.waitForSelector('#drop');
  await page.click('[href="#request"]');
  await settled(page);
  assert.ok((await texts(page, '#target option')).includes('a:run'));
});

pictureTest('each model gets its own range', async page => {
  await server.put('a', squaresModel());
  await giveFile(page, await squaresPicture(page));
  await page.fill('#white', '');
  await page.press('#white', 'Enter');
  await settled(page);
  assert.match(await page.innerText('#picture-problem'), /need a number/);
  await page.fill('#white', '-0.5');
  await page.press('#white', 'Enter');
  await settled(page);
  assert.deepEqual(await texts(page, '#classes .reading'), ['33.3%', '33.3%', '33.3%']);

  const model = squaresModel();
  await server.put('bytes',
    {...model, inputs: {...model.inputs, picture: {...model.inputs.picture, dtype: 'int32'}}});
  await page.reload();
  await giveFile(page, await squaresPicture(page));
  assert.equal(await page.inputValue('#white'), '-0.5');
  await page.selectOption('#model', {label: 'bytes'});
  await settled(page);
  assert.equal(await page.inputValue('#white'), '255');
  await expectHeatAt(page, RED);
  await page.reload();
  await page.waitForSelector('#model [value=bytes]:checked', {state: 'attached'});
});

pictureTest('free sizes, channels first, no labels and a saturated softmax work', async page => {
  const confident = squaresModel({labels: []});
  confident.inputs.filter = [[[[2e4, 0, 0], [0, 0, 2e4], [0, 2e4, 0]]]];
  await server.put('confident', confident);
  await server.put('first', squaresModel({shape: [1, 3, 24, 24]}));
  await server.put('free', squaresModel({shape: [-1, -1, -1, 3]}));
  await page.reload();
  await giveFile(page, await squaresPicture(page));
  for (const label of ['first', 'free', 'confident']) {
    await page.selectOption('#model', {label});
    for (const method of ['#grad-cam', '#saliency']) {
      await page.check(method);
      await expectHeatAt(page, RED);
    }
  }
  assert.match(await page.innerText('#classes [aria-pressed=true]'), /^class 0\s+100\.0%/);
});

pictureTest('an ONNX export prepares its own pictures, and has heat on its crop', async page => {
  await writeSquaresExport(server.models, 'onnx');
  assert.ok((await fetch(`${server.url}v1/models/onnx/graph`)).ok);
  await page.reload();
  await page.selectOption('#model', {label: 'onnx'});
  await giveFile(page, await squaresPicture(page));
  await settled(page);
  assert.ok(await page.isHidden('#white') && await page.isVisible('#prepared-note'));
  // The crop leaves out the red square's left edge.
  const cropped = [0.1, RED[1]];
  for (const method of ['#saliency', '#grad-cam']) {
    await page.check(method);
    for (const [label, place] of Object.entries({blue: BLUE, red: RED})) {
      await page.selectOption('#class', {label});
      await expectHeatAt(page, place, [RED, BLUE, cropped, [0.5, 0.9]]);
    }
  }
  assert.match(await page.innerText('#overlay-caption'), /Layer: pooled/);
  // The blue square is a sixteenth of the crop, where 1 becomes 20, less a little at its edges.
  const logit = Number((await texts(page, '#classes .reading'))[1]);
  assert.ok(logit > 1 && logit <= 20 / 16, `${logit}`);
  await page.selectOption('#model', {label: 'a'});
  await page.waitForSelector('#white');
});

pictureTest('a picked WebP and a turned JPEG are read, and other files are named', async page => {
  await server.put('a', squaresModel());
  const [chooser] = await Promise.all([page.waitForEvent('filechooser'), page.click('#pick')]);
  await chooser.setFiles(
    {name: 'a.webp', mimeType: 'image/webp', buffer: await squaresPicture(page, 'image/webp')});
  await page.getByText('a.webp').waitFor();
  await expectHeatAt(page, RED);

  const jpeg = await squaresPicture(page, 'image/jpeg');
  const upsideDown = Buffer.from(
    'ffe10022457869660000' + '4d4d002a00000008' + '0001' + '011200030000000100030000' + '00000000',
    'hex');
  await giveFile(page, Buffer.concat([jpeg.subarray(0, 2), upsideDown, jpeg.subarray(2)]));
  const turned = RED.map(share => 1 - share);
  await expectHeatAt(page, turned, [turned, RED]);

  await giveFile(page, Buffer.from('no picture'), {name: 'notes.txt'});
  assert.match(await page.innerText('#picture-problem'), /notes.txt is not a picture/);
});
