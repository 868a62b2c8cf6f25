// Requests to start from.
import {imageAxes, isFloat, sizeForPicture, sizeOf} from '../tensor.js';

/** @import {ModelEntry, Port} from '../wire.js' */
/** @typedef {{title: string, about: string, text: string}} Example */

/** @type {Example[]} */
export const EXAMPLES = [{
  title: 'A function and three derivatives',
  about: 'Each formula names a tensor. A gradient is an ordinary one, so it has gradients too. ' +
    'Try tanh or sin in place of sigmoid.',
  text: `{
  "nodes": [
    "x = linspace(-5, 2.5, 151)",
    "y = x * sigmoid(x)",

    "dy = grad(y, x)",
    "d2y = grad(dy, x)",
    "d3y = grad(d2y, x)"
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
    "hidden = tanh(x @ w1 + b1)",
    "guess = hidden @ w2",
    "loss = mean((guess - target)**2)"
  ],
  "outputs": ["loss"],
  "gradients": {"of": "loss", "wrt": ["w1", "b1", "w2"]}
}`,
}, {
  title: 'A Hessian',
  about: 'The Hessian is the Jacobian of the gradient. Here y is the product of four numbers. ' +
    'The last node is written as an object, as a program might write it.',
  text: `{
  "inputs": {"x": [2, -1, 3, 0.5]},
  "nodes": [
    "y = prod(x)",
    "gradient = grad(y, x)",
    {"name": "hessian", "op": "Jacobian",
     "inputs": {"of": "gradient", "wrt": "x"}}
  ],
  "outputs": ["y", "gradient", "hessian"]
}`,
}, {
  title: 'A loop down Rosenbrock\'s valley',
  about: 'Descent with momentum, all in one request. It ends when f is small.',
  text: `{
  "inputs": {
    "p": [-1.2, 1], "v": [0, 0], "rate": 0.001, "momentum": 0.95
  },
  "nodes": [
    "f = (1 - p[0])**2 + 100 * (p[1] - p[0]**2)**2",
    "v_next = momentum * v - rate * grad(f, p)",
    "p_next = p + v_next",
    "done = f < 1e-6"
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
  about: 'Gradient descent fits a decay to ten points, and traces its loss.',
  text: `{
  "inputs": {
    "t": [0, 0.25, 0.5, 0.75, 1, 1.5, 2, 2.5, 3, 4],
    "seen": [2.9, 2.5, 1.8, 1.6, 1.1, 0.85, 0.4, 0.37, 0.12, 0.1],
    "a": 1, "k": -0.2
  },
  "nodes": [
    "fit = a * exp(k * t)",
    "loss = mean((fit - seen)**2)",

    "da, dk = grad(loss, [a, k])",
    "a_next = a - 0.2 * da",
    "k_next = k - 0.2 * dk"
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
  about: 'A function of x and y on a grid, with its slope along each axis.',
  text: `{
  "nodes": [
    "axis = linspace(-4, 4, 200)",
    "x = broadcast_to(axis, [200, 200])",
    "y = broadcast_to(axis[:, None], [200, 200])",

    "f = sin(x * y) * exp(-(x**2 + y**2) / 8)"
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
    "energy = -cos(angle)",
    "faster = speed - dt * grad(energy, angle)",
    "moved = angle + dt * faster"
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

/** @param {string} name */
const inFormula = name =>
  /^[a-z_]\w*$/i.test(name) ? name : `\`${name.replaceAll('`', '``')}\``;

/** @param {Port} input */
function placeholder({dtype, shape}) {
  const sizes = shape ?? [];
  if (imageAxes(sizes) && isFloat(dtype) && sizes[0] <= 1) {
    return {size: sizeForPicture(sizes), image: TINY_PICTURE};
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
    ${json(`top_output = max(${inFormula(of)})`)}
  ],
  "gradients": ${json({of: 'top_output', wrt: [wrt]})}
}`,
    }] : [],
  ];
}
