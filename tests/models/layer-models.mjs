// Layers models. Each has many layers side by side, since every shader costs a test some time.
import * as tf from '@tensorflow/tfjs';

import {noise} from './fixture.mjs';

/** @typedef {tf.SymbolicTensor} Flow */
/** @typedef {import('./fixture.mjs').Fixture} Fixture */

const L = tf.layers;

/**
 * @param {string} name
 * @param {number[]} shape
 */
const input = (name, ...shape) => tf.input({name, shape});

/**
 * Applies the layers in turn, and returns the outputs of the last.
 * @param {Flow | Flow[]} x
 * @param {tf.layers.Layer[]} layers
 */
function through(x, ...layers) {
  return [layers.reduce((y, layer) => /** @type {Flow | Flow[]} */ (layer.apply(y)), x)].flat();
}

/**
 * The name that gradserve gives an output.
 * @param {Flow} flow
 */
function nameOf(flow) {
  const calls = flow.sourceLayer.inboundNodes.filter((node) => node.inboundLayers.length > 0);
  const call = calls.findIndex((node) => node.outputTensors.includes(flow));
  const output = calls[call].outputTensors.indexOf(flow);
  return flow.sourceLayer.name + (call ? `@${call}` : '') + (output ? `:${output}` : '');
}

/**
 * Gives the model seeded weights, and runs it on a batch of two.
 * @param {tf.LayersModel} model
 * @param {import('./fixture.mjs').Tensors} given inputs that noise would not do for
 * @returns {Promise<Fixture>}
 */
async function record(model, given = {}) {
  for (const weight of model.weights) {
    weight.write(noise(weight.shape.map(Number), weight.name.includes('variance') ? 0.25 : -1));
  }
  const inputs = Object.fromEntries(model.inputs.map(({sourceLayer: {name}, shape}) =>
    [name, given[name] ?? noise([2, ...shape.slice(1).map(Number)])]));
  // One output at a time: within a run, TensorFlow.js lets a mask leak into unrelated layers.
  const outputs = Object.fromEntries(model.outputs.map((flow) =>
    [nameOf(flow), /** @type {tf.Tensor} */ (
      tf.model({inputs: model.inputs, outputs: flow}).predict(Object.values(inputs)))]));
  const {data, specs} = await tf.io.encodeWeights(
      model.weights.map((weight) => ({name: weight.originalName, tensor: weight.read()})));
  return {topology: model.toJSON(null, false), specs, data, inputs, outputs};
}

/**
 * @param {Flow[]} inputs
 * @param {Flow[][]} outputs
 * @param {import('./fixture.mjs').Tensors} [given]
 */
const functional = (inputs, outputs, given) =>
  record(tf.model({inputs, outputs: outputs.flat()}), given);

function sequential() {
  return record(tf.sequential({layers: [
    L.conv2d({inputShape: [6, 5, 2], filters: 3, kernelSize: 2, activation: 'relu'}),
    L.batchNormalization(), L.maxPooling2d({poolSize: 2}), L.flatten(), L.dropout({rate: 0.5}),
    L.gaussianNoise({stddev: 1}), L.gaussianDropout({rate: 0.5}), L.alphaDropout({rate: 0.5}),
    L.dense({units: 4, useBias: false}), L.dense({units: 3, activation: 'softmax'}),
  ]}));
}

function convolutions() {
  const line = input('line', 7, 2), image = input('image', 5, 4, 2);
  const volume = input('volume', 3, 4, 3, 2), planes = input('planes', 2, 5, 4);
  const two = {filters: 2, kernelSize: 2};
  return functional([line, image, volume, planes], [
    through(line, L.conv1d({...two, strides: 2, padding: 'same'})),
    through(line, L.conv1d({...two, dilationRate: 2, activation: 'tanh'})),
    through(image, L.conv2d({filters: 3, kernelSize: [3, 2], strides: [2, 1], padding: 'same'})),
    through(image, L.conv2d({...two, dilationRate: [2, 1], useBias: false})),
    through(planes, L.conv2d({...two, dataFormat: 'channelsFirst'})),
    through(volume, L.conv3d({...two, strides: [1, 2, 1]})),
    through(image, L.conv2dTranspose({filters: 1, kernelSize: 3, strides: 2, padding: 'same'})),
    through(image, L.conv2dTranspose({filters: 1, kernelSize: [3, 2], strides: [1, 2]})),
    through(volume, L.conv3dTranspose({filters: 1, kernelSize: 2, strides: [1, 2, 1]})),
    through(image, L.depthwiseConv2d({kernelSize: 2, depthMultiplier: 2, strides: 2})),
    through(image, L.depthwiseConv2d({kernelSize: 2, dilationRate: 2, padding: 'same'})),
    through(image, L.separableConv2d({...two, depthMultiplier: 2, padding: 'same'})),
  ]);
}

