// Requests to start from.
import {imageAxes, isFloat, pictureSize, sizeOf} from '../tensor.js';

/** @import {ModelEntry, Port} from '../wire.js' */
/** @typedef {{title: string, about: string, text: string}} Example */

/** @type {Example[]} */
export const EXAMPLES = [{
  title: 'A function and three derivatives',
  about: 'y = x · sigmoid(x). Grad is an ordinary node, so it can be applied again. ' +
    'Try Tanh or Sin in place of Sigmoid.',
  text: `{
  "nodes": [
    {"name": "x", "op": "LinSpace",
     "attrs": {"start": -5, "stop": 2.5, "num": 151}},
    {"name": "gate", "op": "Sigmoid", "inputs": ["x"]},
    {"name": "y", "op": "Mul", "inputs": ["x", "gate"]},

    {"name": "dy", "op": "Grad",
     "inputs": {"of": "y", "wrt": "x"}},
    {"name": "d2y", "op": "Grad",
     "inputs": {"of": "dy", "wrt": "x"}},
    {"name": "d3y", "op": "Grad",
     "inputs": {"of": "d2y", "wrt": "x"}}
  ],
  "outputs": ["x", "y", "dy", "d2y", "d3y"]
}`,
}, {
  title: 'The gradients of a small network',
  about: 'Two layers and a loss. The gradients block returns one tensor for each weight.',
  text: `{
  "inputs": {
    "x": [[0, 0], [0, 1], [1, 0], [1, 1]],
    "target": [[0], [1], [1], [0]],
    "w1": [[0.5, -1, 0.3], [0.8, 0.4, -0.6]],
    "b1": [0.1, 0, -0.1],
    "w2": [[1], [-0.5], [0.7]]
  },
  "nodes": [
    {"name": "product", "op": "MatMul", "inputs": ["x", "w1"]},
    {"name": "biased", "op": "Add", "inputs": ["product", "b1"]},
    {"name": "hidden", "op": "Tanh", "inputs": ["biased"]},
    {"name": "guess", "op": "MatMul", "inputs": ["hidden", "w2"]},
    {"name": "errors", "op": "SquaredDifference",
     "inputs": ["guess", "target"]},
    {"name": "loss", "op": "Mean", "inputs": ["errors"]}
  ],
  "outputs": ["loss"],
  "gradients": {"of": "loss", "wrt": ["w1", "b1", "w2"]}
}`,
}, {
  title: 'A Hessian',
  about: 'The Hessian is the Jacobian of the gradient. Here y is the product of four numbers.',
  text: `{
  "inputs": {"x": [2, -1, 3, 0.5]},
  "nodes": [
    {"name": "y", "op": "Prod", "inputs": ["x"]},
    {"name": "gradient", "op": "Grad",
     "inputs": {"of": "y", "wrt": "x"}},
    {"name": "hessian", "op": "Jacobian",
     "inputs": {"of": "gradient", "wrt": "x"}}
  ],
  "outputs": ["y", "gradient", "hessian"]
}`,
}, {
  title: 'A loop down Rosenbrock\'s valley',
  about: 'Descent with momentum on (1 - x)² + 100 (y - x²)², all in one request. ' +
    'It ends when f is small.',
  text: `{
  "inputs": {
    "p": [-1.2, 1], "v": [0, 0], "rate": 0.001, "momentum": 0.95
  },
  "nodes": [
    {"name": "xy", "op": "Unpack", "inputs": ["p"]},
    {"name": "x2", "op": "Square", "inputs": ["xy:0"]},
    {"name": "valley", "op": "SquaredDifference",
     "inputs": ["xy:1", "x2"]},
    {"name": "walls", "op": "Mul", "inputs": ["valley", 100]},
    {"name": "floor", "op": "SquaredDifference",
     "inputs": ["xy:0", 1]},
    {"name": "f", "op": "Add", "inputs": ["floor", "walls"]},

    {"name": "g", "op": "Grad", "inputs": {"of": "f", "wrt": "p"}},
    {"name": "push", "op": "Mul", "inputs": ["g", "rate"]},
    {"name": "kept", "op": "Mul", "inputs": ["v", "momentum"]},
    {"name": "v_next", "op": "Sub", "inputs": ["kept", "push"]},
    {"name": "p_next", "op": "Add", "inputs": ["p", "v_next"]},
    {"name": "done", "op": "Less", "inputs": ["f", 1e-6]}
  ],
  "iterate": {
    "steps": 2000, "until": "done",
    "carry": {"p": "p_next", "v": "v_next"},
    "trace": ["f", "p"]
  },
  "outputs": ["p", "f"]
}`,
}, {
  title: 'A curve fitted to measurements',
  about: 'Gradient descent fits a · exp(k t) to ten points, and traces its loss.',
  text: `{
  "inputs": {
    "t": [0, 0.25, 0.5, 0.75, 1, 1.5, 2, 2.5, 3, 4],
    "seen": [2.9, 2.5, 1.8, 1.6, 1.1, 0.85, 0.4, 0.37, 0.12, 0.1],
    "a": 1, "k": -0.2
  },
  "nodes": [
    {"name": "kt", "op": "Mul", "inputs": ["k", "t"]},
    {"name": "decay", "op": "Exp", "inputs": ["kt"]},
    {"name": "fit", "op": "Mul", "inputs": ["a", "decay"]},
    {"name": "errors", "op": "SquaredDifference",
     "inputs": ["fit", "seen"]},
    {"name": "loss", "op": "Mean", "inputs": ["errors"]},

    {"name": "g", "op": "Grad",
     "inputs": {"of": "loss", "wrt": ["a", "k"]}},
    {"name": "a_step", "op": "Mul", "inputs": ["g:0", 0.2]},
    {"name": "k_step", "op": "Mul", "inputs": ["g:1", 0.2]},
    {"name": "a_next", "op": "Sub", "inputs": ["a", "a_step"]},
    {"name": "k_next", "op": "Sub", "inputs": ["k", "k_step"]}
  ],
  "iterate": {
    "steps": 80,
    "carry": {"a": "a_next", "k": "k_next"},
    "trace": ["loss"]
  },
  "outputs": ["a", "k", "fit", "seen"]
}`,
}, {
  title: 'A field and its slopes, as images',
  about: 'f = sin(x y) · exp(-(x² + y²) / 8) on a grid, with its slope along each axis.',
  text: `{
  "nodes": [
    {"name": "axis", "op": "LinSpace",
     "attrs": {"start": -4, "stop": 4, "num": 200}},
    {"name": "x", "op": "BroadcastTo", "inputs": ["axis"],
     "attrs": {"shape": [200, 200]}},
    {"name": "rows", "op": "Reshape", "inputs": ["axis"],
     "attrs": {"shape": [200, 1]}},
    {"name": "y", "op": "Tile", "inputs": ["rows"],
     "attrs": {"reps": [1, 200]}},

    {"name": "xy", "op": "Mul", "inputs": ["x", "y"]},
    {"name": "wave", "op": "Sin", "inputs": ["xy"]},
    {"name": "x2", "op": "Square", "inputs": ["x"]},
    {"name": "y2", "op": "Square", "inputs": ["y"]},
    {"name": "r2", "op": "Add", "inputs": ["x2", "y2"]},
    {"name": "scaled", "op": "Div", "inputs": ["r2", -8]},
    {"name": "fade", "op": "Exp", "inputs": ["scaled"]},
    {"name": "f", "op": "Mul", "inputs": ["wave", "fade"]}
  ],
  "gradients": {"of": "f", "wrt": ["x", "y"]},
  "encoding": "b64"
}`,
}, {
  title: 'A pendulum moved by its energy',
  about: 'The gradient of the energy gives the force. Released near the top, ' +
    'the pendulum lingers there on each swing.',
  text: `{
  "inputs": {"angle": 3, "speed": 0, "dt": 0.05},
  "nodes": [
    {"name": "depth", "op": "Cos", "inputs": ["angle"]},
    {"name": "energy", "op": "Neg", "inputs": ["depth"]},
    {"name": "slope", "op": "Grad",
     "inputs": {"of": "energy", "wrt": "angle"}},

    {"name": "kick", "op": "Mul", "inputs": ["slope", "dt"]},
    {"name": "faster", "op": "Sub", "inputs": ["speed", "kick"]},
    {"name": "drift", "op": "Mul", "inputs": ["faster", "dt"]},
    {"name": "moved", "op": "Add", "inputs": ["angle", "drift"]}
  ],
  "iterate": {
    "steps": 700,
    "carry": {"angle": "moved", "speed": "faster"},
    "trace": ["angle", "speed"]
  },
  "outputs": ["angle", "speed"]
}`,
}];

