// Outlines give a count, a share and an area here, as in structures/segmentation.py and photo/scale.py.
import { marksSkin } from "../measure/findings.js";
import { determinant, distance, enlarging, inverse, times } from "../photo/geometry.js";
import { areaOf } from "../photo/planes.js";
import { markers, segmentation } from "../rules.json";
import { byLesion, lesionRuns, pixelsIn, runsOf } from "./outlines.js";

/** @import { Card } from "../measure/findings.js" */
/** @import { Outlines } from "./outlines.js" */
/** @import { Entry, Ruler } from "./records.js" */
/** @typedef {{count: number, hasSpecks: boolean, share: number | null, skin: number}} Figures `skin` is its share of the frame. */

/** @type {WeakMap<Outlines, Figures>} */
const known = new WeakMap();

/** @param {Outlines} outlines @param {Card} card @returns {Figures} */
export function figuresOf(outlines, card) {
  let figures = known.get(outlines);
  if (!figures) {
    const runs = runsOf(outlines);
    const lesions = lesionRuns(runs, card);
    const skin = pixelsIn(runs) / areaOf(outlines);
    const share = marksSkin(card) && skin > segmentation.MIN_SKIN_SHARE ? pixelsIn(lesions) / pixelsIn(runs) : null;
    figures = { count: byLesion(lesions).length, hasSpecks: lesions.some(({ lesion }) => !lesion), share, skin };
    known.set(outlines, figures);
  }
  return figures;
}

/** A doubted photo has no figures until a person has reviewed it. @param {Entry} entry */
export const isWithheld = (entry) => entry.reasons.length > 0 && !entry.reviewed;

/** The result is one of `cells.OUTLINES`. @param {Entry} entry */
export const sourceOf = (entry) => (!entry.reviewed ? "model" : entry.edited ? "corrected" : "reviewed");

/** Lesions on background alone are likelier unfinished outlines than skin that is all affected.
 * @param {Entry} entry @param {Card} card */
export function shareOf(entry, card) {
  const { share, skin } = figuresOf(entry.outlines, card);
  return isWithheld(entry) || (sourceOf(entry) === "corrected" && share === 1 && skin < 1) ? null : share;
}

/** @param {Ruler} ruler */
export const pixelsPerMm = ({ ends, mm }) => distance(ends[0], ends[1]) / mm;

/** The result is cm², or a key of `NO_AREA`, or null with no scale. A ruler wins over a marker.
 * @param {Pick<Entry, "outlines" | "size" | "marker" | "markerMm" | "ruler">} entry @param {Card} card
 * @returns {number | keyof typeof markers.NO_AREA | null} */
export function areaCm2({ outlines, size, marker, markerMm, ruler }, card) {
  const runs = lesionRuns(runsOf(outlines), card);
  const across = size.width / outlines.width;
  const down = size.height / outlines.height;
  if (ruler) return (pixelsIn(runs) * across * down) / pixelsPerMm(ruler) ** 2 / 100;
  if (marker?.fault) return marker.fault;
  if (!marker || !markerMm) return null;
  const toMarker = times(inverse(marker.toPhoto), enlarging(across, down));
  const [perX, perY, atOrigin] = toMarker.slice(6);
  let area = 0;
  let distances = 0;
  for (const { x, y, length } of runs) {
    const near = perX * (x - 0.5) + perY * y + atOrigin;
    const far = near + perX * length;
    if (Math.min(near, far) <= 0) return "marker_far";
    area += (length * (near + far)) / (2 * near ** 2 * far ** 2);
    distances +=
      length *
      distance([(x + length / 2) * across - 0.5, (y + 0.5) * down - 0.5], [marker.toPhoto[2], marker.toPhoto[5]]);
  }
  return distances > marker.reach * pixelsIn(runs)
    ? "marker_far"
    : (Math.abs(determinant(toMarker)) * area * markerMm ** 2) / 100;
}
