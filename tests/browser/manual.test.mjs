// The manual, as the page shows it.
import assert from 'node:assert/strict';
import {readFile, readdir} from 'node:fs/promises';
import {startForTests, texts} from './harness.mjs';

const {pageTest} = await startForTests();

/** @param {string} text */
const lettersOf = text => text.replace(/[^\p{L}]/gu, '');

pageTest('every page keeps its words, and every link within the manual arrives', async page => {
  const root = new URL('../../', import.meta.url), places = new Set(), links = new Set();
  const files = (await readdir(new URL('docs', root))).filter(name => name.endsWith('.md'));
  for (const name of ['README.md', ...files.map(file => `docs/${file}`)]) {
    const markdown = await readFile(new URL(name, root), 'utf8');
    await page.evaluate(name => location.hash = `manual/${name}`, name);
    await page.locator('#manual h2').getByText(`${markdown.match(/^# (.*)/m)?.[1]}`, {exact: true})
      .waitFor();
    const words = markdown.replace(/<!--.*?-->|!\[.*?\]\(.*?\)|^ *```.*/gm, '')
      .replace(/\]\((?:#|https?:|\.\.\/|LICENSE|[\w/-]+\.md)[^\s)]*\)/g, '');
    assert.equal(lettersOf(await page.innerText('#manual')), lettersOf(words), name);
    const found = await page.locator('#manual').evaluate(article => ({
      anchors: Array.from(article.querySelectorAll('h2, h3, h4'),
        heading => heading.getAttribute('data-anchor')),
      links: Array.from(article.querySelectorAll('a[href^="#"]'), a => a.getAttribute('href')),
    }));
    places.add(`#manual/${name}`);
    for (const anchor of found.anchors) places.add(`#manual/${name}#${anchor}`);
    for (const link of found.links) links.add(link);
  }
  assert.deepEqual([...links].filter(link => !places.has(link)), []);
  assert.ok(links.size > files.length);
}, {path: '#manual'});

pageTest('the header leads to the manual, whose links scroll to their section', async page => {
  await page.click('header :text("Manual")');
  await page.click('#contents :text("Playground")');
  await page.click('#manual [href="#manual/docs/api.md#requests"]');
  const box = await (await page.waitForSelector('[data-anchor=requests]')).boundingBox();
  assert.ok(box && box.y >= 0 && box.y < 50);
  assert.deepEqual(await texts(page, '#contents [aria-current]'), ['API']);
  await page.goBack();
  await page.waitForSelector('[data-anchor=playground]');
  await page.evaluate(() => location.hash = 'manual/../v1/models');
  assert.match(await page.innerText('#manual-problem span'), /has no page/);
});
