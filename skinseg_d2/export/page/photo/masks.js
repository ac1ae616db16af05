// Masks are stored inside their boxes, as in photo/masks.py.
import { sum } from "./numbers.js";
import { blank, crop } from "./planes.js";

/** @import { Box, Plane } from "./planes.js" */
/** @typedef {Plane & {left: number, top: number}} Placed A plane whose first pixel lies at `left`, `top`. */
/** @typedef {Placed & {area: number}} BoxMask */
/** @typedef {{box: Box, area: number, first: number}} Patch `first` is the index of one of its pixels. */

/** @param {Placed} plane @returns {Box} */
export const boxOf = ({ left, top, width, height }) => [left, top, left + width, top + height];

/** @param {Box[]} boxes @returns {Box} */
export const enclose = (boxes) =>
  boxes.reduce((a, b) => [Math.min(a[0], b[0]), Math.min(a[1], b[1]), Math.max(a[2], b[2]), Math.max(a[3], b[3])]);

/** The box holds every pixel that is not 0, and is empty if there is none. @param {Plane} plane @returns {Box} */
export function bounds({ data, width, height }) {
  let x1 = width;
  let y1 = height;
  let x2 = 0;
  let y2 = 0;
  for (let y = 0, at = 0; y < height; y++) {
    for (let x = 0; x < width; x++) {
      if (!data[at++]) continue;
      if (x < x1) x1 = x;
      if (x >= x2) x2 = x + 1;
      if (y < y1) y1 = y;
      y2 = y + 1;
    }
  }
  return x2 ? [x1, y1, x2, y2] : [0, 0, 0, 0];
}

/** A plane of 0 and 1 is cut to its set pixels. @param {Plane} plane @returns {BoxMask} */
export function tight(plane, left = 0, top = 0) {
  const box = bounds(plane);
  const part = box[2] ? crop(plane, box) : blank({ width: 0, height: 0 });
  return { ...part, left: left + box[0], top: top + box[1], area: sum(part.data) };
}

/** The part inside `box` is given in the box's own coordinates. @param {BoxMask} mask @param {Box} box */
export function within(mask, [x1, y1, x2, y2]) {
  const left = Math.max(x1 - mask.left, 0);
  const right = Math.min(x2 - mask.left, mask.width);
  const top = Math.max(y1 - mask.top, 0);
  const bottom = Math.min(y2 - mask.top, mask.height);
  if (left >= right || top >= bottom) return tight(blank({ width: 0, height: 0 }));
  return tight(crop(mask, [left, top, right, bottom]), mask.left + left - x1, mask.top + top - y1);
}

/** `visit` gets the index of each set pixel in a frame of that `width`.
 * @param {Placed} mask @param {number} width @param {(at: number) => void} visit */
export function eachPixel(mask, width, visit) {
  for (let y = 0, from = 0; y < mask.height; y++) {
    for (let x = 0, at = (mask.top + y) * width + mask.left; x < mask.width; x++, at++)
      if (mask.data[from++]) visit(at);
  }
}

/** Each set pixel grows to a square of this side. @param {Plane} mask @param {number} side */
export function dilated(mask, side) {
  const { width, height } = mask;
  const grown = blank(mask);
  const after = side >> 1;
  const before = side - 1 - after;
  eachPixel({ ...mask, left: 0, top: 0 }, width, (at) => {
    const [x, y] = [at % width, Math.floor(at / width)];
    for (let row = Math.max(y - before, 0); row <= Math.min(y + after, height - 1); row++) {
      grown.data.fill(1, row * width + Math.max(x - before, 0), row * width + Math.min(x + after + 1, width));
    }
  });
  return grown;
}

/** The pairs are one to one and overlap by at least `minIou`, the best first.
 * @param {BoxMask[]} first @param {BoxMask[]} second @param {number} minIou */
