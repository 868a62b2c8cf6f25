// Starts servers and Chromium. GRADSERVE_BINARY and CHROMIUM name their programs, and
// BROWSER_TIMEOUT_MS says how long a step may wait.
import assert from 'node:assert/strict';
import {Buffer} from 'node:buffer';
import {execFile, execFileSync, spawn} from 'node:child_process';
import {once} from 'node:events';
import {mkdtemp, rm} from 'node:fs/promises';
import {tmpdir} from 'node:os';
import {join} from 'node:path';
import process from 'node:process';
import {after, test} from 'node:test';
import {promisify} from 'node:util';
import {chromium} from 'playwright-core';

/** @import {Browser, BrowserContextOptions, Page, Route} from 'playwright-core' */

const TIMEOUT_MS = Number(process.env.BROWSER_TIMEOUT_MS ?? 120000);

/**
 * A server on a free port of loopback, with no models. Its `url` ends in a slash.
 * @param {string} [key]
 * @param {string[]} flags Further ones.
 */
export async function startServer(key, flags = []) {
  const models = await mkdtemp(join(tmpdir(), 'gradserve-'));
  const access = key ? ['--api-key', key] : ['--no-auth'];
  const child = spawn(process.env.GRADSERVE_BINARY ?? 'build/gradserve',
    ['--host', '127.0.0.1', '--port', '0', '--models', models, ...access, ...flags]);
  const ended = once(child, 'exit');
  process.on('exit', () => child.kill());
  let log = '';
  /** @type {string} */
  const url = await new Promise((resolve, reject) => {
    for (const stream of [child.stdout, child.stderr]) {
      stream.on('data', bytes => {
        const found = (log += bytes).match(/listening on (http:\/\/[\d.:]+)\D/);
        if (found) resolve(`${found[1]}/`);
      });
    }
    ended.then(() => reject(new Error(`the server did not start:\n${log}`)), reject);
  });
  return {
    url,
    models,
    /**
     * @param {string} name
     * @param {object} model
     */
    async put(name, model) {
      const reply = await fetch(`${url}v1/models/${name}`,
        {method: 'PUT', body: JSON.stringify(model), headers: {Authorization: `Bearer ${key}`}});
      assert.ok(reply.ok, await reply.text());
    },
    async stop() {
      child.kill();
      assert.equal((await ended)[0], 0, log);
      await rm(models, {recursive: true});
    },
  };
}

export function startBrowser() {
  return chromium.launch({
    executablePath: process.env.CHROMIUM ??
      execFileSync('sh', ['-c', 'command -v chromium'], {encoding: 'utf8'}).trim(),
    args: ['--disable-gpu', '--disable-quic'],
  });
}

/**
 * Waits until the page has no request under way.
 * @param {Page} page
 */
export const settled = page => page.waitForSelector('main:not([hidden]) [aria-busy=false], ' +
  'main:not([hidden])[aria-busy=false]', {state: 'attached'});

/**
 * Opens a page for `use`. It then fails if a script threw, the page broke its own security policy,
 * or it asked for anything outside the folder of `url`.
 * @param {Browser} browser
 * @param {string} url
 * @param {(page: Page) => Promise<unknown>} use
 * @param {BrowserContextOptions} [options]
 */
export async function withPage(browser, url, use, options) {
  const context = await browser.newContext({
    viewport: {width: 1280, height: 900}, permissions: ['clipboard-read', 'clipboard-write'],
    ...options,
  });
  /** @type {string[]} */
  const faults = [];
  context.setDefaultTimeout(TIMEOUT_MS);
  context.on('weberror', fault => faults.push(`${fault.error().stack}`));
  context.on('request', request => {
    const asked = request.url().replace(/^blob:/, '');
    if (!asked.startsWith(new URL('.', url).href)) faults.push(`it asked for ${asked}`);
  });
  context.on('console', message => {
    // Error replies are logged too, and tests provoke them.
    const isReply = message.text().startsWith('Failed to load resource') &&
      message.location().url.includes('/v1/');
    if (message.type() === 'error' && !isReply) faults.push(message.text());
  });
  try {
    const page = await context.newPage();
    await page.goto(url);
    await use(page);
  } finally {
    await context.close();
    assert.deepEqual(faults, []);
  }
}

