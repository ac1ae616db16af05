// A photo must be in colour, sharp and well exposed to be measured. This repeats photo/quality.py.
import { quality } from "../rules.json";
import { range, sum } from "./numbers.js";
import { crop, shrink, toGrey } from "./planes.js";

/** @import { Plane, Size } from "./planes.js" */

/** @param {number} length @param {number} sigma */
function gaussian(length, sigma) {
  const weights = range(length).map((at) => Math.exp(-((at - (length >> 1)) ** 2) / (2 * sigma ** 2)));
  return weights.map((weight) => weight / sum(weights));
}

/** The rows are filtered, mirrored at their ends, and come out as columns.
 * @param {ArrayLike<number>} values @param {number} width @param {number[]} kernel */
function filterRows(values, width, kernel) {
  const height = values.length / width;
  const period = Math.max(2 * width - 2, 1);
  const weights = Float64Array.from(kernel);
  const sources = Int32Array.from({ length: width + kernel.length - 1 }, (_, at) => {
    const place = Math.abs(at - (kernel.length >> 1)) % period;
    return Math.min(place, period - place);
  });
  const result = new Float32Array(values.length);
  const row = new Float64Array(sources.length);
  for (let y = 0; y < height; y++) {
    for (let x = 0; x < row.length; x++) row[x] = values[y * width + sources[x]];
    for (let x = 0; x < width; x++) {
      let total = 0;
      for (let tap = 0; tap < weights.length; tap++) total += row[x + tap] * weights[tap];
      result[x * height + y] = total;
    }
  }
  return result;
}

/** @param {Float32Array} values @param {Size} size @param {number[]} across */
const filter = (values, size, across, down = across) =>
  filterRows(filterRows(values, size.width, across), size.height, down);

/** @param {Float32Array} slopes */
const strength = (slopes) => Math.sqrt(sum(slopes.map((slope) => slope * slope * slope * slope)));

/** @param {Plane} grey */
export function sharpness(grey) {
  const denoised = filter(new Float32Array(grey.data), grey, gaussian(7, 1));
  const difference = [-1, 0, 1];
  const smoothing = [1, 2, 1];
  const shares = [filter(denoised, grey, difference, smoothing), filter(denoised, grey, smoothing, difference)].map(
    (slopes) => {
      const before = strength(slopes);
      return before ? 1 - Math.sqrt(strength(filter(slopes, grey, gaussian(13, 2))) / before) : 0;
    },
  );
  return Math.min(...shares);
}

/** @param {number[] | Plane["data"]} values @param {number} level */
const shareFrom = (values, level) => values.filter((value) => value >= level).length / values.length;

/** @param {Plane} pixels */
function colourfulShare({ data, width, height }) {
  const spans = [];
  for (let y = 0; y < height; y += Math.max(height >> 6, 1)) {
    for (let x = 0; x < width; x += Math.max(width >> 6, 1)) {
      const at = 4 * (y * width + x);
      const colour = [data[at], data[at + 1], data[at + 2]];
      spans.push(Math.max(...colour) - Math.min(...colour));
    }
  }
  return shareFrom(spans, quality.MIN_COLOUR);
}

/** The faults are keys of `REASONS`. @param {Plane} pixels @param {Plane} labels */
export function photoFaults(pixels, labels) {
  const grey = shrink(toGrey(pixels), quality.JUDGED_SIDE);
  const { width, height } = grey;
  let subject = grey.data.filter((_, at) => {
    const row = Math.floor((Math.floor(at / width) * labels.height) / height);
    return labels.data[row * labels.width + Math.floor(((at % width) * labels.width) / width)];
  });
  if (subject.length < 0.05 * grey.data.length) {
    subject = /** @type {typeof subject} */ (
      crop(grey, [width >> 2, height >> 2, width - (width >> 2), height - (height >> 2)]).data
    );
  }
  const faults = {
    blurred: sharpness(grey) < quality.MIN_SHARPNESS,
    too_dark: shareFrom(subject, quality.MIN_HIGHLIGHT) < quality.TWENTIETH,
    too_bright: shareFrom(subject, quality.WHITE) > quality.MAX_WHITE_SHARE,
  };
  const isGrey = !faults.too_dark && !faults.too_bright && colourfulShare(pixels) < quality.TWENTIETH;
  return Object.entries({ ...faults, grey: isGrey }).flatMap(([name, found]) => (found ? [name] : []));
}
