// Stores an ONNX file as a model. A model that exists is replaced only once the user has agreed.
import {call} from './api.js';
import {modelPath, models, refreshModels} from './catalog.js';
import {byId} from './dom.js';
import {amount} from './format.js';
import {showProblem} from './problem.js';

const dialog = byId('upload-dialog', 'dialog'), field = byId('upload-name', 'input');
const submit = byId('upload', 'button'), status = byId('upload-status');
const problem = byId('upload-problem');

/**
 * The nearest to a file's name that a model may have.
 * @param {File} file
 */
const nameFor = ({name}) =>
  name.replace(/\.onnx$/i, '').replace(/[^\w.-]+/g, '-').replace(/^[.-]+|-+$/g, '').slice(0, 100) ||
  'model';

const isTaken = () => models.some(model => model.name === field.value.trim());

/** Says what the button will do. */
function describeChoice() {
  submit.disabled = field.disabled = false;
  submit.textContent = isTaken() ? 'Replace' : 'Store';
  status.textContent = isTaken()
    ? `There is a model called ${field.value.trim()} already. Replace it, or give another name.`
    : '';
}

/**
 * @param {File} file
 * @param {boolean} mayReplace
 * @param {AbortSignal} signal
 */
async function store(file, mayReplace, signal) {
  const name = field.value.trim();
  problem.replaceChildren();
  submit.disabled = field.disabled = true;
  status.textContent = `Sending ${amount(file.size, 'B')}, and loading the model…`;
  try {
    await refreshModels(false);
    if (mayReplace || !isTaken()) {
      await call(`${modelPath(name)}/model.onnx`, {method: 'PUT', body: file, signal});
      await refreshModels(false);
      signal.throwIfAborted();
      return dialog.close(name);
    }
  } catch (error) {
    if (!signal.aborted) showProblem(problem, error, () => store(file, mayReplace, signal));
  }
  if (signal.aborted) return;
  describeChoice();
  field.focus();
}

/**
 * @param {File} file
 * @returns {Promise<string>} The model's name, or nothing if the user gave up.
 */
export async function uploadModel(file) {
  if (dialog.open) return '';
  const controller = new AbortController();
  byId('upload-title').textContent = `Store ${file.name} as a model`;
  field.value = nameFor(file);
  byId('upload-form').onsubmit = event => {
    event.preventDefault();
    store(file, submit.textContent === 'Replace', controller.signal);
  };
  dialog.returnValue = '';
  dialog.showModal();
  store(file, false, controller.signal);
  await new Promise(resolve => dialog.onclose = resolve);
  controller.abort();
  problem.replaceChildren();
  return dialog.returnValue;
}

field.oninput = describeChoice;
byId('upload-cancel').onclick = () => dialog.close('');
