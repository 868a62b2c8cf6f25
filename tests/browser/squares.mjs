// A classifier whose heat maps are known exactly, and a picture for it. The logit of "red" is the
// mean of what is bright in the red channel, so it depends on the red square's pixels and no
// others. The same goes for "blue". Nothing is symmetric, to catch a swap or a flip of the axes.
import {Buffer} from 'node:buffer';
import {dropFile} from './harness.mjs';

/** @import {Page} from 'playwright-core' */

/** The middles of the squares, and places in neither, as shares of the width and the height. */
export const RED = [0.25, 0.25], BLUE = [0.75, 0.625];
export const ELSEWHERE = [[0.75, 0.1], [0.25, 0.8], [0.5, 0.95], [0.97, 0.95]];

/** @param {{labels?: string[], shape?: number[]}} [options] */
export function squaresModel({labels = ['red', 'blue', 'green'], shape = [-1, 16, 24, 3]} = {}) {
  const perm = shape[1] === 3 ? [0, 2, 3, 1] : [0, 1, 2, 3];
  return {
    labels,
    inputs: {picture: {shape}, filter: [[[[20, 0, 0], [0, 0, 20], [0, 20, 0]]]]},
    nodes: [
      {name: 'ordered', op: 'Transpose', inputs: ['picture'], attrs: {perm}},
      {name: 'mixed', op: 'Conv2D', inputs: ['ordered', 'filter'], attrs: {pad: 'same'}},
      {name: 'bright', op: 'Relu', inputs: ['mixed']},
      {name: 'pooled', op: 'AvgPool', inputs: ['bright'],
        attrs: {filterSize: 4, strides: 4, pad: 'valid'}},
      {name: 'logits', op: 'Mean', inputs: ['pooled'], attrs: {axis: [1, 2]}},
      {name: 'scores', op: 'Softmax', inputs: ['logits']},
    ],
  };
}

/**
 * A large red square and a smaller blue one on black.
 * @param {Page} page
 * @param {string} type
 */
export async function squaresPicture(page, type = 'image/png') {
  const url = await page.evaluate(type => {
    const canvas = Object.assign(document.createElement('canvas'), {width: 240, height: 160});
    const context = /** @type {CanvasRenderingContext2D} */ (canvas.getContext('2d'));
    context.fillRect(0, 0, 240, 160);
    context.fillStyle = '#f00';
    context.fillRect(20, 0, 80, 80);
    context.fillStyle = '#00f';
    context.fillRect(160, 80, 40, 40);
    return canvas.toDataURL(type);
  }, type);
  return Buffer.from(url.split(',')[1], 'base64');
}

/**
 * Drops or pastes a file, and waits until the Picture page names it.
 * @param {Page} page
 * @param {Buffer} bytes
 * @param {{name?: string, paste?: boolean}} [options]
 */
export async function giveFile(page, bytes, {name = 'squares.png', paste = false} = {}) {
  await dropFile(page, name, bytes, paste);
  await page.waitForFunction(name => ['#original-caption', '#picture-problem']
    .some(id => document.querySelector(id)?.textContent?.includes(name)), name);
}
