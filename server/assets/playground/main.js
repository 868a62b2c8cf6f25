// Starts the playground, and shows the page that the URL's fragment names.
import {refreshQuietly} from './catalog.js';
import {byId} from './dom.js';
import {enterPicturePage} from './picture/page.js';
import {startRequestPage} from './request/page.js';

let started = false;

function showPage() {
  const page = location.hash === '#picture' ? 'picture' : 'request';
  for (const link of document.querySelectorAll('a[href^="#"]')) {
    const name = link.getAttribute('href')?.slice(1);
    link.ariaCurrent = name === page ? 'page' : null;
    byId(`${name}-page`).hidden = name !== page;
  }
  if (page === 'picture') {
    enterPicturePage();
  } else if (!started) {
    started = true;
    startRequestPage();
  }
}

addEventListener('hashchange', showPage);
// Models are added from another window.
addEventListener('focus', refreshQuietly);
showPage();
