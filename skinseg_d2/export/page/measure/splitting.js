// A lesion mask is cut into lesions here. This repeats structures/splitting.py.
import { boxOf, connected, eachPixel, numbered, spread, tight, within } from "../photo/masks.js";
import { best, range, round } from "../photo/numbers.js";
import { blank, crop } from "../photo/planes.js";
import { splitting } from "../rules.json";

/** @import { Plane, Size } from "../photo/planes.js" */
/** @import { BoxMask } from "../photo/masks.js" */

/** A patch is shared among the `seeds` that lie mostly in it or, with no `seeds`, among its bulges.
 * @param {Plane} isLesion @param {Plane} probability @param {BoxMask[]} [seeds] */
export function splitLesions(isLesion, probability, seeds) {
  const { numbers, patches } = connected(isLesion);
  const homes = (seeds ?? []).map((seed) => {
    const shares = new Int32Array(patches.length + 1);
    eachPixel(seed, isLesion.width, (at) => void shares[numbers[at]]++);
    const home = best(range(shares.length), (number) => number && shares[number]);
    return shares[home] > seed.area / 2 ? home : 0;
  });
  return patches.flatMap(({ box }, index) => {
    const patch = numbered(numbers, isLesion.width, index + 1, box);
    const centres =
      seeds?.filter((_, at) => homes[at] === index + 1).map((seed) => within(seed, box)) ??
      bulges(patch, crop(probability, box));
    return centres.length > 1 ? shareOut(patch, centres) : [patch];
  });
}

/** @param {BoxMask} patch @param {Plane} probability */
function bulges(patch, probability) {
  const { width } = patch;
  const outside = new Int32Array((width + 2) * (patch.height + 2)).fill(1);
  eachPixel({ ...patch, left: 1, top: 1 }, width + 2, (at) => void (outside[at] = 0));
  const distances = spread(outside, width + 2);
  /** @param {number} x @param {number} y */
  const depth = (x, y) => distances[(y + 1) * (width + 2) + x + 1];
  /** @param {number} x @param {number} y */
  const height = (x, y) =>
    x < 0 || y < 0 || x >= width || y >= patch.height ? 0 : Math.fround(depth(x, y) * probability.data[y * width + x]);
  const around = range(25);
  const candidates = [];
  for (let y = 0; y < patch.height; y++) {
    for (let x = 0; x < width; x++) {
      const top = height(x, y);
      if (depth(x, y) < splitting.MIN_RADIUS) continue;
      if (around.every((at) => height(x + (at % 5) - 2, y + Math.floor(at / 5) - 2) <= top))
        candidates.push({ x, y, top });
    }
  }
  /** @type {typeof candidates} */
  const peaks = [];
  for (const point of candidates.sort((a, b) => b.top - a.top)) {
    const isApart = peaks.every((peak) => {
      const across = peak.x - point.x;
      const down = peak.y - point.y;
      const steps = Math.max(Math.abs(across), Math.abs(down));
      const line = range(steps + 1).map((at) =>
        height(round(point.x + at * (across / steps)), round(point.y + at * (down / steps))),
      );
      return Math.min(...line) < splitting.WAIST * point.top;
    });
    if (isApart) peaks.push(point);
  }
  return peaks.map(({ x, y }) => disc(x, y, Math.floor(depth(x, y) / 2), patch));
}

/** @param {number} x @param {number} y @param {number} radius @param {Size} size */
function disc(x, y, radius, size) {
  const side = 2 * radius + 1;
  const mask = blank({ width: side, height: side });
  for (let row = 0; row < side; row++) {
    const reach = round(Math.sqrt(radius ** 2 - (row - radius) ** 2));
    const middle = row * side + radius;
    mask.data.fill(1, middle - reach, middle + reach + 1);
  }
  return within(tight(mask, x - radius, y - radius), [0, 0, size.width, size.height]);
}

/** @param {BoxMask} patch @param {BoxMask[]} centres */
function shareOut(patch, centres) {
  const owners = new Int32Array(patch.data.length);
  const box = boxOf({ ...patch, left: 0, top: 0 });
  centres.forEach((centre, index) => eachPixel(centre, patch.width, (at) => void (owners[at] = index + 1)));
  spread(owners, patch.width);
  const inside = owners.map((owner, at) => owner * patch.data[at]);
  return centres
    .map((_, index) => numbered(inside, patch.width, index + 1, box))
    .filter((piece) => piece.area)
    .map((piece) => ({ ...piece, left: piece.left + patch.left, top: piece.top + patch.top }));
}
