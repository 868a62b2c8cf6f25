// What holds for the whole page: the keyboard, a narrow screen, and users' text.
import assert from 'node:assert/strict';
import {run, settled, startForTests, texts} from './harness.mjs';
import {giveFile, squaresModel, squaresPicture} from './squares.mjs';

/** @import {Page} from 'playwright-core' */

const MARKUP = '<img src=x onerror=a()>', LONG = 'long'.repeat(24);
const {server, pageTest} = await startForTests();
await server.put(LONG, squaresModel({labels: [MARKUP, LONG, '&amp;']}));

/**
 * Presses Tab until it reaches an element. Each stop on the way must have a name and a focus ring.
 * @param {Page} page
 * @param {string} selector
 */
async function tabTo(page, selector) {
  for (let presses = 0; presses < 60; presses++) {
    await page.keyboard.press('Tab');
    const stop = await page.evaluate(selector => {
      const element = document.activeElement;
      if (!element || element === document.body) return undefined;
      const ring = element.closest('.choice label, #editor') ?? element;
      const label = element.closest('label') ?? element;
      return {
        tag: element.outerHTML.slice(0, 80), found: element.matches(selector),
        named: Boolean(element.ariaLabel || label.textContent?.trim()),
        ringed: getComputedStyle(ring).outlineStyle !== 'none',
      };
    }, selector);
    assert.ok(!stop || stop.named && stop.ringed, JSON.stringify(stop));
    if (stop?.found) return;
  }
  assert.fail(`Tab never reaches ${selector}`);
}

pageTest('both pages work by keyboard alone', async page => {
  const {keyboard} = page;
  await settled(page);
  await tabTo(page, '#example');
  await keyboard.press('ArrowDown');
  await page.waitForSelector('#results table');
  await tabTo(page, '#source');
  await keyboard.press('Control+A');
  await keyboard.type('{"inputs": {"x": [4, 9, 16]}, "nodes": ["y = sqr(x)"]}');
  await keyboard.press('Control+Enter');
  await settled(page);
  await tabTo(page, '#problem button');
  await keyboard.press('Enter');
  await keyboard.type('sqrt');
  await tabTo(page, '#run');
  await keyboard.press('Enter');
  await settled(page);
  await tabTo(page, '.plot');
  await keyboard.press('ArrowRight');
  assert.deepEqual(await texts(page, '.legend .reading'), ['2']);
  await tabTo(page, '#views input');
  await keyboard.press('ArrowRight');
  assert.deepEqual(await texts(page, 'tbody td'), ['2', '3', '4']);
  await tabTo(page, '.kernel');
  await keyboard.press('Space');
  assert.deepEqual(await texts(page, '.node.dim .name'), ['x']);

  await tabTo(page, '[href="#picture"]');
  await keyboard.press('Enter');
  await page.waitForSelector('#drop');
  await tabTo(page, '#sample');
  await keyboard.press('Enter');
  await settled(page);
  await tabTo(page, '#saliency');
  await keyboard.press('ArrowRight');
  await tabTo(page, '#classes [value="2"]');
  await keyboard.press('Enter');
  await page.getByText('Grad-CAM for &amp;').waitFor();
  await tabTo(page, '#layer');
});

/**
 * Shows a request with awkward names in every view, then an error, then a picture.
 * @param {Page} page
 * @param {string} name
 * @param {(place: string, holder: string) => Promise<void>} check
 */
async function visitEverything(page, name, check) {
  await page.waitForSelector('#target option:nth-child(2)', {state: 'attached'});
  await run(page, {
    inputs: {['__proto__']: 1, constructor: Array(3).fill(Array(40).fill(0.123456))},
    nodes: [{name, op: 'Exp', inputs: ['constructor']}], outputs: [name, '__proto__'],
  });
  for (const view of ['Plot', 'Image', 'Table', 'JSON']) {
    await page.getByRole('radio', {name: view}).check();
    await page.waitForSelector('#results :is(.plot text, canvas, td, pre:not(:empty))');
    await check(view, '#results');
  }
  for (const holder of ['#graph', '#profile', '#painted']) await check(holder, holder);
  await run(page, {inputs: {[name]: 'wrong'}});
  await check('an error\'s path', '#status');
  await run(page, {inputs: {x: 1}, outputs: [name]});
  await check('an error', '#problem');
  await giveFile(page, await squaresPicture(page), {name});
  await page.check('#grad-cam');
  await settled(page);
  for (const holder of ['#classes', '#class', '#original-caption']) await check(holder, holder);
}

pageTest('markup in names, labels and errors stays text', page =>
  visitEverything(page, MARKUP, async (place, holder) => {
    assert.ok((await page.textContent(holder))?.includes(MARKUP), place);
    assert.equal(await page.locator('main img').count(), 0, place);
  }));

pageTest('a narrow screen never scrolls sideways', async page => {
  /** @param {string} place */
  const check = async place => assert.deepEqual(await page.evaluate(() => ({
    width: document.documentElement.scrollWidth,
    spilling: Array.from(document.querySelectorAll('header, .card'))
      .filter(part => part.scrollWidth > part.clientWidth).map(part => part.id || part.tagName),
  })), {width: 320, spilling: []}, place);
  await settled(page);
  for (const label of await texts(page, '#example option')) {
    await page.selectOption('#example', {label});
    await settled(page);
    await check(label);
  }
  await visitEverything(page, LONG, check);
  await page.click('[href="#manual"]');
  await page.click('#contents :text("API")');
  await page.waitForSelector('[data-anchor=errors]');
  await check('the manual');
}, {viewport: {width: 320, height: 640}, colorScheme: 'dark'});
