// The page that classifies a picture, and shows where the model looks.
import {call, latestOnly, messageOf} from '../api.js';
import {modelPath, modelTitle, refreshCatalog, watchModels} from '../catalog.js';
import {chosenClass, showClasses} from './classes.js';
import {Classifier, classifierPorts} from './classifier.js';
import {copyAsCurl} from '../curl.js';
import {byId, html, setOptions} from '../dom.js';
import {shortened} from '../format.js';
import {
  blankPicture, clearHeat, decodePicture, drawFace, pictureSides, showHeat, showPicture,
} from './picture.js';
import {recall, remember} from '../storage.js';
import {isFloat, valuesOf} from '../tensor.js';

/** @import {Picture} from './classifier.js' */
/** @import {ModelEntry, Reply, RunRequest} from '../wire.js' */

const page = byId('picture-page'), problem = byId('picture-problem');
const modelList = byId('model', 'select'), layerList = byId('layer', 'select');
const gradCam = byId('grad-cam', 'input'), fileField = byId('file', 'input');
const rangeFields = [byId('black', 'input'), byId('white', 'input')];
const caption = byId('overlay-caption'), curl = byId('picture-curl', 'button');

// These two outlast a change of class, layer or method.
/** @type {Classifier | undefined} */
let classifier;
/** @type {ArrayLike<number> | undefined} */
let scores;
let image = '', pictureName = '', heatBody = '';
/** @type {Map<string, string | undefined>} The dtype of each model's picture, by its path. */
let inputTypes = new Map();

/** @param {RunRequest} request */
const bodyOf = request => JSON.stringify({encoding: 'b64', ...request});

/**
 * @param {string} body
 * @param {AbortSignal} signal
 */
async function outputOf(body, signal) {
  /** @type {Reply} */
  const {outputs} = await call(`${modelList.value}:run`, {body, signal});
  signal.throwIfAborted();
  return valuesOf(Object.values(outputs)[0]);
}

/** @param {AbortSignal} signal */
async function loadModel(signal) {
  const model = new Classifier(await call(`${modelList.value}/graph`, {signal}));
  const request = model.shapesRequest(blankPicture());
  if (request) {
    model.takeShapes(await call(`${modelList.value}:run`, {body: bodyOf(request), signal}));
  }
  signal.throwIfAborted();
  byId('range').hidden = byId('range-note').hidden = !!model.preparation;
  byId('prepared-note').hidden = !model.preparation;
  setOptions(layerList, model.layers.map(({name, shape}) => {
    const sizes = shape?.slice(1).map(size => size < 0 ? '?' : size).join('×');
    return [name, `${sizes} ${shortened(name, 24)}`];
  }));
  gradCam.disabled = !model.layers.length;
  if (gradCam.disabled) byId('saliency', 'input').checked = true;
  return model;
}

/**
 * @param {Classifier} model
 * @param {Picture} picture
 * @param {number} classes
 * @param {AbortSignal} signal
 */
async function explain(model, picture, classes, signal) {
  const layer = gradCam.checked ? model.layers[layerList.selectedIndex] : undefined;
  if (!layer && !isFloat(model.input.dtype)) {
    throw new Error(`This model takes ${model.input.dtype}, which has no gradient. Try Grad-CAM.`);
  }
  const chosen = chosenClass(), label = model.label(chosen);
  const body = bodyOf(model.heatRequest(picture, {chosen, classes, layer}));
  const warm = showHeat(await outputOf(body, signal), model.size, model.seenShares(pictureSides()));
  heatBody = body;
  caption.textContent = layer
    ? `Grad-CAM for ${label}: ${warm ? 'bright regions speak' : 'nothing here speaks'} for it.`
    : `Saliency for ${label}: ${warm ? 'bright pixels change' : 'no pixel changes'} its score.`;
}

/** @param {boolean} busy */
function setBusy(busy) {
  page.ariaBusy = `${busy}`;
  curl.disabled = busy || !heatBody;
}

/** @param {unknown} error */
function showError(error) {
  problem.textContent = messageOf(error);
  caption.textContent = heatBody = '';
  byId('verdict').hidden = !scores;
  clearHeat();
  setBusy(false);
}

