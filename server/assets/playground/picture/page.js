// The page that classifies a picture, and shows where the model looks.
import {call, latestOnly} from '../api.js';
import {modelPath, models, readyTargets, refreshModels, watchModels} from '../catalog.js';
import {copyAsCurl} from '../curl.js';
import {byId, html, setOptions} from '../dom.js';
import {shortened} from '../format.js';
import {showProblem} from '../problem.js';
import {recall, remember} from '../storage.js';
import {isFloat, valuesOf} from '../tensor.js';
import {chosenClass, clearClasses, forgetClass, showClasses} from './classes.js';
import {Classifier, classifierPorts} from './classifier.js';
import {
  blankPicture, clearHeat, decodePicture, drawFace, pictureSides, showHeat, showPicture,
} from './picture.js';

/** @import {Picture} from './classifier.js' */
/** @import {Reply, RunRequest} from '../wire.js' */

const page = byId('picture-page'), problem = byId('picture-problem');
const modelList = byId('model', 'select'), layerList = byId('layer', 'select');
const gradCam = byId('grad-cam', 'input');
const rangeFields = [byId('black', 'input'), byId('white', 'input')];
const caption = byId('overlay-caption'), curl = byId('picture-curl', 'button');

// These two outlast a change of class, layer or method.
/** @type {Classifier | undefined} */
let classifier;
/** @type {ArrayLike<number> | undefined} */
let scores;
let image = '', pictureName = '', heatBody = '';
let modelState = '';

/** @param {RunRequest} request */
const bodyOf = request => JSON.stringify({encoding: 'b64', ...request});

/**
 * @param {string} body
 * @param {AbortSignal} signal
 */
async function outputOf(body, signal) {
  /** @type {Reply} */
  const {outputs} = await call(`${modelPath(modelList.value)}:run`, {body, signal});
  signal.throwIfAborted();
  return valuesOf(Object.values(outputs)[0]);
}

/** @param {AbortSignal} signal */
async function loadModel(signal) {
  const model = new Classifier(await call(`${modelPath(modelList.value)}/graph`, {signal}));
  const request = model.shapesRequest(blankPicture());
  if (request) {
    const path = `${modelPath(modelList.value)}:run`;
    model.takeShapes(await call(path, {body: bodyOf(request), signal}));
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
  showProblem(problem, error, enterPicturePage);
  caption.textContent = heatBody = '';
  clearHeat();
  setBusy(false);
}

const update = latestOnly(async signal => {
  if (!modelList.value) return;
  problem.textContent = '';
  setBusy(true);
  clearHeat();
  caption.textContent = '';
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
      scores = await outputOf(bodyOf(model.scoresRequest(picture)), signal);
      showClasses(scores, index => model.label(index));
    }
    await explain(model, picture, scores.length, signal);
  }
  setBusy(false);
}, showError);

/** The model is read again too, as it may have been replaced under its name. */
function rescore() {
  classifier = scores = undefined;
  clearClasses();
  return update();
}

/** Each model keeps its range. One that takes whole numbers most likely takes bytes. */
function changeModel() {
  const input = readyTargets().get(modelList.value)?.inputs?.[0];
  const usual = input?.dtype.includes('int') ? '0 255' : '-1 1';
  const range = (recall(`range ${modelList.value}`) ?? usual).split(' ');
  rangeFields.forEach((field, i) => field.value = range[i]);
  layerList.replaceChildren();
  forgetClass();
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
  pictureName = byId('original-caption').textContent = name;
  forgetClass();
  byId('drop').hidden = true;
  byId('pictures').hidden = byId('overlay-bar').hidden = false;
  return modelList.value ? rescore() : enterPicturePage();
}

/** @param {File} file */
export const openPicture = file => decodePicture(file)
  .then(picture => usePicture(picture, file.name), error => showProblem(problem, error, update));

function listModels() {
  const usable = new Map([...readyTargets()].filter(([, model]) => classifierPorts(model)));
  setOptions(modelList, Array.from(usable.keys(), target => [target, target]));
  byId('no-model').hidden = usable.size > 0;
  byId('settings').hidden = byId('stage').hidden = !usable.size;
  byId('other-models').replaceChildren(...models.map(({name, state, reason}) => html('li', {},
    html('b', {}, name), state === 'ready' ? ' is not an image classifier.'
      : state === 'failed' ? ` failed to load: ${reason}` : ` is ${state}.`)));
  const state = JSON.stringify(usable.get(modelList.value) ?? null);
  if (state !== modelState) changeModel();
  modelState = state;
}

/** @param {string} name */
export function offerModel(name) {
  if (![...modelList.options].some(({value}) => value === name)) return false;
  modelList.value = name;
  changeModel();
  return true;
}

export function enterPicturePage() {
  refreshModels(false).catch(error => {
    byId('stage').hidden = false;
    showError(error);
  });
}

watchModels(listModels);
modelList.onchange = changeModel;
for (const field of rangeFields) field.onchange = changeRange;
for (const id of ['class', 'layer', 'methods']) byId(id).addEventListener('change', update);
curl.onclick = () => copyAsCurl(curl, `${modelPath(modelList.value)}:run`, heatBody);
byId('sample').onclick = () => usePicture(drawFace(), 'A drawn face');
