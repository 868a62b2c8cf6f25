// Starts the playground, shows the page that the URL's fragment names, and hands files to it.
import {refreshQuietly} from './catalog.js';
import {byId} from './dom.js';
import {onKey} from './key.js';
import {enterManual} from './manual/page.js';
import {enterPicturePage, openPicture} from './picture/page.js';
import {chooseModel} from './picture/settings.js';
import {enterRequestPage, openModel, openRequest} from './request/page.js';
import {uploadModel} from './upload.js';

/** @type {Record<string, (place: string) => unknown>} Each gets the rest of the fragment. */
const PAGES = {request: enterRequestPage, picture: enterPicturePage, manual: enterManual};

function showPage() {
  const [, asked, place] = location.hash.match(/^#(\w+)\/?(.*)/) ?? [];
  const page = Object.hasOwn(PAGES, asked) ? asked : 'request';
  for (const link of document.querySelectorAll('header nav a')) {
    const name = link.getAttribute('href')?.slice(1);
    link.ariaCurrent = name === page ? 'page' : null;
    byId(`${name}-page`).hidden = name !== page;
  }
  PAGES[page](place);
}

/**
 * A new model opens on the Picture page if that is on show and can use it.
 * @param {File} file
 */
async function openUpload(file) {
  const name = await uploadModel(file);
  if (!name || chooseModel(name) && !byId('picture-page').hidden) return;
  location.hash = 'request';
  await openModel(name);
}

/**
 * An ONNX file becomes a model, and JSON a request. Anything else is tried as a picture.
 * @param {FileList | null | undefined} files
 */
async function useFiles(files) {
  const isModel = (/** @type {File} */ {name}) => /\.onnx$/i.test(name);
  const file = [...files ?? []].find(isModel) ?? files?.[0];
  if (!file) return;
  if (isModel(file)) return openUpload(file);
  // A folder cannot be read.
  const start = await file.slice(0, 256).text().catch(() => '');
  const isRequest = /\.json$/i.test(file.name) || /^\s*\{/.test(start);
  location.hash = isRequest ? 'request' : 'picture';
  return isRequest ? openRequest(file) : openPicture(file);
}

const fileField = byId('file', 'input');
for (const button of document.querySelectorAll('[data-accept]')) {
  button.addEventListener('click', () => {
    fileField.accept = button.getAttribute('data-accept') ?? '';
    fileField.click();
  });
}
fileField.onchange = () => {
  useFiles(fileField.files);
  fileField.value = '';
};
addEventListener('paste', event =>
  byId('picture-page').hidden || useFiles(event.clipboardData?.files));
// Left to itself, the browser would replace the page with a dropped file.
for (const type of /** @type {const} */ (['dragover', 'dragleave', 'drop'])) {
  addEventListener(type, event => {
    if (!event.dataTransfer?.types.includes('Files')) return;
    event.preventDefault();
    document.body.classList.toggle('dragging', type === 'dragover');
    if (type === 'drop') useFiles(event.dataTransfer.files);
  });
}

addEventListener('hashchange', showPage);
// Models are added from another window.
addEventListener('focus', refreshQuietly);
onKey(refreshQuietly);
showPage();
