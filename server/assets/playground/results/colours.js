// Colour ramps, and painting pixels with them.

/** @typedef {number[][]} Ramp Evenly spaced colours, each red, green and blue. */

/** @type {Ramp} Its brightness only rises. */
export const HEAT = [[4, 4, 20], [80, 20, 110], [185, 55, 85], [248, 140, 15], [252, 250, 165]];

/** @type {Ramp} For values on both sides of zero. */
export const SIGNED =
  [[25, 65, 160], [105, 160, 225], [247, 247, 247], [240, 140, 95], [165, 20, 40]];

/** In neither ramp. */
export const NOT_A_NUMBER = [0, 200, 90];

/**
 * @param {Ramp} ramp
 * @param {number} share From 0 to 1; others take the nearer end.
 */
export function colourAt(ramp, share) {
  if (Number.isNaN(share)) return NOT_A_NUMBER;
  const place = Math.max(Math.min(share, 1), 0) * (ramp.length - 1);
  const stop = Math.min(Math.floor(place), ramp.length - 2);
  return ramp[stop].map((from, i) => from + (ramp[stop + 1][i] - from) * (place - stop));
}

/** @param {Ramp} ramp */
export const gradientOf = ramp => `linear-gradient(to right, ${ramp.map(rgb => `rgb(${rgb})`)})`;

/** @param {HTMLCanvasElement} canvas */
export const contextOf = canvas =>
  /** @type {CanvasRenderingContext2D} */ (canvas.getContext('2d'));

/**
 * @param {HTMLCanvasElement} canvas
 * @param {number} width
 * @param {number} height
 * @param {(row: number, column: number) => number[]} colourOf
 */
export function paintPixels(canvas, width, height, colourOf) {
  const image = new ImageData(width, height);
  image.data.fill(255);
  for (let i = 0; i < width * height; i++) {
    image.data.set(colourOf(Math.floor(i / width), i % width), 4 * i);
  }
  Object.assign(canvas, {width, height});
  contextOf(canvas).putImageData(image, 0, 0);
}
