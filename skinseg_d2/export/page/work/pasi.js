// A visit's PASI is worked out here. This repeats clinical/pasi.py and clinical/visits.py.
import { sum } from "../photo/numbers.js";
import { pasi } from "../rules.json";
import { isWithheld, shareOf, sourceOf } from "./figures.js";
import { gradingOf, REGIONS } from "./records.js";

/** @import { Card } from "../measure/findings.js" */
/** @import { Entry, Grading, Visit } from "./records.js" */

/** @type {Record<string, string>} */
export const SIGN_WORDS = { erythema: "redness", induration: "thickness", scale: "scaling" };

/** @param {number} percent */
const areaScore = (percent) => (percent ? 1 + pasi.BAND_EDGES.filter((edge) => edge <= percent).length : 0);

/** Each part is the percentage of the region, and the percentage of that which is affected.
 * @param {number[][]} parts @param {Record<string, number>} signs */
export function scoreRegion(parts, signs) {
  const seen = sum(parts.map(([covers]) => covers));
  const whole = seen >= 100 - pasi.COVER_ROUNDING ? seen : 100;
  const affected = sum(parts.map(([covers, percent]) => covers * percent)) / whole;
  const [low, high] = [affected, affected + whole - seen].map((percent) => Number(percent.toFixed(9)));
  const score = areaScore(low) === areaScore(high) ? areaScore(low) : null;
  const ungraded = score === 0 ? [] : pasi.SIGNS.filter((sign) => !(sign in signs));
  const points = score === null || ungraded.length ? null : score * sum(Object.values(signs));
  return { seen, low, high, score, ungraded, points };
}

/** A missing region is unknown, not clear. @param {(number | null)[]} byRegion */
export function weightedSum(byRegion) {
  const weights = Object.values(pasi.REGION_WEIGHTS);
  return byRegion.includes(null)
    ? null
    : Number(sum(byRegion.map((value, at) => weights[at] * Number(value))).toFixed(6));
}

/** @param {Grading} grading @param {Entry[]} photos @param {Card} card */
function partsOf({ area, signs }, photos, card) {
  if (area !== null) return [[100, area]];
  const parts = photos.flatMap((entry) => {
    const share = shareOf(entry, card);
    if (share === null || !entry.covers) return [];
    const source = sourceOf(entry);
    const percent = source === "corrected" || share >= pasi.STRAY_SHARE ? 100 * share : 0;
    return [{ covers: entry.covers, percent, source }];
  });
  // A clinician saw disease in this region, so a model that marks none must not score it as clear.
  const isDoubted = Object.values(signs).some(Boolean) && !parts.some(({ percent }) => percent);
  return parts.filter(({ source }) => !isDoubted || source !== "model").map((part) => [part.covers, part.percent]);
}

/** @param {Entry[]} photos @param {number} seen @param {Card} card */
function areaLack(photos, seen, card) {
  if (photos.some(isWithheld)) return "check or retake a photo";
  if (photos.some(({ covers }) => !covers)) return "say how much of it each photo shows";
  if (photos.some((entry) => shareOf(entry, card) === null)) return "a photo has no normal skin marked";
  if (sum(photos.map(({ covers }) => covers ?? 0)) > seen) return "signs are graded, so review the clear photos";
  return seen ? `photos show only ${Number(seen.toFixed(1))} % of it` : "add a photo, or type the area";
}

/** Each region says what it still `lacks`. @param {Visit} visit @param {Entry[]} entries @param {Card} card */
export function scoreVisit(visit, entries, card) {
  const regions = REGIONS.map((name) => {
    const grading = gradingOf(visit, name);
    const photos = entries.filter((entry) => entry.visit === visit.id && entry.region === name);
    const state = scoreRegion(partsOf(grading, photos, card), grading.signs);
    const lacks = [];
    if (state.score === null) lacks.push(areaLack(photos, state.seen, card));
    if (state.low && state.ungraded.length)
      lacks.push(`grade ${state.ungraded.map((sign) => SIGN_WORDS[sign]).join(", ")}`);
    return { ...state, name, photos, lacks };
  });
  return {
    regions,
    pasi: weightedSum(regions.map(({ points }) => points)),
    bsa: weightedSum(regions.map(({ low, high }) => (low === high ? low : null))),
  };
}
