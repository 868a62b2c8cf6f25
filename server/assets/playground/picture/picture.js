// The user's picture and its heat map. The server gets exactly what the canvas shows.
import {byId, html} from '../dom.js';
import {contextOf} from '../results/colours.js';
import {bytesOf} from '../tensor.js';

const LONGEST_SIDE = 1024;

const original = byId('original', 'canvas'), overlay = byId('overlay', 'canvas');

/**
 * @param {HTMLCanvasElement | ImageBitmap} source
 * @returns {string} The base64 of a PNG of it: upright, on white, and no larger than is useful.
 */
export function showPicture(source) {
  const scale = Math.min(LONGEST_SIDE / Math.max(source.width, source.height), 1);
  const [width, height] = [source.width, source.height].map(side => Math.ceil(side * scale));
  for (const canvas of [original, byId('backdrop', 'canvas')]) {
    const context = contextOf(Object.assign(canvas, {width, height}));
    Object.assign(context, {fillStyle: 'white', imageSmoothingQuality: 'high'});
    context.fillRect(0, 0, width, height);
    context.drawImage(source, 0, 0, width, height);
  }
  byId('pictures').style.setProperty('--aspect', `${width / height}`);
  return original.toDataURL().split(',')[1];
}

/**
 * Takes any format that the browser reads. Like the server, it ignores colour profiles.
 * @param {File} file
 */
export function decodePicture(file) {
  return createImageBitmap(file, {colorSpaceConversion: 'none'}).catch(() => {
    throw new Error(`${file.name} is not a picture that this browser reads. Try a PNG or a JPEG.`);
  });
}

/** A smiling face, for those with no picture at hand. */
export function drawFace() {
  const canvas = html('canvas', {width: 384, height: 384}), context = contextOf(canvas);
  /** @type {(colour: string, x: number, y: number, across: number, down: number) => void} */
  const ovals = (colour, x, y, across, down) => {
    context.fillStyle = colour;
    for (const side of [-x, x]) {
      context.beginPath();
      context.ellipse(192 + side, y, across, down, 0, 0, 2 * Math.PI);
      context.fill();
    }
  };
  ovals('#35506b', 0, 192, 300, 300);
  ovals('#e3b08c', 0, 192, 160, 195);
  ovals('#4a3024', 66, 112, 38, 7);
  ovals('#ffffff', 66, 152, 30, 15);
  ovals('#2a1c16', 66, 152, 14, 14);
  ovals('#b57f5e', 0, 226, 26, 8);
  context.fillStyle = '#6e2a2a';
  context.fill(new Path2D('M104 258Q192 282 280 258Q192 390 104 258'));
  context.fillStyle = '#ffffff';
  context.fill(new Path2D('M122 268Q192 284 262 268Q192 326 122 268'));
  return canvas;
}

/** @param {string} base64 */
export const readPng = base64 => createImageBitmap(new Blob([bytesOf(base64)]));

export function clearHeat() {
  overlay.hidden = true;
}

/** @param {ImageBitmap} map It covers the whole picture. */
export function showHeat(map) {
  contextOf(Object.assign(overlay, {width: map.width, height: map.height})).drawImage(map, 0, 0);
  overlay.hidden = false;
}

const opacity = byId('opacity', 'input');
const fade = () => overlay.style.setProperty('opacity', opacity.value);
opacity.oninput = fade;
fade();
