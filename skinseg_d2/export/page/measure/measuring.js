// A photo becomes outlines here, with the reasons to doubt them. This repeats structures/measuring.py.
import { sum } from "../photo/numbers.js";
import { areaOf, crop, fitted, longSide } from "../photo/planes.js";
import { photoFaults } from "../photo/quality.js";
import { measuring, quality } from "../rules.json";
import { figuresOf } from "../work/figures.js";
import { MAX_SIDE, toOutlines } from "../work/outlines.js";
import { CERTAIN, marksSkin } from "./findings.js";
import { isWhole } from "./framing.js";
import { cutOut, look, sizeOf } from "./looking.js";
import { classProbabilities, findLesions, labelMap, lesionProbability } from "./postprocessing.js";
import { inPixels, WHOLE } from "./subject.js";

/** @import { Size } from "../photo/planes.js" */
/** @import { Photo } from "../photo/read.js" */
/** @import { Card, Findings, Network } from "./findings.js" */

/** @param {Photo} photo @param {Card} card @param {Network} network */
export async function measure(photo, card, network) {
  const findings = await look(photo, card, network);
  const subject = findings.subject ?? WHOLE;
  const labels = labelMap(findings, fitted(photo.size, MAX_SIDE), card);
  const outlines = toOutlines(labels, findLesions(findings, card), findings.size, card);
  const half = quality.JUDGED_SIDE >> 1;
  const { limit, usual_faults } = card.familiarity;
  const pixels = subject === WHOLE ? photo.pixels : cutOut(photo, subject, { width: half, height: half });
  const faults = [
    ...sizeFaults(sizeOf(subject, photo.size), card),
    ...photoFaults(pixels, crop(labels, inPixels(subject, labels))),
  ];
  const reasons = faults.filter((fault) => !usual_faults.includes(fault));
  if (marksSkin(card) && figuresOf(outlines, card).share === null)
    return { outlines, reasons: [...reasons, "no_skin"], certainty: 0 };
  if (limit && findings.strangeness && findings.strangeness[0] > limit * findings.strangeness[1])
    reasons.push("unfamiliar");
  const certainty = certaintyOf(findings, card);
  if (certainty < (marksSkin(card) ? measuring.MIN_CERTAINTY : measuring.MIN_DICE_CERTAINTY)) reasons.push("unstable");
  return { outlines, reasons, certainty };
}

/** @param {Size} size @param {Card} card */
function sizeFaults(size, { framing }) {
  const needed = Math.max(framing.tile_height, framing.tile_width) || framing.long_side || framing.window;
  const faults = longSide(size) * measuring.MAX_ENLARGEMENT < needed ? ["too_small"] : [];
  if (framing.tile_height && !framing.source_side && isWhole(framing, size)) faults.push("unknown_scale");
  return faults;
}

/** @param {Findings} findings @param {Card} card */
function certaintyOf(findings, card) {
  const planes = classProbabilities(findings, card);
  const lesion = lesionProbability(planes, card);
  const levels = Float64Array.from(lesion.data, (value) => value / CERTAIN);
  if (marksSkin(card)) {
    const skin = sum(planes.map(({ data }) => sum(data))) / CERTAIN;
    return 1 - sum(levels.map((level) => Math.min(level, 1 - level))) / Math.max(skin, 1);
  }
  const threshold = findings.probabilities ? card.thresholds.pixel : card.thresholds.score;
  const marked = levels.filter((level) => level > threshold);
  const [shared, expected] = [marked, levels].map((own) => sum(own.filter((level) => level >= measuring.HAZE)));
  const slack = measuring.NEGLIGIBLE * areaOf(lesion);
  return (2 * shared + slack) / (expected + marked.length + slack);
}
