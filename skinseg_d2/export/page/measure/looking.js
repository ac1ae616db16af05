// A network looks at a photo, at its skin, and closely at small lesions. This repeats structures/looking.py.
import { connected, dilated } from "../photo/masks.js";
import { round, sum } from "../photo/numbers.js";
import { above, added, areaOf, bilinear, blank, crop, paste } from "../photo/planes.js";
import { looking } from "../rules.json";
import { bestFirst, CERTAIN, lesionClasses, marksSkin, moved } from "./findings.js";
import { followsSubject, scanAt, workingSize } from "./framing.js";
import { classProbabilities, lesionProbability } from "./postprocessing.js";
import { around, inPixels, sidesOf, subjectBox, WHOLE, widened } from "./subject.js";

/** @import { Box, Plane, Size } from "../photo/planes.js" */
/** @import { Photo } from "../photo/read.js" */
/** @import { Card, Detection, Findings, Network } from "./findings.js" */

/** @param {Photo} photo @param {Card} card @param {Network} network */
export async function look(photo, card, network) {
  const { framing } = card;
  let findings = await scanAt(framing, photo.pixels, workingSize(framing, photo.size), network);
  if (!followsSubject(framing)) return findings;
  let subject = WHOLE;
  if (marksSkin(card)) {
    const box = subjectBox(
      above(added(classProbabilities(findings, card)), CERTAIN >> 1),
      photo.size.width / photo.size.height,
    );
    if (box) {
      const size = workingSize(framing, sizeOf(box, photo.size));
      subject = onWholePixels(box, size);
      findings = await scanAt(framing, cutOut(photo, subject, size), size, network);
    }
  }
  const box = aroundSmallLesions(findings, card);
  if (box) {
    const zoomed = sizeOf(box, {
      width: round(findings.size.width * looking.ZOOM),
      height: round(findings.size.height * looking.ZOOM),
    });
    const size = { width: Math.max(zoomed.width, framing.window), height: Math.max(zoomed.height, framing.window) };
    const inPhoto = box.map((edge, at) => subject[at % 2] + edge * sidesOf(subject)[at % 2]);
    findings = refined(findings, await scanAt(framing, cutOut(photo, inPhoto, size), size, network), box, card);
  }
  return subject === WHOLE ? findings : inWholePhoto(findings, subject);
}

/** @param {Box} box @param {Size} size */
export function sizeOf(box, size) {
  const [across, down] = sidesOf(box);
  return { width: Math.max(round(across * size.width), 1), height: Math.max(round(down * size.height), 1) };
}

/** @param {Photo} photo @param {Box} box @param {Size} atLeast */
export function cutOut(photo, box, atLeast) {
  const [across, down] = sidesOf(box);
  const pixels = photo.covering({ width: Math.ceil(atLeast.width / across), height: Math.ceil(atLeast.height / down) });
  return crop(pixels, inPixels(box, pixels));
}

/** @param {Box} box @param {Size} size */
function onWholePixels(box, { width, height }) {
  const sides = [width, height];
  const frame = sidesOf(box).map((share, axis) => round(sides[axis] / share));
  const [x, y] = frame.map((length, axis) => Math.min(round(box[axis] * length), length - sides[axis]));
  return [x, y, x + width, y + height].map((edge, at) => edge / frame[at % 2]);
}

/** The planes show a frame of `size`. @param {Plane[]} planes @param {Size} size @param {Card} card */
function faintPatches(planes, size, card) {
  const isLesion = above(lesionProbability(planes, card), looking.FAINT * CERTAIN);
  const limit = (looking.SMALL_LESION * areaOf(isLesion)) / (areaOf(size) / card.framing.window ** 2);
  const { numbers, patches } = connected(isLesion);
  return { numbers, patches, isSmall: patches.map(({ area }) => area < limit) };
}

/** @param {Findings} findings @param {Card} card */
function aroundSmallLesions(findings, card) {
  const { window } = card.framing;
  const planes = classProbabilities(findings, card);
  const { patches, isSmall } = faintPatches(planes, findings.size, card);
  const small = patches.filter((_, index) => isSmall[index]);
  const [smallArea, allArea] = [small, patches].map((some) => sum(some.map(({ area }) => area)));
  if (small.length < looking.SMALL_COUNT && smallArea <= looking.SMALL_SHARE * allArea) return null;
  const box = around(small, planes[0]);
  const one = [findings.size.width, findings.size.height].map((side) => window / looking.ZOOM / side);
  return widened(
    box,
    sidesOf(box).map((side, axis) => (side < 0.8 * one[axis] ? one[axis] : 1)),
  );
}

/** The close look counts only near small lesions.
 * @param {Plane[]} wide @param {Plane[]} close @param {Size} size @param {Box} box @param {Card} card */
function blended(wide, close, size, box, card) {
  const [left, top, right, bottom] = inPixels(box, size);
  const planes = wide.map((plane) => bilinear(plane, size));
  const finer = planes.map((plane, index) => {
    const copy = { ...plane, data: plane.data.slice() };
    paste(copy, bilinear(close[index], { width: right - left, height: bottom - top }), left, top, (_, over) => over);
    return copy;
  });
  const near = blank(size);
  for (const { numbers, isSmall } of [planes, finer].map((own) => faintPatches(own, size, card))) {
    numbers.forEach((number, at) => number && isSmall[number - 1] && (near.data[at] = 1));
  }
  const isNear = dilated(near, looking.REACH).data;
  const weight = looking.CLOSE_WEIGHT;
  return planes.map((plane, index) => ({
    ...plane,
    data: plane.data.map((value, at) =>
      isNear[at] ? round(weight * finer[index].data[at] + (1 - weight) * value) : value,
    ),
  }));
}

/** @param {Findings} wide @param {Findings} close @param {Box} box @param {Card} card @returns {Findings} */
function refined(wide, close, box, card) {
  const probabilities =
    wide.probabilities && close.probabilities && blended(wide.probabilities, close.probabilities, wide.size, box, card);
  const edges = box.map((edge, at) => edge * (at % 2 ? wide.size.height : wide.size.width));
  /** @param {Detection} found */
  const isClose = ({ box, classIndex }) => {
    const [width, height] = sidesOf(box);
    const centre = [box[0] + width / 2, box[1] + height / 2];
    const isInside = centre.every((place, axis) => place >= edges[axis] && place <= edges[axis + 2]);
    return (
      classIndex < lesionClasses(card) && width * height < looking.SMALL_LESION * card.framing.window ** 2 && isInside
    );
  };
  const scale = [(edges[2] - edges[0]) / close.size.width, (edges[3] - edges[1]) / close.size.height];
  const small = (close.detections ?? []).map((found) => moved(found, edges[0], edges[1], scale)).filter(isClose);
  const detections = wide.detections && bestFirst([...wide.detections.filter((found) => !isClose(found)), ...small]);
  return { ...wide, detections, probabilities };
}

/** @param {Findings} findings @param {Box} box @returns {Findings} */
function inWholePhoto(findings, box) {
  const { width, height } = findings.size;
  const [across, down] = sidesOf(box);
  const size = { width: round(width / across), height: round(height / down) };
  const left = round(box[0] * size.width);
  const top = round(box[1] * size.height);
  const probabilities = findings.probabilities?.map((plane) => {
    const whole = blank(size);
    paste(whole, bilinear(plane, findings.size), left, top, (_, over) => over);
    return whole;
  });
  return {
    ...findings,
    size,
    probabilities,
    detections: findings.detections?.map((found) => moved(found, left, top)),
    subject: box,
  };
}
