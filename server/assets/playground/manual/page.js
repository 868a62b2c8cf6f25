// The manual, whose pages the server has built in. A place in it is written as in the checkout, so
// the fragment #manual/docs/api.md#errors shows that section.
import {latestOnly, send} from '../api.js';
import {byId, html} from '../dom.js';
import {showProblem} from '../problem.js';
import {elementsOf} from './markdown.js';

const FRONT_PAGE = 'README.md', PAGE_NAME = /^(README|docs\/[\w-]+)\.md$/;

const article = byId('manual'), contents = byId('contents'), problem = byId('manual-problem');
let wanted = '', shownPage = '';

/**
 * Links to files that the server lacks, such as the examples, become plain text.
 * @param {string} page
 * @param {AbortSignal} signal
 */
async function read(page, signal) {
  if (!PAGE_NAME.test(page)) throw new Error(`The manual has no page "${page}".`);
  const text = await (await send(`playground/${page}`, {signal})).text();
  signal.throwIfAborted();
  return elementsOf(text, address => {
    if (/^https?:/.test(address)) return address;
    const {pathname, hash} = new URL(address, `file:///${page}`);
    return PAGE_NAME.test(pathname.slice(1)) ? `#manual${pathname}${hash}` : undefined;
  });
}

/**
 * The pages are those in the first column of the front page's last table.
 * @param {AbortSignal} signal
 */
async function listPages(signal) {
  const tables = html('div', {}, await read(FRONT_PAGE, signal)).querySelectorAll('table');
  const links = [...tables].map(table => [...table.querySelectorAll('td:first-child a')])
    .findLast(links => links.length);
  contents.replaceChildren(html('a', {href: `#manual/${FRONT_PAGE}`}, 'Overview'), ...links ?? []);
}

const show = latestOnly(async signal => {
  const [page, anchor] = (wanted || FRONT_PAGE).split('#');
  problem.replaceChildren();
  if (!contents.firstChild) await listPages(signal);
  for (const link of contents.querySelectorAll('a')) {
    link.ariaCurrent = link.hash === `#manual/${page}` ? 'page' : null;
  }
  if (page !== shownPage) {
    shownPage = '';
    article.replaceChildren();
    article.replaceChildren(...await read(page, signal));
    shownPage = page;
  }
  const heading = anchor && article.querySelector(`[data-anchor="${CSS.escape(anchor)}"]`);
  if (heading) heading.scrollIntoView();
  else scrollTo(0, 0);
}, error => showProblem(problem, error, () => {}));

/** @param {string} place Without one, the page that was last read is shown. */
export function enterManual(place) {
  wanted = place || wanted;
  return show();
}
