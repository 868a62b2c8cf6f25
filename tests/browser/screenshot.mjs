// Usage: node screenshot.mjs FILE
// Writes a PNG of the playground as it opens, with one point of the plot read out.
import process from 'node:process';
import {settled, startBrowser, startServer, withPage} from './harness.mjs';

const [server, browser] = await Promise.all([startServer(), startBrowser()]);
await withPage(browser, server.url, async page => {
  await settled(page);
  await page.waitForSelector('#device:not(:empty)');
  // This click puts the caret in a formula, and a second run leaves out the time to plan.
  await page.click('#source', {position: {x: 160, y: 118}});
  await page.click('#run');
  await settled(page);
  await page.hover('.plot', {position: {x: 500, y: 100}});
  await page.screenshot({path: process.argv[2], animations: 'disabled'});
});
await Promise.all([browser.close(), server.stop()]);
