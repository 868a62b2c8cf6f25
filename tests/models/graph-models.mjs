// Graph models that between them use every supported GraphDef op.
import * as tf from '@tensorflow/tfjs';

import {noise} from './fixture.mjs';
import {GraphBuilder} from './graph-builder.mjs';

/** @typedef {import('./graph-builder.mjs').Operand} Operand */
/** @typedef {Record<string, import('./graph-builder.mjs').Attr>} Attrs */

/** @param {tf.TensorLike} values */
const floats = (values) => tf.tensor(values, undefined, 'float32');
/** @param {tf.TensorLike} values */
const ints = (values) => tf.tensor(values, undefined, 'int32');
/** @param {string} text */
const words = (text) => text.trim().split(/\s+/);

function start() {
  const g = new GraphBuilder();
  /** @type {(kind: string, operands: Operand[], attrs?: Attrs, outputs?: number) => void} */
  const test = (kind, operands, attrs = {}, outputs = 1) => {
    const name = g.op(kind, operands, attrs);
    for (let i = 0; i < outputs; i++) {
      g.check(i ? `${name}:${i}` : name);
    }
  };
  /** @type {(kind: string, twin: string, operands: Operand[], attrs?: Attrs) => void} */
  const testAs = (kind, twin, operands, attrs = {}) =>
    g.check(g.op(kind, operands, attrs), g.op(twin, operands, attrs));
  return {g, op: g.op.bind(g), test, testAs};
}

function elementwise() {
  const {g, op, test, testAs} = start();
  const x = g.input(noise([2, 3])), y = g.input(noise([2, 3]));
  const positive = g.input(noise([2, 3], 1, 4)), holes = g.input(floats([0, 2, 0]));
  const whole = g.input(ints([7, -7, 6]));
  /** @type {(kinds: string, ...operands: Operand[]) => void} */
  const each = (kinds, ...operands) => test('Pack', words(kinds).map((k) => op(k, operands)));
  each('Abs Acos Asin Asinh Atan Atanh Ceil Cos Cosh Elu Erf Exp Expm1 Floor Log1p Neg', x);
  each(`OnesLike Reciprocal Relu Round Selu Sigmoid Sign Sin Sinh Softplus Square Tan Tanh
        ZerosLike Identity Snapshot StopGradient PlaceholderWithDefault Softmax LogSoftmax`, x);
  each('Acosh Log Relu6 Rsqrt Sqrt', positive);
  each('IsFinite IsInf IsNan', op('RealDiv', [op('Sub', [holes, floats([0, 0, 1])]), holes]));
  each(`Add AddV2 AddN Atan2 Div FloorMod Maximum Minimum Mod Mul Pow Prelu RealDiv
        SquaredDifference Sub`, positive, y);
  each('Equal NotEqual Greater GreaterEqual Less LessEqual', holes, floats([0, 1, 1]));
  const flags = op('Less', [x, y]);
  each('LogicalAnd LogicalOr', flags, op('LogicalNot', [op('Less', [x, floats(0)])]));
  each('Div FloorDiv', whole, [2, 2, 3]);
  g.check(op('BitwiseAnd', [whole, [2, 3, 3]]), ints([2, 1, 2]));
  test('DivNoNan', [x, holes]);
  g.check(op('MulNoNan', [floats([Infinity, 3, NaN]), holes]), floats([0, 6, 0]));
  g.check(op('Softsign', [holes]), floats([0, 2 / 3, 0]));
  testAs('Rint', 'Round', [positive]);
  testAs('Inv', 'Reciprocal', [x]);
  test('LeakyRelu', [x], {alpha: 0.25});
  test('ClipByValue', [x, floats(-0.25), floats(0.5)]);
  test('Cast', [positive], {DstT: 'DT_INT32'});
  test('SelectV2', [flags, x, floats(3)]);
  g.check(op('Select', [tf.tensor([true, false]), x, y]),
      op('SelectV2', [tf.tensor([[true], [false]]), x, y]));
  test('IdentityN', [x, y], {}, 2);
  const passed = words('PreventGradient CheckNumerics EnsureShape Print FakeQuantWithMinMaxVars')
      .reduce((name, kind) => op(kind, [name]), x);
  g.check(passed, g.inputs[x]);

  const spectrum = op('FFT', [op('Complex', [x, y])]), signal = g.input(noise([2, 4]));
  each('Real Imag ComplexAbs', spectrum);
  test('Imag', [op('IFFT', [op('Complex', [x, y])])]);
  test('Imag', [op('RFFT', [signal, [4]])]);
  g.check(op('IRFFT', [op('RFFT', [signal, [4]]), [4]]), g.inputs[signal]);
  return g.record();
}

