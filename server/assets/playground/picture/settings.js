// The choices beside the picture: the model, the values of black and white, and Grad-CAM's layer.
import {modelName, models, readyTargets, watchModels} from '../catalog.js';
import {byId, html, setOptions} from '../dom.js';
import {shortened} from '../format.js';
import {recall, remember} from '../storage.js';
import {imageAxes, isFloat, sizeForPicture} from '../tensor.js';

/** @import {ModelEntry, ModelGraph} from '../wire.js' */

const modelList = byId('model', 'select'), layerList = byId('layer', 'select');
const rangeFields = [byId('black', 'input'), byId('white', 'input')];

let listed = '', rangeOwner = '';

/**
 * Its input and its scores, if it maps a picture to [n, classes]. Axes of size 1 may lie between.
 * @param {ModelEntry} [model]
 */
function classifierPorts(model) {
  const {inputs = [], outputs = []} = model ?? {};
  const scores = outputs.find(({shape, dtype}) =>
    isFloat(dtype) && shape && shape.length > 1 && shape.slice(1, -1).every(n => n === 1));
  return inputs.length === 1 && imageAxes(inputs[0].shape ?? []) && scores
    ? {input: inputs[0], scores, scoresComeFirst: scores === outputs[0]} : undefined;
}

export function chosenModel() {
  const target = modelList.value, ports = classifierPorts(readyTargets().get(target));
  return ports && {target, ...ports};
}

/** Undefined leaves the choice to the server. */
export const chosenLayer = () => layerList.value || undefined;

/** @param {string} target */
export function chooseModel(target) {
  if (!classifierPorts(readyTargets().get(target))) return false;
  modelList.value = target;
  modelList.dispatchEvent(new Event('change'));
  return true;
}

/**
 * Each model keeps its range. One that takes whole numbers most likely takes bytes. Without the
 * graph it is not known whether the model has a range of its own, so none is suggested.
 * @param {ModelGraph} [graph]
 */
function showRange(graph) {
  byId('range').hidden = byId('range-note').hidden = Boolean(graph?.picture);
  byId('prepared-note').hidden = !graph?.picture;
  if (rangeOwner === modelName(modelList.value)) return;
  rangeOwner = modelName(modelList.value);
  const usual = !graph ? ' ' : isFloat(graph.inputs[0].dtype) ? '-1 1' : '0 255';
  const range = (recall(`range ${rangeOwner}`) ?? usual).split(' ');
  rangeFields.forEach((field, i) => field.value = range[i]);
}

/** @param {ModelGraph} [graph] */
export function showSettings(graph) {
  showRange(graph);
  const layers = (graph?.nodes ?? []).flatMap(({name, dtype, shape}) => {
    const sizes = shape?.slice(1).map(size => size < 0 ? '?' : size).join('×');
    return shape?.length === 4 && isFloat(dtype) ? [[name, `${sizes} ${shortened(name, 24)}`]] : [];
  });
  setOptions(layerList, [['', 'The server\'s choice'], ...layers.reverse()]);
}

/**
 * The fields that go with the picture in a request.
 * @param {number[]} shape That of the model's input.
 * @param {ModelGraph} [graph]
 */
export function pictureFields(shape, graph) {
  const isBlank = rangeFields.every(field => !field.value && !field.validity.badInput);
  const range = graph?.picture || isBlank ? undefined : rangeFields.map(f => f.valueAsNumber);
  if (range?.some(Number.isNaN)) throw new Error('Black and white both need a number.');
  return {size: graph?.picture?.size ? undefined : sizeForPicture(shape), range};
}

/** A model that was replaced, or gained a version, counts as another. */
function listModels() {
  const usable = new Map([...readyTargets()].filter(([, model]) => classifierPorts(model)));
  setOptions(modelList, Array.from(usable.keys(), target => [target, target]));
  const last = recall('classifier') ?? '';
  if (!listed && usable.has(last)) modelList.value = last;
  byId('no-model').hidden = usable.size > 0;
  byId('settings').hidden = byId('stage').hidden = !usable.size;
  byId('other-models').replaceChildren(...models.map(({name, state, reason}) => html('li', {},
    html('b', {}, name), state === 'ready' ? ' is not an image classifier.'
      : state === 'failed' ? ` failed to load: ${reason}` : ` is ${state}.`)));
  const entry = JSON.stringify(usable.get(modelList.value) ?? null), changed = entry !== listed;
  listed = entry;
  if (changed) modelList.dispatchEvent(new Event('change'));
}

watchModels(listModels);
modelList.addEventListener('change', () => {
  listed = JSON.stringify(readyTargets().get(modelList.value) ?? null);
  if (modelList.value) remember('classifier', modelList.value);
  layerList.replaceChildren();
});
byId('range').addEventListener('change',
  () => remember(`range ${rangeOwner}`, rangeFields.map(field => field.value).join(' ')));
