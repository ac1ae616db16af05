// A printed marker gives a photo its scale and its tilt. This repeats photo/markers.py.
import { markers as rules } from "../rules.json";
import { detect, DOUBT, greyAt, showsPattern, SQUARE } from "./aruco.js";
import { enlarging, inverse, leastSquares, project, times, turn } from "./geometry.js";
import { best, range, sum } from "./numbers.js";
import { longSide, toGrey } from "./planes.js";

/** @import { Homography, Point } from "./geometry.js" */
/** @import { Plane, Size } from "./planes.js" */
/** @import { Photo } from "./read.js" */
/**
 * @typedef {object} Marker
 * @property {Homography} toPhoto It maps `SQUARE` into the full-size photo.
 * @property {number} reach The scale holds up to this many pixels from the marker.
 * @property {Point[][]} cards These are the corners of all the markers, with their white margins.
 * @property {keyof typeof rules.NO_AREA | null} fault
 */

const { RULES, SAMPLES } = rules;

/** @param {Size} from @param {Size} to */
const between = (from, to) => enlarging(to.width / from.width, to.height / from.height);

/** @param {Photo} photo @returns {Marker | null} */
export function findMarker(photo) {
  const markers = search(photo);
  if (!markers.length) return null;
  const margin = 1 + (2 * RULES.margin_cells) / RULES.cells;
  const cards = markers.map((marker) => SQUARE.map(([x, y]) => project(marker, [x * margin, y * margin])));
  const toPhoto = best(markers, (marker) => sides(marker)[1]);
  const [longest, shortest] = sides(toPhoto);
  const disagree = markers.some((other) => {
    const [a, b, c, d] = SQUARE.map((corner) => project(times(inverse(toPhoto), other), corner));
    return Math.abs(Math.abs(turn(a, b, c) + turn(a, c, d)) / 2 - 1) > RULES.max_disagreement;
  });
  const isSteep = (Math.acos(shortest / longest) * 180) / Math.PI > RULES.max_tilt_degrees;
  const fault = isSteep
    ? "marker_steep"
    : longest < RULES.min_side_pixels
      ? "marker_small"
      : disagree
        ? "markers_disagree"
        : null;
  return { toPhoto, cards, fault, reach: RULES.reach_per_pixel * longest * shortest };
}

/** Large markers are sharp in a small copy, and the rest are sought in one twice its size. @param {Photo} photo */
function search(photo) {
  const coarsest = Math.max(Math.ceil(Math.log2(longSide(photo.size) / rules.SEARCHED_SIDE)), 0);
  for (const halvings of new Set([coarsest, Math.max(coarsest - 1, 0)])) {
    const small = toGrey(photo.level(halvings));
    const found = detect(small);
    if (!found.length) continue;
    const grey = toGrey(photo.level(0));
    const markers = found
      .map((marker) => refine(grey, times(between(small, grey), marker)))
      .filter((marker) => showsPattern(grey, marker, DOUBT));
    if (markers.length) return markers.map((marker) => times(between(grey, photo.size), marker));
  }
  return [];
}

/** These are the pixels along a side, in its most and least stretched directions. @param {Homography} m */
function sides(m) {
  const [a, b, c, d] = [m[0] - m[2] * m[6], m[1] - m[2] * m[7], m[3] - m[5] * m[6], m[4] - m[5] * m[7]];
  const even = Math.hypot(a + d, b - c) / 2;
  const odd = Math.hypot(a - d, b + c) / 2;
  return [even + odd, Math.abs(even - odd)];
}

/** The homography is fitted to every edge between a black and a white cell. @param {Plane} grey @param {Homography} marker */
function refine(grey, marker) {
  for (let pass = 0; pass < 3; pass++) {
    const across = edges((x, y) => greyAt(grey, project(marker, [x, y])));
    const down = edges((y, x) => greyAt(grey, project(marker, [x, y])));
    if (!across.length) return marker.map(() => NaN);
    const change = leastSquares([
      ...across.map(([x, y, facing, moved]) => [x, y, 1, 0, 0, 0, -x * x, -x * y, facing, 0, moved]),
      ...down.map(([y, x, facing, moved]) => [0, 0, 0, x, y, 1, -x * y, -y * y, 0, facing, moved]),
    ]);
    marker = times(
      marker,
      [...change.slice(0, 8), 0].map((value, at) => value + Number(at % 4 === 0)),
    );
  }
  return marker.map((value) => value / marker[8]);
}

/** Each upright edge has its x and y in the unit square, its facing and its offset from x.
 * @param {(x: number, y: number) => number} sample */
function edges(sample) {
  const cells = RULES.cells + 2;
  const half = SAMPLES >> 1;
  const quarter = SAMPLES >> 2;
  const clear = range(SAMPLES).slice(quarter, -quarter);
  /** @param {number} at */
  const place = (at) => (at + 0.5 - (cells * SAMPLES) / 2) / (RULES.cells * SAMPLES);
  const rows = range(cells - 2).map((row) =>
    range(cells * SAMPLES).map(
      (x) => sum(clear.map((y) => sample(place(x), place((row + 1) * SAMPLES + y)))) / clear.length,
    ),
  );
  const centres = rows.map((row) => range(cells - 2).map((column) => row[(column + 1) * SAMPLES + half]));
  const middle = (Math.min(...centres.flat()) + Math.max(...centres.flat())) / 2;
  return rows.flatMap((profile, row) => {
    const white = [true, ...centres[row].map((value) => value > middle), true];
    return range(cells - 1)
      .filter((column) => white[column] !== white[column + 1])
      .map((column) => {
        const facing = white[column] ? -1 : 1;
        const start = column * SAMPLES + half;
        const slopes = range(SAMPLES - 1).map(
          (at) => Math.max((profile[start + at + 1] - profile[start + at]) * facing, 1e-6) ** 2,
        );
        const moved = sum(slopes.map((slope, at) => slope * (at + 1 - half))) / sum(slopes) / SAMPLES;
        return [
          (column + 1 - cells / 2) / RULES.cells,
          (row + 1.5 - cells / 2) / RULES.cells,
          facing,
          moved / RULES.cells,
        ];
      });
  });
}