function shapes() {
  const {g, op, test} = start();
  const x = g.input(noise([2, 3])), y = g.input(noise([2, 3])), cube = g.input(noise([2, 1, 4]));
  const image = g.input(noise([1, 2, 2, 4])), ids = g.input(ints([2, 0]));
  const margins = [[1, 0], [0, 2]];
  g.check(`${op('ShapeN', [x, cube])}:1`, op('Shape', [cube]));
  test('Pack', [op('Size', [cube]), op('Rank', [cube])]);
  test('BroadcastArgs', [op('Shape', [cube]), [3, 1]]);
  test('Fill', [op('Shape', [x]), floats(1.5)], {T: 'DT_FLOAT'});
  test('Range', [1, op('Size', [cube]), 3], {Tidx: 'DT_INT32'});
  test('LinSpace', [floats(1), floats(2), op('Size', [x])]);
  test('OneHot', [ids, 3, floats(5), floats(-1)], {T: 'DT_FLOAT'});
  g.check(op('OneHot', [ids, 3, 1, 0], {axis: 0}), ints([[0, 1], [0, 0], [1, 0]]));
  g.check(op('Floor', [op('RandomUniform', [[2, 2]])]), tf.zeros([2, 2]));
  g.check(op('IsFinite', [op('RandomStandardNormal', [[3]])]), tf.ones([3], 'bool'));
  g.check(op('Multinomial', [floats([[-90, 90, -90]]), 2]), ints([[1, 1]]));
  test('Reshape', [x, [3, -1]]);
  test('Squeeze', [cube], {squeeze_dims: [-2]});
  test('ExpandDims', [x, -1]);
  test('Transpose', [cube, [2, 0, 1]]);
  test('BroadcastTo', [cube, [2, 2, 4]]);
  test('Tile', [x, [1, 2]]);
  test('Slice', [x, [0, 1], [-1, 2]]);
  test('ReverseV2', [x, [1]]);
  test('StridedSlice', [cube, [1, 0, 3], [2, 0, 0], [1, 1, -2]],
      {begin_mask: 2, end_mask: 6});
  test('StridedSlice', [op('Shape', [cube]), [-1], [0], [1]], {shrink_axis_mask: 1});
  g.check(op('StridedSlice', [x, [0, 0], [0, 0], [1, 1]], {ellipsis_mask: 1, new_axis_mask: 2}),
      op('ExpandDims', [x, -1]));
  test('ConcatV2', [x, y, -1], {N: 2});
  test('Concat', [0, x, y], {N: 2});
  test('Pack', [x, y], {axis: 1});
  test('Unpack', [x], {axis: 1, num: 3}, 3);
  test('Split', [2, cube], {num_split: 2}, 2);
  test('SplitV', [cube, [1, -1], 2], {num_split: 2}, 2);
  test('Pad', [x, margins]);
  test('PadV2', [x, margins, floats(7)]);
  test('MirrorPad', [x, margins], {mode: 'REFLECT'});
  test('SpaceToBatchND', [image, [2, 1], [[1, 1], [0, 0]]]);
  test('BatchToSpaceND', [cube, [2], [[1, 0]]]);
  test('DepthToSpace', [image], {block_size: 2, data_format: 'NHWC'});
  g.check(op('SpaceToDepth', [op('DepthToSpace', [image], {block_size: 2})], {block_size: 2}),
      g.inputs[image]);
  g.check(op('Diag', [ids]), ints([[2, 0], [0, 0]]));
  test('Gather', [x, [1, 1, 0]]);
  test('GatherV2', [x, ids, 1]);
  test('GatherV2', [x, [[2], [0]], 1], {batch_dims: 1});
  test('GatherNd', [x, [[1, 2], [0, 0]]]);
  test('ScatterNd', [[[2], [0]], x, [3, 3]]);
  // TensorFlow.js overwrites this op's input, so it has one of its own.
  test('TensorScatterUpdate', [g.input(noise([2, 3])), [[1, 2]], floats([9])]);
  test('SparseToDense', [ids, [4], floats([5, 6]), floats(-1)]);
  return g.record();
}