function spatial() {
  const line = input('line', 7, 2), image = input('image', 5, 4, 2);
  const volume = input('volume', 3, 4, 3, 2);
  const first = /** @type {const} */ ({dataFormat: 'channelsFirst'});
  const same = /** @type {const} */ ({poolSize: 3, strides: 2, padding: 'same'});
  return functional([line, image, volume], [
    through(line, L.maxPooling1d({poolSize: 2})),
    through(line, L.averagePooling1d(same)),
    through(image, L.maxPooling2d({...same, ...first})),
    through(image, L.averagePooling2d(same)),
    through(volume, L.maxPooling3d({poolSize: [1, 2, 3]})),
    through(volume, L.averagePooling3d({poolSize: 2, strides: 1})),
    through(line, L.spatialDropout1d({rate: 0.5}), L.globalMaxPooling1d()),
    through(line, L.globalAveragePooling1d()),
    through(image, L.globalMaxPooling2d(first)),
    through(image, L.globalAveragePooling2d({})),
    through(image, L.zeroPadding2d({padding: [[0, 1], [2, 0]]}),
        L.cropping2D({cropping: [[2, 0], [1, 2]]})),
    through(image, L.upSampling2d({size: [1, 2], ...first})),
    through(image, L.upSampling2d({size: [2, 2], interpolation: 'bilinear'})),
    through(image, L.flatten(first)),
    through(image, L.centerCrop({height: 3, width: 2})),
    // CenterCrop overwrites the shape of its input, so here that is not the model's.
    through(volume, L.reshape({targetShape: [6, 6, 2]}), L.centerCrop({height: 2, width: 5})),
  ]);
}

function core() {
  const a = input('a', 3, 4), b = input('b', 3, 4), row = input('row', 4), ids = input('ids', 3);
  const one = input('one', 1);
  // CategoryEncoding overwrites the shape of its input, which must not be the model's.
  const copy = () => L.reshape({targetShape: [-1]});
  const merged = [L.add(), L.multiply(), L.average(), L.maximum(), L.minimum()];
  return functional([a, b, row, ids, one], [
    through(merged.flatMap((layer) => through([a, b, row], layer)), L.concatenate({axis: 1})),
    through([a, b], L.dot({axes: [1, 1]})),
    through([a, row], L.dot({axes: [2, 1], normalize: true})),
    through([row, row], L.dot({axes: -1})),
    through(a, L.dense({units: 2}), L.permute({dims: [2, 1]}), L.reshape({targetShape: [-1, 2]})),
    through(row, L.repeatVector({n: 2}), L.rescaling({scale: 0.5, offset: -1})),
    through(a, L.batchNormalization({scale: false, epsilon: 0.25})),
    through(a, L.batchNormalization({center: false})),
    through(a, L.layerNormalization()),
    through(a, L.layerNormalization({axis: [1, 2], center: false})),
    through(ids, L.embedding({inputDim: 4, outputDim: 2})),
    through(ids, copy(), L.categoryEncoding({numTokens: 4, outputMode: 'count'})),
    through(ids, copy(), L.categoryEncoding({numTokens: 4, outputMode: 'multiHot'})),
    through(one, copy(), L.categoryEncoding({numTokens: 4, outputMode: 'oneHot'})),
  ], {ids: tf.tensor([[1, 3, 1], [0, 2, 3]]), one: tf.tensor([[2], [0]])});
}

function activations() {
  const x = input('x', 2, 4);
  const names = /** @type {const} */ ([
    'linear', 'elu', 'selu', 'relu', 'relu6', 'sigmoid', 'hardSigmoid', 'softplus', 'softsign',
    'tanh', 'softmax', 'logSoftmax', 'gelu', 'gelu_new', 'mish', 'swish',
  ]);
  const layers = [
    ...names.map((name) => L.activation({activation: /** @type {'linear'} */ (name)})),
    L.reLU(), L.reLU({maxValue: 2}), L.leakyReLU(), L.leakyReLU({alpha: 0.1}), L.elu(),
    L.prelu({}), L.prelu({sharedAxes: [1]}), L.thresholdedReLU({theta: 1.5}),
    L.softmax({axis: -1}),
  ];
  return functional([x], [through(layers.flatMap((layer) => through(x, layer)), L.concatenate())],
      {x: noise([2, 2, 4], -7, 7)});
}