export function matchMasks(first, second, minIou) {
  const candidates = first.flatMap((one, i) =>
    second.flatMap((other, j) => {
      let shared = 0;
      eachPixel(within(one, boxOf(other)), other.width, (at) => void (shared += other.data[at]));
      const iou = shared / Math.max(one.area + other.area - shared, 1);
      return iou >= minIou ? [{ iou, i, j }] : [];
    }),
  );
  /** @type {Map<number, number>} */
  const pairs = new Map();
  const taken = new Set();
  for (const { i, j } of candidates.sort((a, b) => b.iou - a.iou)) {
    if (pairs.has(i) || taken.has(j)) continue;
    pairs.set(i, j);
    taken.add(j);
  }
  return [...pairs];
}

/** Set pixels that touch, if only at a corner, form a patch. `numbers` gives each pixel its patch, from 1.
 * @param {Plane} mask */
export function connected({ data, width, height }) {
  const numbers = new Int32Array(data.length);
  /** @type {Patch[]} */
  const patches = [];
  for (let first = 0; first < data.length; first++) {
    if (!data[first] || numbers[first]) continue;
    const box = [width, height, 0, 0];
    const number = patches.length + 1;
    const waiting = [first];
    let area = 0;
    for (let at; (at = waiting.pop()) !== undefined;) {
      if (numbers[at]) continue;
      const y = Math.floor(at / width);
      const row = y * width;
      let left = at - row;
      let right = left + 1;
      while (left > 0 && data[row + left - 1]) left--;
      while (right < width && data[row + right]) right++;
      numbers.fill(number, row + left, row + right);
      area += right - left;
      box[0] = Math.min(box[0], left);
      box[1] = Math.min(box[1], y);
      box[2] = Math.max(box[2], right);
      box[3] = Math.max(box[3], y + 1);
      for (let next = row - width; next <= row + width; next += 2 * width) {
        if (next < 0 || next >= data.length) continue;
        const start = next + Math.max(left - 1, 0);
        const end = next + Math.min(right + 1, width);
        for (let near = start; near < end; near++) {
          if (data[near] && !numbers[near] && (near === start || !data[near - 1])) waiting.push(near);
        }
      }
    }
    patches.push({ box, area, first });
  }
  return { numbers, patches };
}

/** The mask holds the pixels in `box` that have this number.
 * @param {ArrayLike<number>} numbers @param {number} width @param {number} number @param {Box} box */
export function numbered(numbers, width, number, [x1, y1, x2, y2]) {
  const mask = blank({ width: x2 - x1, height: y2 - y1 });
  for (let y = y1, to = 0; y < y2; y++)
    for (let x = x1; x < x2; x++) mask.data[to++] = numbers[y * width + x] === number ? 1 : 0;
  return tight(mask, x1, y1);
}

// These are the steps of OpenCV's 5 × 5 Euclidean distance transform: x, y and length.
const STEPS = [
  [-1, -2, 2.1969],
  [1, -2, 2.1969],
  [-2, -1, 2.1969],
  [-1, -1, 1.4],
  [0, -1, 1],
  [1, -1, 1.4],
  [2, -1, 2.1969],
  [-1, 0, 1],
];

/** Each 0 in `owners` becomes the nearest other value, and the result holds how far that was.
 * @param {Int32Array} owners @param {number} width */
export function spread(owners, width) {
  const height = owners.length / width;
  const unit = 2 ** 16;
  const distances = Float64Array.from(owners, (owner) => (owner ? 0 : Infinity));
  for (const way of [1, -1]) {
    const [xs, ys] = [0, 1].map((axis) => STEPS.map((step) => way * step[axis]));
    const lengths = STEPS.map((step) => Math.round(step[2] * unit) / unit);
    for (let count = 0; count < owners.length; count++) {
      const at = way > 0 ? count : owners.length - 1 - count;
      if (!distances[at]) continue;
      const y = Math.floor(at / width);
      const x = at - y * width;
      for (let step = 0; step < lengths.length; step++) {
        const column = x + xs[step];
        const row = y + ys[step];
        const near = row * width + column;
        if (
          column < 0 ||
          column >= width ||
          row < 0 ||
          row >= height ||
          distances[near] + lengths[step] >= distances[at]
        )
          continue;
        distances[at] = distances[near] + lengths[step];
        owners[at] = owners[near];
      }
    }
  }
  return distances;
}
