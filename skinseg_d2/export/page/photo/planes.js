// Pictures are resized and cut here, as OpenCV does it for photo/pixels.py.
import { clip, round } from "./numbers.js";

/** @typedef {{width: number, height: number}} Size */
/** @typedef {Size & {data: Uint8Array}} Plane A plane has one byte a pixel, or four if it is RGBA. */
/** @typedef {number[]} Box A box is x1, y1, x2, y2, with the far edges exclusive. */

// OpenCV interpolates with weights in this many steps.
const WEIGHT_STEPS = 2048;

/** @param {Size} size @returns {Plane} */
export const blank = ({ width, height }, channels = 1) => ({
  width,
  height,
  data: new Uint8Array(width * height * channels),
});

/** @param {Size} size */
export const areaOf = ({ width, height }) => width * height;

/** @param {Size} size */
export const longSide = ({ width, height }) => Math.max(width, height);

/** @param {Size} one @param {Size} other */
export const sameSize = (one, other) => one.width === other.width && one.height === other.height;

/** @param {Plane} plane */
const channelsOf = (plane) => plane.data.length / areaOf(plane);

/** The size keeps its shape, with its longer side at most `side`. @param {Size} size @param {number} side */
export function fitted({ width, height }, side) {
  const scale = Math.min(side / Math.max(width, height), 1);
  return { width: Math.max(round(width * scale), 1), height: Math.max(round(height * scale), 1) };
}

/** @param {Plane} plane @param {Box} box */
export function crop(plane, [x1, y1, x2, y2]) {
  const channels = channelsOf(plane);
  const part = blank({ width: x2 - x1, height: y2 - y1 }, channels);
  for (let y = y1; y < y2; y++) {
    const row = plane.data.subarray((y * plane.width + x1) * channels, (y * plane.width + x2) * channels);
    part.data.set(row, (y - y1) * row.length);
  }
  return part;
}

/** Each pixel of `target` under `part` becomes a mix of the two.
 * @param {Plane} target @param {Plane} part @param {number} left @param {number} top
 * @param {(under: number, over: number) => number} mix */
export function paste(target, part, left, top, mix) {
  for (let y = 0, from = 0; y < part.height; y++) {
    for (let x = 0, to = (top + y) * target.width + left; x < part.width; x++, to++, from++) {
      target.data[to] = mix(target.data[to], part.data[from]);
    }
  }
}

/** @param {Plane} plane @param {number} level @returns {Plane} */
export function above(plane, level) {
  const mask = blank(plane);
  for (let at = 0; at < mask.data.length; at++) mask.data[at] = plane.data[at] > level ? 1 : 0;
  return mask;
}

/** The sum stops at 255. @param {Plane[]} planes */
export function added(planes) {
  return planes.reduce((total, { data }) => ({
    ...total,
    data: total.data.map((value, at) => Math.min(value + data[at], 255)),
  }));
}

/** @param {number} count @param {number} length @param {number} start @param {number} step */
function taps(count, length, start, step) {
  const [first, second, weight] = [0, 1, 2].map(() => new Int32Array(count));
  for (let at = 0; at < count; at++) {
    const place = clip(start + (at + 0.5) * step - 0.5, 0, length - 1);
    first[at] = place;
    second[at] = Math.min(first[at] + 1, length - 1);
    weight[at] = round((place - first[at]) * WEIGHT_STEPS);
  }
  return { first, second, weight };
}

/** The `box` of the plane, which may cut through pixels, is resized bilinearly.
 * @param {Plane} plane @param {Size} size @param {Box} [box] */
export function bilinear(plane, size, box = [0, 0, plane.width, plane.height]) {
  const channels = channelsOf(plane);
  const source = plane.data;
  const length = size.width * channels;
  const columns = taps(size.width, plane.width, box[0], (box[2] - box[0]) / size.width);
  const rows = taps(size.height, plane.height, box[1], (box[3] - box[1]) / size.height);
  /** @param {number} y @param {Int32Array} row */
  const stretch = (y, row) => {
    const start = y * plane.width;
    const { first, second, weight } = columns;
    for (let x = 0, to = 0; x < size.width; x++) {
      const a = (start + first[x]) * channels;
      const b = (start + second[x]) * channels;
      const share = weight[x];
      for (let c = 0; c < channels; c++)
        row[to++] = (source[a + c] * (WEIGHT_STEPS - share) + source[b + c] * share) >> 4;
    }
  };
  const result = blank(size, channels);
  const data = result.data;
  const upper = new Int32Array(length);
  const lower = new Int32Array(length);
  for (let y = 0, to = 0; y < size.height; y++) {
    if (y === 0 || rows.first[y] !== rows.first[y - 1]) {
      stretch(rows.first[y], upper);
      stretch(rows.second[y], lower);
    }
    const share = rows.weight[y];
    const rest = WEIGHT_STEPS - share;
    for (let at = 0; at < length; at++)
      data[to++] = (((upper[at] * rest) >> 16) + ((lower[at] * share) >> 16) + 2) >> 2;
  }
  return result;
}

/** The photo is halved while that fits, so that it does not alias. @param {Plane} pixels @param {Size} size */
export function resize(pixels, size) {
  while (!sameSize(pixels, size)) {
    const width = Math.max(size.width, (pixels.width + 1) >> 1);
    const height = Math.max(size.height, (pixels.height + 1) >> 1);
    pixels = bilinear(pixels, { width, height });
  }
  return pixels;
}

/** Each of `count` pixels along a side gets its nearest among `length`. @param {number} count @param {number} length */
export const nearestPlaces = (count, length) =>
  Int32Array.from({ length: count }, (_, at) => ((at + 0.5) * length) / count);

/** The mean of the covered area shrinks a grey plane to at most `side`. @param {Plane} grey @param {number} side */
export function shrink(grey, side) {
  const size = fitted(grey, side);
  if (sameSize(size, grey)) return grey;
  const result = blank(size);
  const row = new Float32Array(grey.width);
  const stepX = grey.width / size.width;
  const stepY = grey.height / size.height;
  for (let y = 0; y < size.height; y++) {
    row.fill(0);
    const top = y * stepY;
    const bottom = Math.min(top + stepY, grey.height);
    for (let from = Math.floor(top); from < bottom; from++) {
      const share = Math.min(from + 1, bottom) - Math.max(from, top);
      const start = from * grey.width;
      for (let x = 0; x < row.length; x++) row[x] += grey.data[start + x] * share;
    }
    for (let x = 0; x < size.width; x++) {
      const left = x * stepX;
      const right = Math.min(left + stepX, grey.width);
      let total = 0;
      for (let from = Math.floor(left); from < right; from++)
        total += row[from] * (Math.min(from + 1, right) - Math.max(from, left));
      result.data[y * size.width + x] = total / (stepX * stepY) + 0.5;
    }
  }
  return result;
}

/** @param {Plane} pixels */
export function toGrey(pixels) {
  const grey = blank(pixels);
  const from = pixels.data;
  const to = grey.data;
  for (let at = 0; at < to.length; at++)
    to[at] = (9798 * from[4 * at] + 19235 * from[4 * at + 1] + 3735 * from[4 * at + 2] + 16384) >> 15;
  return grey;
}
