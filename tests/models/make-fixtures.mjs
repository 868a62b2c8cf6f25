// Writes fixtures/: small models, and what TensorFlow.js computes with them.
//
//     npm ci && npm run fixtures
import * as tf from '@tensorflow/tfjs';
import {mkdirSync, rmSync, writeFileSync} from 'node:fs';
import {dirname, join} from 'node:path';
import {fileURLToPath} from 'node:url';

import {reseed} from './fixture.mjs';
import {LAYER_MODELS} from './layer-models.mjs';

/** @param {import('./fixture.mjs').Tensors} tensors */
function asJson(tensors) {
  return Object.fromEntries(Object.entries(tensors).map(([name, tensor]) => {
    const data = Array.from(tensor.dataSync(),
        (x) => tensor.dtype === 'bool' ? x !== 0 : Number(x.toPrecision(7)));
    return [name, {dtype: tensor.dtype, shape: tensor.shape, data}];
  }));
}

/**
 * Leaves out the options that matter only to training, which would be half of the file.
 * @param {string} key
 * @param {unknown} value
 */
function forInference(key, value) {
  return /_(initializer|regularizer|constraint)$|^trainable$/.test(key) ? undefined : value;
}

await tf.setBackend('cpu');
const root = join(dirname(fileURLToPath(import.meta.url)), 'fixtures');
rmSync(root, {recursive: true, force: true});
for (const [name, make] of Object.entries(LAYER_MODELS)) {
  reseed();
  const {topology, specs, data, inputs, outputs} = await make();
  const folder = join(root, name);
  const weightsManifest = [{paths: ['weights.bin'], weights: specs}];
  mkdirSync(folder, {recursive: true});
  writeFileSync(join(folder, 'model.json'),
      JSON.stringify({modelTopology: topology, weightsManifest}, forInference) + '\n');
  writeFileSync(join(folder, 'weights.bin'), new Uint8Array(data));
  writeFileSync(join(folder, 'run.json'),
      JSON.stringify({inputs: asJson(inputs), outputs: asJson(outputs)}) + '\n');
}
