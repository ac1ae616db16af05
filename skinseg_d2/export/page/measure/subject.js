// The subject of a photo is the part that holds its skin. This repeats structures/subject.py.
import { connected, enclose } from "../photo/masks.js";
import { best, clip, round } from "../photo/numbers.js";
import { subject } from "../rules.json";

/** @import { Box, Plane, Size } from "../photo/planes.js" */
/** @import { Patch } from "../photo/masks.js" */

export const WHOLE = [0, 0, 1, 1];

/** The box around the patches is in shares of the frame. @param {Patch[]} patches @param {Size} frame */
export const around = (patches, frame) =>
  enclose(patches.map(({ box }) => box)).map((edge, at) => edge / (at % 2 ? frame.height : frame.width));

/** @param {Box} box */
export const sidesOf = (box) => [box[2] - box[0], box[3] - box[1]];

/** A box with these sides has the same centre, as far as the frame allows. @param {Box} box @param {number[]} sides */
export function widened(box, sides) {
  const [x, y] = sides.map((side, axis) => clip((box[axis] + box[axis + 2] - side) / 2, 0, 1 - side));
  return [x, y, x + sides[0], y + sides[1]];
}

/** @param {Plane} isSkin @param {number} aspect */
export function subjectBox(isSkin, aspect) {
  const { patches } = connected(isSkin);
  if (!patches.length) return null;
  const largest = best(patches, ({ area }) => area).area;
  const stretch = [aspect, 1];
  const box = around(
    patches.filter(({ area }) => area >= subject.MIN_PIECE * largest),
    isSkin,
  );
  const lengths = sidesOf(box).map(
    (side, axis) => Math.max(side * (1 + 2 * subject.MARGIN), 1 / subject.MAX_ZOOM) * stretch[axis],
  );
  const sides = lengths.map((length, axis) =>
    Math.min(Math.max(length, Math.max(...lengths) / 1.5) / stretch[axis], 1),
  );
  return sides[0] * sides[1] > subject.LARGE ? null : widened(box, sides);
}

/** @param {Box} box @param {Size} size @returns {Box} */
export function inPixels(box, { width, height }) {
  const left = Math.min(round(box[0] * width), width - 1);
  const top = Math.min(round(box[1] * height), height - 1);
  return [left, top, Math.max(round(box[2] * width), left + 1), Math.max(round(box[3] * height), top + 1)];
}
