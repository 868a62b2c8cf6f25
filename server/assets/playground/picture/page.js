// The page that classifies a picture, and has :explain show where the model looks.
import {call, latestOnly} from '../api.js';
import {graphOfModel, modelPath, refreshModels} from '../catalog.js';
import {copyAsCurl} from '../curl.js';
import {byId} from '../dom.js';
import {rounded} from '../format.js';
import {showProblem} from '../problem.js';
import {labelOf, valuesOf} from '../tensor.js';
import {chosenClass, clearClasses, forgetClass, showClasses} from './classes.js';
import {clearHeat, decodePicture, drawFace, readPng, showHeat, showPicture} from './picture.js';
import {chosenLayer, chosenModel, pictureFields, showSettings} from './settings.js';

/** @import {Explanation, Reply} from '../wire.js' */

/** @type {Record<string, string>} What the heat means, by method. */
const MEANINGS = {
  saliency: 'hot pixels change its score the most',
  input_x_gradient: 'hot pixels have a large value times gradient',
  smoothgrad: 'hot pixels change its score the most, in noisy copies of the picture',
  integrated_gradients: 'hot pixels account for most of its score',
  grad_cam: 'hot regions speak for it',
};

const page = byId('picture-page'), problem = byId('picture-problem');
const caption = byId('overlay-caption'), curl = byId('picture-curl', 'button');

let image = '';

/** @type {{path: string, body: string} | undefined} The request for the heat that is on show. */
let asked;

const methodField = () =>
  /** @type {HTMLInputElement} */ (byId('methods').querySelector(':checked'));

/**
 * @param {Explanation} explanation
 * @param {string} title The method's.
 */
function describe({method, attributions, target, label, of, layer, steps, gap}, title) {
  const isCold = valuesOf(Object.values(attributions)[0]).every(value => !value);
  const details = [of && `Scores: ${of}.`, layer && `Layer: ${layer}.`,
    gap && `Steps: ${steps}, which leave ${rounded(100 * Number(gap[0]), 2)}% unexplained.`];
  return `${title} for ${label[0] || labelOf(undefined, target[0])}: ` +
    `${isCold ? 'nothing here counts for it' : MEANINGS[method]}. ` +
    details.filter(Boolean).join(' ');
}

/** @param {boolean} busy */
function setBusy(busy) {
  page.ariaBusy = `${busy}`;
  curl.disabled = !asked;
}

function clearExplanation() {
  asked = undefined;
  caption.textContent = '';
  clearHeat();
}

/** @param {unknown} error */
function showError(error) {
  showProblem(problem, error, () => enterPicturePage().then(update));
  clearExplanation();
  setBusy(false);
}

/**
 * Nothing is kept from the last time, as the model may have been replaced under its name. The
 * scores have a request of their own, so that they need not wait for a slow method.
 * @param {NonNullable<ReturnType<typeof chosenModel>>} model
 * @param {AbortSignal} signal
 */
async function explain({target, input, scores, scoresComeFirst}, signal) {
  const graph = await graphOfModel(target, signal);
  signal.throwIfAborted();
  showSettings(graph);
  if (!image) return;
  caption.textContent = 'Working…';
  const inputs = {[input.name]: {...pictureFields(input.shape ?? [], graph), image}};

  /** @type {Reply} */
  const {outputs} = await call(`${modelPath(target)}:run`,
    {body: JSON.stringify({inputs, outputs: [scores.name]}), signal});
  signal.throwIfAborted();
  showClasses(valuesOf(outputs[scores.name]), index => labelOf(graph, index));

  const {value: method, labels} = methodField(), path = `${modelPath(target)}:explain`;
  const body = JSON.stringify({
    method, target: chosenClass(), of: scoresComeFirst ? undefined : scores.name,
    layer: method === 'grad_cam' ? chosenLayer() : undefined,
    heatmap: true, encoding: 'b64', inputs,
  });
  /** @type {Explanation} */
  const explanation = await call(path, {body, signal});
  if (!explanation.heatmap) throw new Error('This explanation cannot be drawn over the picture.');
  const heat = await readPng(explanation.heatmap[0]);
  signal.throwIfAborted();
  showHeat(heat);
  caption.textContent = describe(explanation, labels?.[0].textContent ?? method);
  asked = {path, body};
}

const update = latestOnly(async signal => {
  const model = chosenModel();
  problem.replaceChildren();
  byId('layer-field').hidden = methodField().value !== 'grad_cam';
  clearExplanation();
  setBusy(true);
  if (model) await explain(model, signal);
  setBusy(false);
}, showError);

function rescore() {
  clearClasses();
  return update();
}

/**
 * @param {HTMLCanvasElement | ImageBitmap} source
 * @param {string} name
 */
function usePicture(source, name) {
  image = showPicture(source);
  byId('original-caption').textContent = name;
  byId('drop').hidden = true;
  byId('pictures').hidden = byId('overlay-bar').hidden = false;
  forgetClass();
  return chosenModel() ? rescore() : enterPicturePage();
}

/** @param {File} file */
export const openPicture = file => decodePicture(file)
  .then(picture => usePicture(picture, file.name), error => showProblem(problem, error, update));

/** @returns {Promise<void>} */
export const enterPicturePage = () => refreshModels(false).catch(error => {
  byId('stage').hidden = false;
  showError(error);
});

byId('model').addEventListener('change', () => {
  forgetClass();
  rescore();
});
byId('range').addEventListener('change', rescore);
for (const id of ['class', 'layer', 'methods']) byId(id).addEventListener('change', update);
curl.onclick = () => asked && copyAsCurl(curl, asked.path, asked.body);
byId('sample').onclick = () => usePicture(drawFace(), 'A drawn face');