function reductions() {
  const {g, op, test} = start();
  const x = g.input(noise([2, 3])), ids = g.input(ints([2, 0, 2, 1]));
  const flags = op('Less', [x, floats(0)]), sorted = g.input(floats([[1, 2, 2, 3]]));
  test('Pack', words('Sum Mean Prod Max Min').map((k) => op(k, [x, [1]], {keep_dims: true})));
  test('Pack', words('All Any').map((kind) => op(kind, [flags, 0])));
  test('Pack', words('ArgMax ArgMin').map((kind) => op(kind, [x, 1])));
  test('Cumsum', [x, 1], {exclusive: true, reverse: true});
  test('Cumprod', [x, 0]);
  test('TopKV2', [x, 2], {sorted: true}, 2);
  test('Unique', [ids], {}, 2);
  g.check(op('UniqueV2', [ids, [0]]), ints([2, 0, 1]));
  g.check(op('LowerBound', [sorted, floats([[2, 4]])]), ints([[1, 4]]));
  g.check(op('UpperBound', [sorted, floats([[2, 0]])]), ints([[3, 0]]));
  test('Where', [flags]);
  g.check(op('UnsortedSegmentSum', [x, [2, 0], 3]),
      tf.unsortedSegmentSum(g.inputs[x], tf.tensor1d([2, 0], 'int32'), 3));
  test('Bincount', [ids, 3, floats([1, 2, 3, 4])]);
  test('Bincount', [ids, 3, floats([])]);
  test('DenseBincount', [op('Reshape', [ids, [1, 4]]), 4, floats([])], {binary_output: true});
  test('SparseSegmentSum', [x, [0, 1, 1], [0, 0, 1]]);
  test('SparseSegmentMean', [x, [0, 1, 1], [0, 0, 1]]);
  test('SparseReshape', [g.input(ints([[0, 1], [1, 2]])), [2, 3], [3, -1]], {}, 2);
  test('SparseFillEmptyRows', [[[0, 1], [2, 0]], g.input(noise([2])), [3, 2], floats(9)], {}, 4);
  const ranges = op('RaggedRange', [g.input(ints([0, 2])), [2, 5], [1, 2]]);
  g.check(ranges, ints([0, 2, 4]));
  g.check(`${ranges}:1`, ints([0, 1, 2, 4]));

  const boxes = g.input(floats([[0, 0, 1, 1], [0, 0.1, 1, 1.1], [0, 2, 1, 3], [0, 4, 1, 5]]));
  const contest = [boxes, floats([0.5, 0.9, 0.7, 0.1]), 4, floats(0.5)];
  g.check(op('NonMaxSuppressionV2', contest), ints([1, 2, 3]));
  test('NonMaxSuppressionV3', [...contest, floats(0.2)]);
  test('NonMaxSuppressionV4', [...contest, floats(0.2)], {pad_to_max_output_size: true}, 2);
  test('NonMaxSuppressionV5', [...contest, floats(0.2), floats(0)], {}, 2);
  return g.record();
}

function products() {
  const {g, op, test, testAs} = start();
  const x = g.input(noise([2, 3])), batch = g.input(noise([2, 2, 3]));
  const image = g.input(noise([1, 4, 3, 2])), volume = g.input(noise([1, 2, 3, 2, 2]));
  const filter = g.constant(noise([2, 2, 2, 2])), filter3 = g.constant(noise([2, 2, 1, 2, 2]));
  const bias = g.constant(noise([2]));
  const plain = {strides: [1, 1, 1, 1], padding: 'SAME', data_format: 'NHWC'};
  const strided = {...plain, strides: [1, 2, 1, 1]};
  const undilated = {...strided, dilations: [1, 1, 1, 1]};
  const deep = {strides: [1, 1, 1, 1, 1], padding: 'VALID', data_format: 'NDHWC'};
  test('MatMul', [x, noise([2, 2])], {transpose_a: true});
  test('BatchMatMul', [batch, batch], {adj_x: true});
  test('BatchMatMulV2', [batch, x], {adj_y: true});
  testAs('BatchMatMulV3', 'BatchMatMulV2', [batch, noise([3, 1])]);
  test('Einsum', [batch, x], {equation: 'bij,kj->bki', N: 2});
  test('_FusedMatMul', [x, x, bias],
      {transpose_b: true, fused_ops: ['BiasAdd', 'LeakyRelu'], num_args: 1, leakyrelu_alpha: 0.5});
  test('Conv2D', [image, filter], {...plain, dilations: [1, 2, 1, 1]});
  test('Conv2D', [image, filter],
      {...undilated, padding: 'EXPLICIT', explicit_paddings: [0, 0, 2, 0, 0, 1, 0, 0]});
  test('Conv3D', [volume, filter3], {...deep, dilations: [1, 1, 1, 1, 1]});
  test('_FusedConv2D', [image, filter, bias, noise([2])],
      {...undilated, fused_ops: ['BiasAdd', 'Prelu'], num_args: 2});
  test('DepthwiseConv2dNative', [image, filter], undilated);
  test('DepthwiseConv2d', [image, filter], undilated);
  test('FusedDepthwiseConv2dNative', [image, filter, noise([4])],
      {...undilated, fused_ops: ['BiasAdd', 'Relu6'], num_args: 1});
  test('Conv2DBackpropInput', [[1, 7, 3, 2], filter, image], strided);
  g.check(op('Conv3DBackpropInputV2', [[1, 3, 4, 2, 2], filter3, volume], deep),
      tf.conv3dTranspose(/** @type {tf.Tensor5D} */ (g.inputs[volume]),
          /** @type {tf.Tensor5D} */ (g.weights[filter3]), [1, 3, 4, 2, 2], 1, 'valid'));
  const single = /** @type {tf.Tensor4D} */ (noise([2, 2, 2, 1]));
  g.check(op('DepthwiseConv2dNativeBackpropInput', [[1, 4, 3, 2], single, image], plain),
      tf.grad((z) => tf.depthwiseConv2d(/** @type {tf.Tensor4D} */ (z), single, 1, 'same'))(
          tf.zeros([1, 4, 3, 2]), g.inputs[image]));
  return g.record();
}

