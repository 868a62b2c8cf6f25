// What a fixture is made of, and the seeded numbers that fill it.
import * as tf from '@tensorflow/tfjs';

/**
 * @typedef {Record<string, tf.Tensor>} Tensors
 * @typedef {{topology: unknown, specs: tf.io.WeightsManifestEntry[], data: ArrayBuffer,
 *            inputs: Tensors, outputs: Tensors}} Fixture
 */

let state = 1;

/** Starts the numbers again, so that a change to one fixture leaves the others as they are. */
export function reseed() {
  state = 1;
}

/**
 * Multiples of 1/64, which are short as text. The odd numerators keep them off zero.
 * @param {number[]} shape
 */
export function noise(shape, low = -1, high = 1) {
  const values = Float32Array.from({length: tf.util.sizeFromShape(shape)}, () => {
    state = state * 48271 % 2147483647;
    return (2 * Math.floor(32 * (low + (high - low) * state / 2147483647)) + 1) / 64;
  });
  return tf.tensor(values, shape);
}
