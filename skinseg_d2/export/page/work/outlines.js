// A photo's label map and its lesions are kept as runs along the rows, which are small and quick to count.
import { lesionClasses } from "../measure/findings.js";
import { eachPixel } from "../photo/masks.js";
import { sum } from "../photo/numbers.js";
import { areaOf, nearestPlaces } from "../photo/planes.js";

/** @import { Card } from "../measure/findings.js" */
/** @import { BoxMask } from "../photo/masks.js" */
/** @import { Plane, Size } from "../photo/planes.js" */
/**
 * @typedef {object} Run The background has no runs.
 * @property {number} y
 * @property {number} x
 * @property {number} length
 * @property {number} label It is k for the k-th class.
 * @property {number} lesion It numbers the lesions from 1, and is 0 for skin and for specks too small to count.
 */
/** @typedef {Size & {runs: Uint16Array<ArrayBuffer>}} Outlines `runs` has `FIELDS` numbers a run, in reading order. */
/** @typedef {Size & {data: Int32Array}} Cells Each pixel holds its `cellOf`. */

// A 12-megapixel photo is outlined at its own size, and a larger one at this.
export const MAX_SIDE = 4096;
const FIELDS = 5;
// A lesion's smooth outline strays from its mask in the working frame by up to this many pixels.
const RIM = 2;

/** @param {number} label @param {number} lesion */
export const cellOf = (label, lesion) => label | (lesion << 8);
/** @param {number} cell */
export const labelOf = (cell) => cell & 0xff;
/** @param {number} cell */
export const lesionOf = (cell) => cell >> 8;
/** @param {Run[]} runs */
export const pixelsIn = (runs) => sum(runs.map(({ length }) => length));
/** @param {Run[]} runs @param {Card} card */
export function lesionRuns(runs, card) {
  const lastLesion = lesionClasses(card);
  return runs.filter(({ label }) => label && label <= lastLesion);
}

/** @param {Outlines} outlines @returns {Run[]} */
export const runsOf = ({ runs }) =>
  Array.from({ length: runs.length / FIELDS }, (_, index) => {
    const at = index * FIELDS;
    return { y: runs[at], x: runs[at + 1], length: runs[at + 2], label: runs[at + 3], lesion: runs[at + 4] };
  });

/** @param {Size} size @param {Run[]} runs @returns {Outlines} */
export function fromRuns({ width, height }, runs) {
  const kept = runs.filter(({ label }) => label);
  const packed = new Uint16Array(kept.length * FIELDS);
  kept.forEach(({ y, x, length, label, lesion }, index) => packed.set([y, x, length, label, lesion], index * FIELDS));
  return { width, height, runs: packed };
}

/** @param {Outlines} outlines @param {Int32Array} [data] @returns {Cells} */
export function toCells(outlines, data = new Int32Array(areaOf(outlines))) {
  const { width, height } = outlines;
  data.fill(0);
  for (const { y, x, length, label, lesion } of runsOf(outlines))
    data.fill(cellOf(label, lesion), y * width + x, y * width + x + length);
  return { width, height, data };
}

/** @param {Int32Array} row @param {number} y @param {Run[]} runs */
function addRuns(row, y, runs) {
  for (let x = 0, end = 0; x < row.length; x = end) {
    const cell = row[x];
    while (end < row.length && row[end] === cell) end++;
    if (cell) runs.push({ y, x, length: end - x, label: labelOf(cell), lesion: lesionOf(cell) });
  }
}

/** @param {Cells} cells */
export function cellRuns({ data, width, height }) {
  /** @type {Run[]} */
  const runs = [];
  for (let y = 0; y < height; y++) addRuns(data.subarray(y * width, (y + 1) * width), y, runs);
  return runs;
}

/** Each lesion pixel of `labels` joins the lesion whose mask, in the `working` frame, lies there.
 * @param {Plane} labels @param {BoxMask[]} lesions @param {Size} working @param {Card} card */
export function toOutlines(labels, lesions, working, card) {
  const owners = new Uint16Array(areaOf(working));
  const lastLesion = lesionClasses(card);
  lesions.forEach((mask, index) => eachPixel(mask, working.width, (at) => void (owners[at] = index + 1)));
  /** @param {number} x @param {number} y */
  const ownerNear = (x, y) => {
    for (let reach = 1; reach <= RIM; reach++) {
      for (let row = Math.max(y - reach, 0); row <= Math.min(y + reach, working.height - 1); row++) {
        for (let column = Math.max(x - reach, 0); column <= Math.min(x + reach, working.width - 1); column++) {
          if (owners[row * working.width + column]) return owners[row * working.width + column];
        }
      }
    }
    return 0;
  };
  const columns = nearestPlaces(labels.width, working.width);
  const cells = new Int32Array(labels.width);
  const data = labels.data;
  /** @type {Run[]} */
  const runs = [];
  nearestPlaces(labels.height, working.height).forEach((row, y) => {
    for (let x = 0, at = y * cells.length; x < cells.length; x++, at++) {
      const label = data[at];
      cells[x] =
        label && label <= lastLesion
          ? cellOf(label, owners[row * working.width + columns[x]] || ownerNear(columns[x], row))
          : label;
    }
    addRuns(cells, y, runs);
  });
  return fromRuns(labels, runs);
}

/** Runs in reading order are sorted into the pieces that they form. @param {Run[]} runs */
export function pieces(runs) {
  const parents = runs.map((_, index) => index);
  /** @param {number} index */
  const root = (index) => {
    while (parents[index] !== index) index = parents[index] = parents[parents[index]];
    return index;
  };
  let first = 0;
  runs.forEach(({ x, y, length }, index) => {
    while (runs[first].y < y - 1 || (runs[first].y < y && runs[first].x + runs[first].length < x)) first++;
    for (let upper = first; runs[upper].y < y && runs[upper].x <= x + length; upper++)
      parents[root(upper)] = root(index);
    const before = runs[index - 1];
    if (before?.y === y && before.x + before.length === x) parents[root(index - 1)] = root(index);
  });
  return grouped(runs, (_, index) => root(index));
}

/** Each counted lesion gets its runs. @param {Run[]} runs */
export const byLesion = (runs) =>
  grouped(
    runs.filter(({ lesion }) => lesion),
    ({ lesion }) => lesion,
  );

/** @param {Run[]} runs @param {(run: Run, index: number) => number} key @returns {Run[][]} */
function grouped(runs, key) {
  const groups = new Map();
  runs.forEach((run, index) => {
    const name = key(run, index);
    if (!groups.has(name)) groups.set(name, []);
    groups.get(name).push(run);
  });
  return [...groups.values()];
}
