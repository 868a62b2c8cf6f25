#!/usr/bin/env node
// A gradient with fetch, for Node.js 18 or later.

const server = (process.env.GRADSERVE_URL || 'http://127.0.0.1:8080').replace(/\/$/, '');
const key = process.env.GRADSERVE_API_KEY;

/** @typedef {Record<string, {dtype: string, shape: number[], data: unknown[]}>} Tensors */

/**
 * @param {object} request
 * @returns {Promise<{outputs: Tensors, gradients: Tensors}>}
 */
async function run(request) {
  const response = await fetch(`${server}/v1/run`, {
    method: 'POST',
    headers: key ? {Authorization: `Bearer ${key}`} : {},
    // JSON.stringify would turn NaN and Infinity into null, and a typed array into an object.
    body: JSON.stringify(request, (_, value) =>
      typeof value === 'number' && !Number.isFinite(value) ? String(value) :
      ArrayBuffer.isView(value) ? Object.values(value) : value),
  });
  const text = await response.text();
  if (!response.ok) throw new Error(`HTTP ${response.status}: ${text.trim()}`);
  return JSON.parse(text);
}

try {
  const {outputs, gradients} = await run({
    inputs: {x: new Float32Array([0, 1, Infinity])},
    nodes: ['y = tanh(x)'],
    gradients: {of: 'y', wrt: ['x']},
  });
  console.log('tanh:', outputs.y.data.join(' '));
  console.log('slope:', gradients.x.data.join(' '));
} catch (error) {
  const {message, cause} = /** @type {Error} */ (error);
  console.error(cause ? `no reply from ${server}: ${cause}` : message);
  process.exitCode = 1;
}