/**
 * A server and a browser for one file of tests, which stop after them.
 * @param {string} [key]
 * @param {string[]} [flags] Further ones for the server.
 */
export async function startForTests(key, flags) {
  const [server, browser] = await Promise.all([startServer(key, flags), startBrowser()]);
  after(() => Promise.all([browser.close(), server.stop()]));
  /**
   * @param {string} name
   * @param {(page: Page) => Promise<unknown>} use
   * @param {BrowserContextOptions & {path?: string}} [options]
   */
  const pageTest = (name, use, {path = '', ...options} = {}) =>
    test(name, () => withPage(browser, server.url + path, use, options));
  return {server, browser, pageTest};
}

/**
 * Puts a request in the editor and runs it.
 * @param {Page} page
 * @param {string | object} request
 */
export async function run(page, request) {
  await page.fill('#source', typeof request === 'string' ? request : JSON.stringify(request));
  await page.press('#source', 'Control+Enter');
  await settled(page);
}

/**
 * Drops or pastes a file.
 * @param {Page} page
 * @param {string} name
 * @param {Buffer | string} content
 * @param {boolean} paste
 */
export const dropFile = (page, name, content, paste = false) => page.evaluate(
  ({bytes, name, paste}) => {
    const data = new DataTransfer(), init = {bubbles: true, cancelable: true};
    data.items.add(new File([new Uint8Array(bytes)], name));
    document.body.dispatchEvent(paste ? new ClipboardEvent('paste', {...init, clipboardData: data})
      : new DragEvent('drop', {...init, dataTransfer: data}));
  }, {bytes: [...Buffer.from(content)], name, paste});

/**
 * Holds back the next request to a matching URL, until its route is continued.
 * @param {Page} page
 * @param {string} url
 * @returns {Promise<{held: Promise<Route>}>} Resolves once the hold is in place.
 */
export function holdNext(page, url) {
  return new Promise(ready => {
    /** @type {Promise<Route>} */
    const held = new Promise(hold => page.route(url, hold, {times: 1}).then(() => ready({held})));
  });
}

/**
 * Makes the page look at the server's models again, as coming back to its window does.
 * @param {Page} page
 */
export const refocus = page => page.evaluate(() => dispatchEvent(new Event('focus')));

/**
 * @param {Page} page
 * @param {string} selector
 */
export const texts = (page, selector) => page.locator(selector).allTextContents();

/**
 * The red, green and blue of a canvas at each place, given as shares of its width and its height.
 * @param {Page} page
 * @param {string} selector
 * @param {number[][]} places
 */
export const coloursAt = (page, selector, places) => page.locator(selector).evaluate(
  (/** @type {HTMLCanvasElement} */ canvas, places) => places.map(([x, y]) => {
    const [left, top] = [x * canvas.width, y * canvas.height].map(Math.floor);
    return [...canvas.getContext('2d')?.getImageData(left, top, 1, 1).data ?? []].slice(0, 3);
  }), places);

/**
 * Presses a "Copy as curl" button, and runs what it copied in a shell.
 * @param {Page} page
 * @param {Record<string, string>} [variables]
 */
export async function runCopiedCurl(page, variables) {
  await page.evaluate(() => navigator.clipboard.writeText(''));
  await page.getByRole('button', {name: 'Copy as curl'}).click();
  let command = '';
  while (!command) command = await page.evaluate(() => navigator.clipboard.readText());
  return {command, reply: await runInShell(command, variables)};
}

/**
 * @param {string} command One that prints JSON.
 * @param {Record<string, string>} [variables]
 */
export async function runInShell(command, variables) {
  const running = promisify(execFile)('sh', {env: {...process.env, no_proxy: '*', ...variables}});
  running.child.stdin?.end(command);
  return JSON.parse((await running).stdout);
}
