// Homographies are 3 × 3 matrices, row by row. Pixel centres lie at whole numbers.
import { best, range, sum } from "./numbers.js";

/** @typedef {number[]} Point */
/** @typedef {number[]} Homography */

/** @param {Homography} m @param {Point} point @returns {Point} */
export function project(m, [x, y]) {
  const depth = m[6] * x + m[7] * y + m[8];
  return [(m[0] * x + m[1] * y + m[2]) / depth, (m[3] * x + m[4] * y + m[5]) / depth];
}

/** @param {Homography} a @param {Homography} b */
export const times = (a, b) =>
  range(9).map((at) => sum(range(3).map((k) => a[at - (at % 3) + k] * b[3 * k + (at % 3)])));

/** This takes the pixels of one frame to those of another, which is so many times as large. @param {number} x @param {number} y */
export const enlarging = (x, y) => [x, 0, (x - 1) / 2, 0, y, (y - 1) / 2, 0, 0, 1];

/** @param {Homography} m @param {number} row @param {number} column */
function cofactor(m, row, column) {
  /** @param {number} down @param {number} across */
  const entry = (down, across) => m[3 * ((row + down) % 3) + ((column + across) % 3)];
  return entry(1, 1) * entry(2, 2) - entry(1, 2) * entry(2, 1);
}

/** @param {Homography} m */
export const determinant = (m) => sum(range(3).map((column) => m[column] * cofactor(m, 0, column)));

/** @param {Homography} m */
export const inverse = (m) => range(9).map((at) => cofactor(m, at % 3, Math.floor(at / 3)) / determinant(m));

/** @param {Point} a @param {Point} b */
export const distance = (a, b) => Math.hypot(a[0] - b[0], a[1] - b[1]);

/** The area of the triangle is doubled, and its sign tells the side of `c`. @param {Point} a @param {Point} b @param {Point} c */
export const turn = (a, b, c) => (b[0] - a[0]) * (c[1] - a[1]) - (b[1] - a[1]) * (c[0] - a[0]);

/** Each equation is its coefficients and then its right side. @param {number[][]} equations */
export function leastSquares(equations) {
  const count = equations[0].length - 1;
  const rows = range(count).map((i) => range(count + 1).map((j) => sum(equations.map((row) => row[i] * row[j]))));
  for (let column = 0; column < count; column++) {
    const index = best(range(count).slice(column), (at) => Math.abs(rows[at][column]));
    const pivot = rows[index];
    rows[index] = rows[column];
    rows[column] = pivot;
    for (const row of rows) {
      const factor = row[column] / pivot[column];
      if (row !== pivot) pivot.forEach((value, at) => (row[at] -= factor * value));
    }
  }
  return rows.map((row, at) => row[count] / row[at]);
}

/** The homography takes four points to four others. @param {Point[]} from @param {Point[]} to */
export function perspective(from, to) {
  const [left, top] = to[0];
  const equations = from.flatMap(([x, y], at) => {
    const u = to[at][0] - left;
    const v = to[at][1] - top;
    return [
      [x, y, 1, 0, 0, 0, -u * x, -u * y, u],
      [0, 0, 0, x, y, 1, -v * x, -v * y, v],
    ];
  });
  return times([1, 0, left, 0, 1, top, 0, 0, 1], [...leastSquares(equations), 1]);
}