function recurrent() {
  const x = input('x', 3, 2), h = input('h', 2), c = input('c', 2);
  const frames = input('frames', 2, 3, 3, 1);
  const all = {units: 2, returnSequences: true};
  const cells = [L.lstmCell({units: 3}), L.gruCell({units: 2}), L.simpleRNNCell({units: 2})];
  return functional([x, h, c, frames], [
    through(x, L.simpleRNN({...all, goBackwards: true})),
    through(x, L.gru({units: 2, recurrentActivation: 'sigmoid', useBias: false})),
    through([x, h, c], L.lstm({...all, returnState: true})),
    through(x, L.rnn({cell: L.gruCell({units: 2})})),
    through(x, L.rnn({cell: cells, returnState: true})),
    through(frames, L.convLstm2d({filters: 2, kernelSize: 2, returnSequences: true})),
  ]);
}

function bidirectional() {
  const x = input('x', 2, 2);
  /** @param {tf.layers.Layer} layer @param {'concat' | 'sum' | 'mul' | 'ave' | null} mode */
  const both = (layer, mode) => through(x, L.bidirectional(
      {layer: /** @type {tf.RNN} */ (layer), mergeMode: /** @type {'sum'} */ (mode)}));
  return functional([x], [
    both(L.lstm({units: 2, returnSequences: true, returnState: true}), 'concat'),
    both(L.simpleRNN({units: 2}), 'sum'),
    both(L.simpleRNN({units: 2}), 'mul'),
    both(L.simpleRNN({units: 2, goBackwards: true}), 'ave'),
    both(L.simpleRNN({units: 2, returnSequences: true}), null),
  ]);
}

function masks() {
  const ids = input('ids', 3), x = input('x', 3, 2);
  const embedded = through(ids, L.embedding({inputDim: 4, outputDim: 2, maskZero: true}));
  const simple = () => /** @type {tf.RNN} */ (L.simpleRNN({units: 2, returnSequences: true}));
  return functional([ids, x], [
    through(embedded, L.dropout({rate: 0.5}), L.lstm({units: 2, returnSequences: true}),
        L.dense({units: 2}), L.gru({units: 2})),
    through(embedded, L.bidirectional({layer: simple()})),
    through(x, L.masking({maskValue: 1}), simple()),
    through(embedded, L.globalAveragePooling1d()),
    through(embedded, L.timeDistributed({layer: L.dense({units: 2})}), simple()),
  ], {
    ids: tf.tensor([[2, 3, 0], [0, 1, 0]]),
    x: tf.tensor([[[1, 0.5], [1, 1], [-1, 0]], [[1, 1], [0, 0], [1, 1]]]),
  });
}

function nested() {
  const a = input('a', 3), b = input('b', 3), steps = input('steps', 2, 3);
  const p = input('p', 3), q = input('q', 3);
  const shared = L.dense({units: 3, activation: 'tanh', name: 'shared'});
  const tower = tf.sequential({name: 'tower', layers: [
    L.dense({units: 3, inputShape: [3], activation: 'relu', name: 'hidden'}), L.dense({units: 3}),
  ]});
  const pair = tf.model({name: 'pair', inputs: [p, q], outputs: [
    ...through([...through(p, tower), q], L.add()), ...through(q, L.dense({units: 2})),
  ]});
  const twice = tf.sequential({name: 'twice', layers: [L.dense({units: 3, inputShape: [3]})]});
  const each = tf.sequential({layers: [
    L.dense({units: 2, inputShape: [3]}), L.reshape({targetShape: [2, 1]}),
  ]});
  return functional([a, b, steps], [
    through(a, shared, L.dense({units: 3}), shared),
    through([a, b], pair),
    through(a, twice),
    through(b, twice),
    through(steps, L.timeDistributed({layer: L.dense({units: 2, activation: 'softmax'})})),
    through(steps, L.timeDistributed({layer: each})),
  ]);
}

/** @type {Record<string, () => Promise<Fixture>>} */
export const LAYER_MODELS = {
  sequential, convolutions, spatial, core, activations, recurrent, bidirectional, masks, nested,
};