function images() {
  const {g, op, test, testAs} = start();
  const image = g.input(noise([1, 4, 3, 2])), volume = g.input(noise([1, 2, 3, 2, 2]));
  const pool = {ksize: [1, 3, 2, 1], strides: [1, 2, 1, 1], padding: 'SAME'};
  const deep = {ksize: [1, 2, 2, 1, 1], strides: [1, 1, 1, 1, 1], padding: 'VALID'};
  const statistics = [noise([2]), noise([2]), noise([2]), noise([2], 0.5, 2)];
  test('MaxPool', [image], pool);
  test('AvgPool', [image], pool);
  test('MaxPool3D', [volume], deep);
  test('AvgPool3D', [volume], deep);
  test('MaxPoolWithArgmax', [image], {...pool, include_batch_in_index: false}, 2);
  test('Dilation2D', [image, noise([2, 2, 2])],
      {strides: [1, 1, 1, 1], rates: [1, 2, 1, 1], padding: 'SAME'});
  for (const kind of words('FusedBatchNorm FusedBatchNormV2 FusedBatchNormV3')) {
    testAs(kind, 'FusedBatchNorm', [image, ...statistics], {epsilon: 0.25, is_training: false});
  }
  test('LRN', [image], {depth_radius: 1, bias: 1.5, alpha: 0.5, beta: 0.75});
  test('ResizeBilinear', [image, [3, 4]], {half_pixel_centers: true});
  test('ResizeNearestNeighbor', [image, [3, 4]], {align_corners: true});
  test('CropAndResize', [image, floats([[0.1, 0.2, 0.9, 1.3]]), [0], [2, 3]],
      {method: 'bilinear', extrapolation_value: 0.5});
  test('ImageProjectiveTransformV3',
      [image, floats([[1, 0.25, 0.5, 0, 1, -0.25, 0, 0]]), [4, 3], floats(0)],
      {interpolation: 'BILINEAR', fill_mode: 'CONSTANT'});

  // TensorFlow.js ignores NCHW in most ops, so the same op on NHWC stands in for it.
  const planes = op('Transpose', [image, [0, 3, 1, 2]]);
  /** @type {(kind: string, operands: Operand[], last: Attrs, first: Attrs) => void} */
  const channelsFirst = (kind, operands, last, first) => g.check(
      op(kind, [planes, ...operands], {...last, ...first, data_format: 'NCHW'}),
      op('Transpose',
          [op(kind, [image, ...operands], {...last, data_format: 'NHWC'}), [0, 3, 1, 2]]));
  const window = {ksize: [1, 1, 3, 2], strides: [1, 1, 2, 1]};
  const conv = {strides: pool.strides, dilations: [1, 1, 1, 1], padding: 'SAME'};
  channelsFirst('BiasAdd', [noise([2])], {}, {});
  channelsFirst('MaxPool', [], pool, window);
  channelsFirst('AvgPool', [], pool, window);
  channelsFirst('FusedBatchNormV3', statistics, {epsilon: 0.25}, {});
  channelsFirst('DepthwiseConv2dNative', [noise([2, 2, 2, 1])], conv, {strides: window.strides});
  channelsFirst('_FusedConv2D', [noise([2, 2, 2, 3]), noise([3])],
      {...conv, fused_ops: ['BiasAdd'], num_args: 1}, {strides: window.strides});
  channelsFirst('Conv2D', [noise([2, 2, 2, 3])],
      {...conv, padding: 'EXPLICIT', explicit_paddings: [0, 0, 2, 0, 0, 1, 0, 0]},
      {strides: window.strides, explicit_paddings: [0, 0, 0, 0, 2, 0, 0, 1]});
  return g.record();
}

/** @type {Record<string, () => Promise<import('./fixture.mjs').Fixture>>} */
export const GRAPH_MODELS = {
  'graph-elementwise': elementwise,
  'graph-shapes': shapes,
  'graph-reductions': reductions,
  'graph-products': products,
  'graph-images': images,
};
