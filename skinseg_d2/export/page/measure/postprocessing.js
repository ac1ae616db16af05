// Findings become a label map and its lesions here. This repeats structures/postprocessing.py.
import { eachPixel, tight } from "../photo/masks.js";
import { best, range } from "../photo/numbers.js";
import { above, added, bilinear, blank, nearestPlaces, paste } from "../photo/planes.js";
import { postprocessing } from "../rules.json";
import { CERTAIN, cut, lesionClasses, marksSkin, resample } from "./findings.js";
import { splitLesions } from "./splitting.js";

/** @import { Plane, Size } from "../photo/planes.js" */
/** @import { Card, Findings } from "./findings.js" */

/** @param {Findings} findings @param {Size} size @param {Card} card */
export function labelMap(findings, size, card) {
  if (findings.probabilities) return semanticLabels(findings.probabilities, size, card);
  const labels = blank(size);
  const scale = [size.width / findings.size.width, size.height / findings.size.height];
  const counted = (findings.detections ?? []).filter(({ score }) => score >= card.thresholds.score);
  for (const { classIndex, mask } of counted.sort((a, b) => b.classIndex - a.classIndex)) {
    eachPixel(cut(mask, size, scale), size.width, (at) => void (labels.data[at] = classIndex + 1));
  }
  return labels;
}

/** @param {Plane[]} planes @param {Size} size @param {Card} card */
function semanticLabels(planes, size, card) {
  const lesion = lesionProbability(planes, card);
  const level = Math.floor(card.thresholds.pixel * CERTAIN);
  const indices = range(lesionClasses(card));
  const likeliest = lesion.data.map((_, at) => 1 + best(indices, (index) => planes[index].data[at]));
  const labels = bilinear(lesion, size);
  const data = labels.data;
  const skinLabel = planes.length;
  const half = CERTAIN >> 1;
  const skin = marksSkin(card)
    ? bilinear(added([lesion, planes[skinLabel - 1]]), size).data
    : new Uint8Array(data.length);
  const columns = nearestPlaces(size.width, lesion.width);
  nearestPlaces(size.height, lesion.height).forEach((row, y) => {
    for (let x = 0, at = y * size.width; x < columns.length; x++, at++) {
      data[at] = data[at] > level ? likeliest[row * lesion.width + columns[x]] : skin[at] > half ? skinLabel : 0;
    }
  });
  return labels;
}

/** @param {Plane[]} planes @param {Card} card */
export const lesionProbability = (planes, card) => added(planes.slice(0, lesionClasses(card)));

/** @param {Findings} findings @param {Card} card */
export function classProbabilities(findings, card) {
  if (findings.probabilities) return findings.probabilities;
  const planes = card.class_names.map(() => blank(findings.size));
  for (const { classIndex, mask, score } of findings.detections ?? []) {
    const part = resample(mask, findings.size);
    paste(planes[classIndex], part, part.left, part.top, (under, over) => Math.max(under, over * score));
  }
  return planes;
}

/** The lesions' masks are disjoint, and lie in the working frame. @param {Findings} findings @param {Card} card */
export function findLesions(findings, card) {
  if (!findings.probabilities) return distinctLesions(findings, card);
  const probability = added(
    findings.probabilities.slice(0, lesionClasses(card)).map((plane) => bilinear(plane, findings.size)),
  );
  const isLesion = above(probability, Math.floor(card.thresholds.pixel * CERTAIN));
  const pieces = splitLesions(isLesion, probability, findings.detections && distinctLesions(findings, card));
  return pieces.filter((piece) => piece.area >= card.thresholds.min_area);
}

/** @param {Findings} findings @param {Card} card */
function distinctLesions({ detections, size }, card) {
  const taken = blank(size).data;
  return (detections ?? []).flatMap((detection) => {
    if (detection.classIndex >= lesionClasses(card) || detection.score < card.thresholds.score) return [];
    const mask = cut(detection.mask, size);
    const { left, top, width } = mask;
    const data = mask.data.map(
      (set, at) => set & ~taken[(top + Math.floor(at / width)) * size.width + left + (at % width)],
    );
    const own = tight({ ...mask, data }, left, top);
    if (own.area <= postprocessing.MIN_NEW_SHARE * mask.area) return [];
    eachPixel(own, size.width, (at) => void (taken[at] = 1));
    return [own];
  });
}
