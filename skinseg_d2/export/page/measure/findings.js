// Findings are what a network saw, before any threshold. This repeats structures/findings.py.
import { bounds, tight } from "../photo/masks.js";
import { range, round } from "../photo/numbers.js";
import { above, bilinear, blank, crop } from "../photo/planes.js";
import { classes, findings } from "../rules.json";

/** @import { Box, Plane, Size } from "../photo/planes.js" */
/** @import { Placed } from "../photo/masks.js" */
/** @typedef {{values: Plane, extent: Box}} SoftMask */
/** @typedef {{classIndex: number, score: number, box: Box, mask: SoftMask}} Detection */
/** @typedef {{size: Size, detections?: Detection[], probabilities?: Plane[], strangeness?: number[], subject?: Box}} Findings */
/** @typedef {(window: Plane, done: number) => Promise<Findings>} Network `done` is the share of this look that is over. */
/**
 * @typedef {object} Card The model's card is as `run.json` has it.
 * @property {string} name
 * @property {string[]} class_names
 * @property {import("./framing.js").Framing} framing
 * @property {{score: number, pixel: number, min_area: number}} thresholds
 * @property {{limit: number | null, usual_faults: string[]}} familiarity
 */

export const { CERTAIN } = findings;
const UNSCALED = [1, 1];

/** @param {Card} card */
export const marksSkin = (card) => card.class_names.includes(classes.NORMAL_SKIN);

/** @param {Card} card */
export const lesionClasses = (card) => card.class_names.length - Number(marksSkin(card));

/** @param {Detection[]} detections */
export const bestFirst = (detections) => detections.toSorted((a, b) => b.score - a.score);

/** The mask is placed in a frame of `size`, `scale` (x, y) times its own.
 * @param {SoftMask} mask @param {Size} size @returns {Placed} */
export function resample({ values, extent }, size, scale = UNSCALED) {
  const [x1, y1, x2, y2] = extent.map((edge, at) => edge * scale[at % 2]);
  const left = Math.max(round(x1), 0);
  const top = Math.max(round(y1), 0);
  const width = Math.min(round(x2), size.width) - left;
  const height = Math.min(round(y2), size.height) - top;
  if (width <= 0 || height <= 0) return { ...blank({ width: 0, height: 0 }), left: 0, top: 0 };
  const steps = [values.width / (x2 - x1), values.height / (y2 - y1)];
  const box = [left - x1, top - y1, left + width - x1, top + height - y1].map((edge, at) => edge * steps[at % 2]);
  return { ...bilinear(values, { width, height }, box), left, top };
}

/** @param {SoftMask} mask @param {Size} size */
export function cut(mask, size, scale = UNSCALED) {
  const values = resample(mask, size, scale);
  return tight(above(values, CERTAIN >> 1), values.left, values.top);
}

/** @param {Detection} detection @param {number} left @param {number} top @returns {Detection} */
export function moved(detection, left, top, scale = UNSCALED) {
  /** @param {Box} box */
  const move = (box) => box.map((edge, at) => edge * scale[at % 2] + (at % 2 ? top : left));
  return { ...detection, box: move(detection.box), mask: { ...detection.mask, extent: move(detection.mask.extent) } };
}

/** @param {import("onnxruntime-web").InferenceSession.ReturnType} outputs @param {Size} size @returns {Findings} */
export function fromOutputs(outputs, size) {
  /** @param {string} name */
  const numbers = (name) => Array.from(/** @type {ArrayLike<number | bigint>} */ (outputs[name].data), Number);
  /** @param {string} name */
  const planes = (name) => {
    const [count, height, width] = outputs[name].dims;
    const data = /** @type {Uint8Array} */ (outputs[name].data);
    return range(count).map((at) => ({
      width,
      height,
      data: data.subarray(at * width * height, (at + 1) * width * height),
    }));
  };
  let detections;
  if (outputs.boxes) {
    const boxes = numbers("boxes");
    const scores = numbers("scores");
    const indices = numbers("classes");
    detections = planes("masks").map((mask, at) => ({
      classIndex: indices[at],
      score: scores[at],
      box: boxes.slice(4 * at, 4 * at + 4),
      mask: trimmed(mask, size),
    }));
  }
  return {
    size,
    detections: detections && bestFirst(detections),
    probabilities: outputs.probabilities && planes("probabilities"),
    strangeness: outputs.strangeness && numbers("strangeness"),
  };
}

/** @param {Plane} mask @param {Size} size @returns {SoftMask} */
function trimmed(mask, size) {
  const [x1, y1, x2, y2] = bounds(mask);
  const cell = [size.width / mask.width, size.height / mask.height];
  const box = [Math.max(x1 - 1, 0), Math.max(y1 - 1, 0), Math.min(x2 + 1, mask.width), Math.min(y2 + 1, mask.height)];
  return { values: crop(mask, box), extent: box.map((edge, at) => edge * cell[at % 2]) };
}
