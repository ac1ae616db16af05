// The work becomes the sheet that `skinseg pasi` reads, and the COCO file that `skinseg data merge` reads.
import { nearestPlaces } from "../photo/planes.js";
import { pasi, tables } from "../rules.json";
import { areaCm2, isWithheld, pixelsPerMm, sourceOf } from "./figures.js";
import { fromRuns, labelOf, lesionRuns, pieces, runsOf, toCells } from "./outlines.js";
import { gradingOf, isFiled, REGIONS, TARGET } from "./records.js";

/** @import { Card } from "../measure/findings.js" */
/** @import { Entry, Visit } from "./records.js" */
/** @typedef {Entry & {photoPath: string, labelsPath: string}} Packed */
/** @typedef {Record<string, string | number | null | undefined>} Row */

const COLUMNS = [
  ...["patient", "date", "visit", "region", "photo", "covers_percent", "area_percent", ...pasi.SIGNS],
  ...["label_map", "outlines", "review_reasons", "site", "area_cm2", "pixels_per_mm"],
];

/** The result is "" if no visit has a row. @param {Visit[]} visits @param {Packed[]} entries @param {Card} card */
export function visitsCsv(visits, entries, card) {
  const rows = visits.flatMap((visit) => {
    const graded = REGIONS.flatMap((region) => {
      const { area, signs } = gradingOf(visit, region);
      return area !== null || Object.keys(signs).length
        ? [{ region, area_percent: area === null ? "" : `${area}%`, ...signs }]
        : [];
    });
    const photos = entries
      .filter((entry) => entry.visit === visit.id && isFiled(entry))
      .map((entry) => photoRow(entry, card));
    return [...graded, ...photos].map(
      (row) => /** @type {Row} */ ({ patient: visit.patient, date: visit.date, visit: visit.name, ...row }),
    );
  });
  const lines = [COLUMNS, ...rows.map((row) => COLUMNS.map((column) => cell(row[column])))];
  return rows.length ? `\ufeff${lines.map((line) => `${line.join(",")}\r\n`).join("")}` : "";
}

/** @param {Row[string]} value */
function cell(value) {
  const text = String(value ?? "");
  const safe = tables.FORMULA_STARTS.includes(text.trimStart()[0]) ? `'${text}` : text;
  return /[",;\t\r\n]/.test(safe) ? `"${safe.replaceAll('"', '""')}"` : safe;
}

/** @param {Packed} entry @param {Card} card @returns {Row} */
function photoRow(entry, card) {
  const reasons = isWithheld(entry) ? entry.reasons.join(" ") : "";
  const row = {
    photo: entry.photoPath,
    label_map: entry.labelsPath,
    outlines: sourceOf(entry),
    review_reasons: reasons,
  };
  if (entry.region !== TARGET) return { ...row, region: entry.region, covers_percent: `${entry.covers}%` };
  if (entry.ruler) return { ...row, site: entry.site, pixels_per_mm: pixelsPerMm(entry.ruler).toFixed(4) };
  const area = isWithheld(entry) ? null : areaCm2(entry, card);
  return { ...row, site: entry.site, area_cm2: typeof area === "number" ? area.toFixed(4) : "" };
}

/** The text comes in parts. @param {Visit[]} visits @param {Packed[]} entries @param {Card} card */
export function cocoJson(visits, entries, card) {
  const images = entries.map((entry, index) => ({
    id: index + 1,
    file_name: entry.photoPath.split("/")[1],
    ...entry.size,
    label_frame: "upright",
    group: visits.find(({ id }) => id === entry.visit)?.patient,
    status: !entry.reviewed ? "model-labelled" : lesionRuns(runsOf(entry.outlines), card).length ? "labelled" : "clear",
  }));
  const categories = card.class_names.map((name, index) => ({ id: index + 1, name }));
  let count = 0;
  const annotations = entries.flatMap((entry, index) =>
    objectsOf(entry, card).map(
      (object) => `${count ? "," : ""}${JSON.stringify({ id: ++count, image_id: index + 1, ...object })}`,
    ),
  );
  return [
    `{"images":${JSON.stringify(images)},"categories":${JSON.stringify(categories)},"annotations":[`,
    ...annotations,
    "]}",
  ];
}

/** Each lesion, each speck and the skin get a run-length mask down the columns of the full-size photo.
 * @param {Entry} entry @param {Card} card */
function objectsOf({ outlines, size }, card) {
  const runs = runsOf(outlines);
  const last = runs.reduce((highest, { lesion }) => Math.max(highest, lesion), 0);
  const specks = pieces(lesionRuns(runs, card).filter(({ lesion }) => !lesion));
  specks.forEach((piece, index) => piece.forEach((run) => (run.lesion = last + index + 1)));
  const { data, width } = toCells(fromRuns(outlines, runs));
  const rows = nearestPlaces(size.height, outlines.height);
  /** @type {Map<number, {counts: number[], end: number, area: number, box: number[]}>} */
  const objects = new Map();
  nearestPlaces(size.width, width).forEach((column, x) => {
    for (let top = 0, y = 0; top < rows.length; top = y) {
      const cell = data[rows[top] * width + column];
      while (y < rows.length && data[rows[y] * width + column] === cell) y++;
      if (!cell) continue;
      const object = objects.get(cell) ?? { counts: [], end: 0, area: 0, box: [x, top, x, y] };
      const start = x * rows.length + top;
      if (object.area && start === object.end) object.counts[object.counts.length - 1] += y - top;
      else object.counts.push(start - object.end, y - top);
      const box = [object.box[0], Math.min(object.box[1], top), x + 1, Math.max(object.box[3], y)];
      objects.set(cell, { counts: object.counts, end: start + y - top, area: object.area + y - top, box });
    }
  });
  return [...objects].map(([cell, { counts, end, area, box }]) => ({
    category_id: labelOf(cell),
    iscrowd: 0,
    area,
    bbox: [box[0], box[1], box[2] - box[0], box[3] - box[1]],
    segmentation: {
      size: [size.height, size.width],
      counts: end < size.height * size.width ? [...counts, size.height * size.width - end] : counts,
    },
  }));
}
