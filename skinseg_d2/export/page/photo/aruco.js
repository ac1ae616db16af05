// ArUco markers are found here, which OpenCV does for photo/markers.py.
import { markers } from "../rules.json";
import { distance, perspective, project, turn } from "./geometry.js";
import { connected } from "./masks.js";
import { best, clip, range, sum } from "./numbers.js";
import { blank } from "./planes.js";

/** @import { Homography, Point } from "./geometry.js" */
/** @import { Plane } from "./planes.js" */

export const SQUARE = [
  [-0.5, -0.5],
  [0.5, -0.5],
  [0.5, 0.5],
  [-0.5, 0.5],
];
const { cells } = markers.RULES;
// A pixel is ink if it is this much darker than the mean of the square of this radius around it.
const DARKER = 7;
const RADIUS = 11;
const MIN_SIDE = 2 * cells;
const MIN_CONTRAST = 30;
// A round spot with a glint can read as a pattern, and would be cut out of the lesions. Its outline holds
// 1.57 times the square within it, and its greys shade into each other.
const MAX_BULGE = 1.3;
const MIN_WHITE_MARGIN = 0.75;
export const DOUBT = 0.15;
// Blur spoils the rims of the cells, so only their middles are read.
const MIDDLE = [
  [0, 0],
  [-0.15, -0.15],
  [0.15, -0.15],
  [0.15, 0.15],
  [-0.15, 0.15],
];

// A marker may lie turned, and a phone's front camera mirrors it.
const PATTERNS = new Set(
  markers.patterns.flatMap((pattern) =>
    range(8).map((way) =>
      range(cells * cells)
        .map((at) => {
          const [x, y] = [at % cells, Math.floor(at / cells)].map((place, axis) =>
            way & (1 << axis) ? cells - 1 - place : place,
          );
          return pattern[way & 4 ? x * cells + y : y * cells + x];
        })
        .join(""),
    ),
  ),
);

/** @param {Plane} grey @param {Point} point */
export function greyAt({ data, width, height }, point) {
  const x = clip(point[0], 0, width - 1);
  const y = clip(point[1], 0, height - 1);
  const across = x % 1;
  const down = y % 1;
  const at = Math.floor(y) * width + Math.floor(x);
  const right = Math.ceil(across);
  const below = at + Math.ceil(down) * width;
  return (
    (data[at] * (1 - across) + data[at + right] * across) * (1 - down) +
    (data[below] * (1 - across) + data[below + right] * across) * down
  );
}

/** Each result roughly maps `SQUARE` onto a marker. @param {Plane} grey @returns {Homography[]} */
export function detect(grey) {
  const { numbers, patches } = connected(ink(grey));
  return patches.flatMap(({ box: [x1, y1, x2, y2], area }, index) => {
    if (Math.min(x2 - x1, y2 - y1) < MIN_SIDE || area < (MIN_SIDE * MIN_SIDE) / 2) return [];
    const rim = range(y2 - y1).flatMap((down) => {
      const y = y1 + down;
      const row = numbers.subarray(y * grey.width + x1, y * grey.width + x2);
      return [
        [x1 + row.indexOf(index + 1) - 0.5, y],
        [x1 + row.lastIndexOf(index + 1) + 0.5, y],
      ];
    });
    const corners = cornersOf(rim);
    if (!corners) return [];
    const marker = perspective(SQUARE, corners);
    return showsPattern(grey, marker, 0) ? [marker] : [];
  });
}

/** @param {Plane} grey */
function ink(grey) {
  const { data, width, height } = grey;
  const dark = blank(grey);
  const columns = new Int32Array(width);
  const count = (2 * RADIUS + 1) ** 2;
  /** @param {number} y @param {number} sign */
  const addRow = (y, sign) => {
    for (let x = 0, at = clip(y, 0, height - 1) * width; x < width; x++) columns[x] += sign * data[at + x];
  };
  for (let y = -RADIUS; y < RADIUS; y++) addRow(y, 1);
  for (let y = 0, at = 0; y < height; y++) {
    addRow(y + RADIUS, 1);
    let total = 0;
    for (let x = -RADIUS; x < RADIUS; x++) total += columns[clip(x, 0, width - 1)];
    for (let x = 0; x < width; x++, at++) {
      total += columns[Math.min(x + RADIUS, width - 1)];
      dark.data[at] = (data[at] + DARKER) * count < total ? 1 : 0;
      total -= columns[Math.max(x - RADIUS, 0)];
    }
    addRow(y - RADIUS, -1);
  }
  return dark;
}

/** The rim is each row's two ends. A pair of opposite corners lies farthest from the line through the other.
 * @param {Point[]} rim */
function cornersOf(rim) {
  /** @param {Point} a @param {Point} b */
  const beside = (a, b) => [-1, 1].map((side) => best(rim, (point) => side * turn(a, b, point)));
  const far = best(rim, (point) => distance(point, rim[0]));
  const [b, d] = beside(
    far,
    best(rim, (point) => distance(point, far)),
  );
  const [c, a] = beside(b, d);
  const corners = [a, b, c, d];
  const isSquarish = corners.every(
    (corner, at) => turn(corner, corners[(at + 1) % 4], corners[(at + 2) % 4]) > (MIN_SIDE * MIN_SIDE) / 2,
  );
  const area = sum(rim.map(([x], at) => (at % 2 ? x : -x)));
  return isSquarish && area <= (MAX_BULGE * (turn(a, b, c) + turn(a, c, d))) / 2 ? corners : null;
}

/** The pattern must lie in a white margin, and no cell may be within `doubt` of the contrast from mid-grey.
 * @param {Plane} grey @param {Homography} marker @param {number} doubt */
export function showsPattern(grey, marker, doubt) {
  /** @param {number} column @param {number} row */
  const cellAt = (column, row) => {
    const points = MIDDLE.map(([dx, dy]) => [(column + 0.5 + dx) / cells - 0.5, (row + 0.5 + dy) / cells - 0.5]);
    return sum(points.map((point) => greyAt(grey, project(marker, point)))) / points.length;
  };
  const values = range(cells * cells).map((at) => cellAt(at % cells, Math.floor(at / cells)));
  const contrast = Math.max(...values) - Math.min(...values);
  const middle = Math.min(...values) + contrast / 2;
  if (contrast < MIN_CONTRAST || !PATTERNS.has(values.map((value) => Number(value > middle)).join(""))) return false;
  const margin = range(cells).flatMap((at) => [cellAt(at, -1), cellAt(at, cells), cellAt(-1, at), cellAt(cells, at)]);
  const isClear = values.every((value) => Math.abs(value - middle) >= doubt * contrast);
  return isClear && margin.filter((value) => value > middle).length >= MIN_WHITE_MARGIN * margin.length;
}
