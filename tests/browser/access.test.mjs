// The key, and a proxy in front.
import assert from 'node:assert/strict';
import {once} from 'node:events';
import {createServer, request} from 'node:http';
import {test} from 'node:test';
import {runCopiedCurl, settled, startForTests, withPage} from './harness.mjs';
import {squaresModel} from './squares.mjs';

/** @import {Page} from 'playwright-core' */

const KEY = 'open-sesame', PREDICTING_KEY = 'just-predict';
const {server, browser, pageTest} =
  await startForTests(KEY, ['--predict-key', PREDICTING_KEY, '--predict-explain']);
await server.put('squares', squaresModel());

/**
 * @param {Page} page
 * @param {string} key
 */
async function enterKey(page, key) {
  await page.waitForSelector('#key:focus');
  await page.keyboard.insertText(key);
  await page.keyboard.press('Enter');
}

pageTest('it asks for the key until it is right, and keeps it only for the tab', async page => {
  await enterKey(page, 'wrong 🔑');
  await page.getByText('The server refused that key').waitFor();
  await enterKey(page, ` Bearer ${KEY} `);
  await page.waitForSelector('.plot .line');
  await page.reload();
  await page.waitForSelector('.plot .line');

  const {command, reply} = await runCopiedCurl(page, {GRADSERVE_API_KEY: KEY});
  assert.deepEqual(reply.outputs.dy.shape, [151]);
  const kept = JSON.stringify(await page.context().storageState());
  assert.ok(![command, kept, page.url(), await page.content()].join().includes(KEY));

  await page.click('#forget-key');
  assert.ok(!(await page.evaluate(() => JSON.stringify(sessionStorage))).includes(KEY));
  await page.click('#run');
  await page.waitForSelector('#key:focus');
});

pageTest('without a key it shows the refusal, and asks again on the next run', async page => {
  await page.getByRole('button', {name: 'Cancel'}).click();
  await settled(page);
  assert.match(await page.innerText('#status'), /unauthorized/);
  assert.match((await runCopiedCurl(page)).command, /\$GRADSERVE_API_KEY/);
  await page.click('#run');
  await enterKey(page, KEY);
  await page.waitForSelector('.plot .line');
});

pageTest('after a cancelled dialog, buttons take the key and the request runs', async page => {
  for (const button of ['#enter-key', '#problem button']) {
    await page.getByRole('button', {name: 'Cancel'}).click();
    await settled(page);
    await page.click(button);
    await enterKey(page, KEY);
    await page.waitForSelector('.plot .line');
    await page.waitForSelector('#target :text("squares:run")', {state: 'attached'});
    await page.click('#forget-key');
    await page.reload();
  }
});

pageTest('a key that gets 403 is said to be the cause, and another is taken', async page => {
  await enterKey(page, PREDICTING_KEY);
  await page.getByText(/^Not allowed with this key: /).waitFor();
  await page.getByRole('button', {name: 'Enter another key'}).click();
  await enterKey(page, KEY);
  await page.getByText('Answered in').waitFor();
});

pageTest('a key that only predicts runs a model, and explains it', async page => {
  await enterKey(page, PREDICTING_KEY);
  await page.selectOption('#target', 'squares');
  await settled(page);
  assert.match(await page.innerText('#results'), /scores/);
  assert.ok(await page.isHidden('#kernels-card'));
  await page.click('[href="#picture"]');
  await page.click('#sample');
  await page.getByText(/^Saliency for/).waitFor();
  assert.equal(await page.inputValue('#white'), '');
  await page.check('#methods [value=grad_cam]', {force: true});
  assert.doesNotMatch(await page.getByText(/^Grad-CAM for/).innerText(), /Scores|Layer|undefined/);
});

pageTest('the manual needs no key', page => page.waitForSelector('#manual h2'), {path: '#manual'});

pageTest('the picture page asks too, and again after a refusal', async page => {
  await page.waitForSelector('#key:focus');
  await page.keyboard.press('Escape');
  await page.getByText(/needs the header/).waitFor();
  await page.click('#sample');
  await page.waitForSelector('#key:focus');
  await page.keyboard.press('Escape');
  await page.click('#picture-problem button');
  await enterKey(page, KEY);
  await page.getByText(/^Saliency for/).waitFor();
}, {path: '#picture'});

test('it works under a proxy\'s prefix', async context => {
  const proxy = createServer((asked, answer) => {
    const {method, headers, url = ''} = asked;
    asked.pipe(request(server.url + url.replace('/tools/grad/', ''), {method, headers},
      reply => reply.pipe(answer.writeHead(reply.statusCode ?? 502, reply.headers))));
  }).listen(0, '127.0.0.1');
  context.after(() => proxy.close());
  await once(proxy, 'listening');
  const url = `http://127.0.0.1:${Object(proxy.address()).port}/tools/grad/`;
  await withPage(browser, url, async page => {
    await enterKey(page, KEY);
    await page.selectOption('#target', {label: 'squares:run'});
    await settled(page);
    const {command, reply} = await runCopiedCurl(page, {GRADSERVE_API_KEY: KEY});
    assert.ok(command.includes(`${url}v1/models/squares:run`));
    assert.deepEqual(reply.outputs.scores.shape, [1, 3]);
  });
});
