// The page keeps visits and measured photos, and files them so that `skinseg pasi` takes them as they are.
import { sum } from "../photo/numbers.js";
import { NO_VALUE, pasi, tables } from "../rules.json";

/** @import { Point } from "../photo/geometry.js" */
/** @typedef {{ends: Point[], mm: number}} Ruler Its ends are in pixels of the full-size photo. */
/**
 * @typedef {object} Filing
 * @property {string} visit It is a visit's id, or "".
 * @property {string} region It is a PASI region, `TARGET` or "".
 * @property {number | null} covers The photo shows this percentage of its region.
 * @property {string} site It names a target lesion.
 */
/**
 * @typedef {object} Measured
 * @property {string} id It follows from the photo's content.
 * @property {import("../photo/planes.js").Size} size
 * @property {import("./outlines.js").Outlines} outlines
 * @property {string[]} reasons
 * @property {number} certainty
 * @property {import("../photo/markers.js").Marker | null} marker
 * @property {Blob} thumbnail
 */
/** @typedef {{name: string, added: number, edited: boolean, reviewed: boolean, markerMm: number | null, ruler: Ruler | null}} Handled */
/** @typedef {Measured & Filing & Handled} Entry An entry is a photo with all that is known of it. */
/** @typedef {{area: number | null, signs: Record<string, number>}} Grading A typed `area` is a percentage of the region. */
/** @typedef {{id: string, patient: string, date: string, name: string, regions: Record<string, Grading>}} Visit */

export const TARGET = "target";
export const REGIONS = Object.keys(pasi.REGION_WEIGHTS);
/** @type {Filing} */
export const UNFILED = { visit: "", region: "", covers: null, site: "" };

export const newId = () => crypto.getRandomValues(new BigUint64Array(1))[0].toString(36);

/** @param {string} name */
export const tidy = (name) => name.normalize("NFC").trim().replace(/\s+/g, " ");

/** Names that differ only in case or spaces are one. @param {string} one @param {string} other */
export function sameName(one, other) {
  const [a, b] = [one, other].map((name) =>
    name.normalize("NFKC").toUpperCase().toLowerCase().replaceAll(" ", "").replace(/\.+$/, ""),
  );
  return a === b;
}

/** The result is "" for a name that a spreadsheet will leave as it is. @param {string} name */
export function nameProblem(name) {
  if (tables.FORMULA_STARTS.includes(name[0]))
    return `A spreadsheet takes a name that starts with ${name[0]} for a formula. Start with a letter or digit.`;
  return name && NO_VALUE.includes(name.toLowerCase())
    ? `A spreadsheet takes “${name}” for an empty cell. Choose another name.`
    : "";
}

export function today() {
  const now = new Date();
  return new Date(now.getTime() - now.getTimezoneOffset() * 60_000).toISOString().slice(0, 10);
}

/** @param {Visit} visit @param {string} region @returns {Grading} */
export const gradingOf = (visit, region) => visit.regions[region] ?? { area: null, signs: {} };

/** A photo counts toward its visit once this holds. @param {Filing} filing */
export const isFiled = ({ visit, region, covers, site }) =>
  Boolean(visit && (region === TARGET ? site : region && covers));

/** No skin may count twice. The result says why this filing would, or is "". @param {Entry} entry @param {Iterable<Entry>} entries */
export function filingProblem(entry, entries) {
  if (!isFiled(entry)) return "";
  const others = [...entries].filter(
    (other) => other.id !== entry.id && other.visit === entry.visit && other.region === entry.region,
  );
  if (entry.region === TARGET) {
    const isTaken = others.some(({ site }) => sameName(site, entry.site));
    return isTaken
      ? `This visit already has a photo of “${entry.site}”. Give each lesion its own name.`
      : nameProblem(entry.site);
  }
  const taken = sum(others.map(({ covers }) => covers ?? 0));
  if (taken + (entry.covers ?? 0) <= 100 + pasi.COVER_ROUNDING) return "";
  return `Other photos of this visit already show ${Number(taken.toFixed(1))} % of the ${entry.region}. Together they can show at most 100 %.`;
}