/** A grey PNG of 2 by 2 pixels, which the server stretches to the model's size. */
const TINY_PICTURE = 'iVBORw0KGgoAAAANSUhEUgAAAAIAAAACCAAAAABX3VL4AAAADklEQVR4' +
  'nGNgaGBo+A8ABAUCAFfUMz8AAAAASUVORK5CYII=';
const MOST_ONES = 100000;

/** @param {Port} input */
function placeholder({dtype, shape}) {
  const sizes = shape ?? [], axes = imageAxes(sizes);
  if (axes && isFloat(dtype) && sizes[0] <= 1) {
    const free = axes.plane.some(axis => sizes[axis] < 0);
    return {size: free ? pictureSize(sizes, axes) : undefined, image: TINY_PICTURE};
  }
  const fixed = sizes.map(size => size < 0 ? 1 : size);
  const length = sizeOf(fixed) * (dtype === 'complex64' ? 2 : 1);
  return {dtype, shape: fixed, data: Array(length <= MOST_ONES ? length : 0).fill(1)};
}

/**
 * @param {Partial<ModelEntry>} [model] Without it, the inputs are left for the user to write.
 * @returns {Example[]}
 */
export function examplesFor({inputs = [], outputs = []} = {}) {
  const json = (/** @type {unknown} */ value) => JSON.stringify(value, null, 1)
    .replace(/([[{])\n */g, '$1').replace(/\n *([\]}])/g, '$1').replace(/\n */g, ' ');
  const given = inputs.map(input => `\n    ${json(input.name)}: ${json(placeholder(input))}`);
  const start = `{\n  "inputs": {${given.join(',')}\n  }`;
  const about = 'The inputs are made up: put in your own. Any node of the model can be named.';
  const [of, wrt] = [outputs, inputs].map(list => list.find(p => isFloat(p.dtype))?.name);
  return [
    {title: 'The model\'s outputs', about, text: `${start}\n}`},
    ...of && wrt ? [{
      title: 'The gradient of its top output', about,
      // The sum of a softmax is constant, so its gradient would be rounding errors.
      text: `${start},
  "nodes": [
    ${json({name: 'top_output', op: 'Max', inputs: [of]})}
  ],
  "gradients": ${json({of: 'top_output', wrt: [wrt]})}
}`,
    }] : [],
  ];
}
