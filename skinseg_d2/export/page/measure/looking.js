// A network looks at a photo, at its skin, and closely at small lesions. This repeats structures/looking.py.
import { connected } from "../photo/masks.js";
import { round, sum } from "../photo/numbers.js";
import { above, added, areaOf, bilinear, blank, crop, paste } from "../photo/planes.js";
import { looking } from "../rules.json";
import { bestFirst, CERTAIN, lesionClasses, marksSkin, moved } from "./findings.js";
import { followsSubject, scanAt, workingSize } from "./framing.js";
import { classProbabilities, lesionProbability } from "./postprocessing.js";
import { around, inPixels, sidesOf, subjectBox, WHOLE, widened } from "./subject.js";

/** @import { Box, Size } from "../photo/planes.js" */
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
  const sides = [width, height],
    frame = sidesOf(box).map((share, axis) => round(sides[axis] / share));
  const [x, y] = frame.map((length, axis) => Math.min(round(box[axis] * length), length - sides[axis]));
  return [x, y, x + width, y + height].map((edge, at) => edge / frame[at % 2]);
}

/** @param {Findings} findings @param {Card} card */
function aroundSmallLesions(findings, card) {
  const { window } = card.framing,
    windows = areaOf(findings.size) / window ** 2;
  const isLesion = above(lesionProbability(classProbabilities(findings, card), card), looking.FAINT * CERTAIN);
  const { patches } = connected(isLesion);
  const small = patches.filter(({ area }) => area < (looking.SMALL_LESION * areaOf(isLesion)) / windows);
  const [smallArea, allArea] = [small, patches].map((some) => sum(some.map(({ area }) => area)));
  if (small.length < looking.SMALL_COUNT && smallArea <= looking.SMALL_SHARE * allArea) return null;
  const box = around(small, isLesion),
    one = [findings.size.width, findings.size.height].map((side) => window / looking.ZOOM / side);
  return widened(
    box,
    sidesOf(box).map((side, axis) => (side < 0.8 * one[axis] ? one[axis] : 1)),
  );
}

/** @param {Findings} wide @param {Findings} close @param {Box} box @param {Card} card @returns {Findings} */
function refined(wide, close, box, card) {
  const [left, top, right, bottom] = inPixels(box, wide.size);
  const probabilities = close.probabilities?.map((plane, index) => {
    const whole = bilinear((wide.probabilities ?? [])[index], wide.size),
      finer = bilinear(plane, { width: right - left, height: bottom - top });
    paste(whole, finer, left, top, (under, over) =>
      round(under * (1 - looking.CLOSE_WEIGHT) + over * looking.CLOSE_WEIGHT),
    );
    return whole;
  });
  const edges = box.map((edge, at) => edge * (at % 2 ? wide.size.height : wide.size.width));
  /** @param {Detection} found */
  const isClose = ({ box, classIndex }) => {
    const [width, height] = sidesOf(box),
      centre = [box[0] + width / 2, box[1] + height / 2];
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
  const { width, height } = findings.size,
    [across, down] = sidesOf(box);
  const size = { width: round(width / across), height: round(height / down) };
  const left = round(box[0] * size.width),
    top = round(box[1] * size.height);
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