const update = latestOnly(async signal => {
  if (!modelList.value) return;
  problem.textContent = '';
  setBusy(true);
  const model = classifier ??= await loadModel(signal);
  byId('layer-field').hidden = !gradCam.checked;
  if (image) {
    const range = model.preparation ? undefined : rangeFields.map(field => field.valueAsNumber);
    if (range?.some(Number.isNaN)) throw new Error('Black and white both need a number.');
    const picture = {range, image};
    const seen = Math.min(...model.seenShares(pictureSides())) < 1 ? 'whose middle' : 'which';
    byId('original-caption').textContent =
      `${pictureName}, ${seen} the model sees at ${model.size.join(' × ')}`;
    caption.textContent = 'Working… A model\'s first gradient waits for its kernels to compile.';
    if (!scores) {
      clearHeat();
      scores = await outputOf(bodyOf(model.scoresRequest(picture)), signal);
      showClasses(scores, index => model.label(index));
      byId('verdict').hidden = false;
    }
    await explain(model, picture, scores.length, signal);
  }
  setBusy(false);
}, showError);

/** The model is read again too, as it may have been replaced under its name. */
function rescore() {
  classifier = scores = undefined;
  return update();
}

/** Each model keeps its range. One that takes whole numbers most likely takes bytes. */
function changeModel() {
  const usual = inputTypes.get(modelList.value)?.includes('int') ? '0 255' : '-1 1';
  const range = (recall(`range ${modelList.value}`) ?? usual).split(' ');
  rangeFields.forEach((field, i) => field.value = range[i]);
  layerList.replaceChildren();
  return rescore();
}

function changeRange() {
  remember(`range ${modelList.value}`, rangeFields.map(field => field.value).join(' '));
  return rescore();
}

/**
 * @param {HTMLCanvasElement | ImageBitmap} source
 * @param {string} name
 */
function usePicture(source, name) {
  image = showPicture(source);
  pictureName = name;
  byId('drop').hidden = true;
  byId('pictures').hidden = byId('overlay-bar').hidden = false;
  return modelList.value ? rescore() : enterPicturePage();
}

/** @param {FileList | null | undefined} files */
async function useFile(files) {
  const file = files?.[0];
  if (!file) return;
  location.hash = 'picture';
  try {
    usePicture(await decodePicture(file), file.name);
  } catch (error) {
    problem.textContent = messageOf(error);
  }
}

/** @param {ModelEntry[]} models */
function listModels(models) {
  const usable = models.filter(model => model.state === 'ready' && classifierPorts(model));
  const paths = usable.map(model => modelPath(model, models)), chosen = modelList.value;
  inputTypes = new Map(usable.map((model, i) => [paths[i], model.inputs?.[0].dtype]));
  setOptions(modelList, paths.map(path => [path, modelTitle(path)]));
  byId('no-model').hidden = usable.length > 0;
  byId('settings').hidden = byId('stage').hidden = !usable.length;
  byId('other-models').replaceChildren(...models.map(({name, state, reason}) => html('li', {},
    html('b', {}, name), state === 'ready' ? ' is not an image classifier.'
      : state === 'failed' ? ` failed to load: ${reason}` : ` is ${state}.`)));
  if (modelList.value !== chosen) changeModel();
}

export function enterPicturePage() {
  refreshCatalog(false).catch(error => {
    byId('stage').hidden = false;
    showError(error);
  });
}

watchModels(listModels);
modelList.onchange = changeModel;
for (const field of rangeFields) field.onchange = changeRange;
for (const id of ['class', 'layer', 'methods']) byId(id).addEventListener('change', update);
curl.onclick = () => copyAsCurl(curl, `${modelList.value}:run`, heatBody);
byId('sample').onclick = () => usePicture(drawFace(), 'A drawn face');
byId('pick').onclick = byId('drop').onclick = () => fileField.click();
fileField.onchange = () => useFile(fileField.files).then(() => fileField.value = '');
addEventListener('paste', event => page.hidden || useFile(event.clipboardData?.files));
// Left to itself, the browser would replace the page with a dropped file.
for (const type of /** @type {const} */ (['dragover', 'dragleave', 'drop'])) {
  addEventListener(type, event => {
    if (!event.dataTransfer?.types.includes('Files')) return;
    event.preventDefault();
    page.classList.toggle('dragging', type === 'dragover');
    if (type === 'drop') useFile(event.dataTransfer.files);
  });
}
