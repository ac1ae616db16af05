// A person's corrections change the outlines here.
import { lesionClasses, marksSkin } from "../measure/findings.js";
import { best, clip } from "../photo/numbers.js";
import { areaOf } from "../photo/planes.js";
import { segmentation } from "../rules.json";
import {
  byLesion,
  cellOf,
  cellRuns,
  fromRuns,
  labelOf,
  lesionOf,
  lesionRuns,
  pieces,
  pixelsIn,
  runsOf,
  toCells,
} from "./outlines.js";

/** @import { Card } from "../measure/findings.js" */
/** @import { Point } from "../photo/geometry.js" */
/** @import { Size } from "../photo/planes.js" */
/** @import { Cells, Outlines, Run } from "./outlines.js" */
/** @typedef {number | "eraser" | "skin" | "background"} Brush A number paints the lesion class with that label. */

// What an eraser leaves of a lesion goes too if it is under this share of the frame, since nobody would see it.
const CRUMB = 1e-5;
const PAINTED = 0xffff;

/** A lesion that is taken away leaves this label. @param {Card} card */
const healed = (card) => (marksSkin(card) ? card.class_names.length : 0);

/** @param {Run[]} runs @param {number} label */
const clear = (runs, label) => runs.forEach((run) => Object.assign(run, { label, lesion: 0 }));

/** A stroke changes `cells` as it goes, so that they can be shown, and settles the lesions at its end. */
export class Stroke {
  /** @type {Set<number>} */
  #touched = new Set();
  #hasChanged = false;

  /** @param {Cells} cells @param {Brush} brush @param {number} radius @param {Point} start @param {Card} card */
  constructor(cells, brush, radius, start, card) {
    this.cells = cells;
    this.brush = brush;
    this.radius = Math.max(radius, 1);
    this.last = start;
    this.card = card;
    this.moveTo(start);
  }

  /** @param {Point} point */
  moveTo(point) {
    const { data, width, height } = this.cells;
    const { radius, brush } = this;
    const lastLesion = lesionClasses(this.card);
    const skin = healed(this.card);
    const [x1, y1] = this.last;
    const [x2, y2] = point;
    const across = x2 - x1;
    const down = y2 - y1;
    const squared = across ** 2 + down ** 2 || 1;
    const left = Math.max(Math.floor(Math.min(x1, x2) - radius), 0);
    const right = Math.min(Math.max(x1, x2) + radius, width);
    for (
      let y = Math.max(Math.floor(Math.min(y1, y2) - radius), 0);
      y < Math.min(Math.max(y1, y2) + radius, height);
      y++
    ) {
      for (let x = left; x < right; x++) {
        const dx = x + 0.5 - x1;
        const dy = y + 0.5 - y1;
        const along = clip((dx * across + dy * down) / squared, 0, 1);
        if ((dx - along * across) ** 2 + (dy - along * down) ** 2 > radius * radius) continue;
        const cell = data[y * width + x];
        let next = 0;
        if (typeof brush === "number") next = cellOf(brush, PAINTED);
        else if (brush === "eraser") next = cell && labelOf(cell) <= lastLesion ? skin : cell;
        else if (brush === "skin") next = cell || skin;
        if (next === cell) continue;
        if (lesionOf(cell)) this.#touched.add(cell);
        data[y * width + x] = next;
        this.#hasChanged = true;
      }
    }
    this.last = point;
  }

  /** Paint joins the lesions of its class that it touches, and a lesion that is cut through becomes two. */
  finish() {
    if (!this.#hasChanged) return null;
    const runs = cellRuns(this.cells);
    const touched = [...this.#touched];
    const joined = new Set(touched.filter((cell) => labelOf(cell) === this.brush).map(lesionOf));
    const cut = new Set(touched.map(lesionOf));
    for (const run of runs) if (joined.has(run.lesion)) run.lesion = PAINTED;
    let fresh = PAINTED;
    for (const piece of byLesion(runs.filter(({ lesion }) => cut.has(lesion))).flatMap(pieces)) {
      fresh++;
      if (pixelsIn(piece) < CRUMB * areaOf(this.cells)) clear(piece, healed(this.card));
      else for (const run of piece) run.lesion = fresh;
    }
    return settled(this.cells, runs, this.card);
  }
}

/** The result is null if no lesion lies within `reach` of the point.
 * @param {Outlines} outlines @param {Point} point @param {number} reach @param {Card} card */
export function withoutLesionAt(outlines, [x, y], reach, card) {
  const runs = runsOf(outlines);
  const lesions = lesionRuns(runs, card);
  /** @param {Run} run */
  const gap = (run) => Math.hypot(x - clip(x, run.x, run.x + run.length), y - clip(y, run.y, run.y + 1));
  const nearest = lesions.length ? best(lesions, (run) => -gap(run)) : null;
  if (!nearest || gap(nearest) > reach) return null;
  const own = lesions.filter(({ lesion }) => lesion === nearest.lesion);
  clear(nearest.lesion ? own : (pieces(own).find((piece) => piece.includes(nearest)) ?? []), healed(card));
  return settled(outlines, runs, card);
}

/** The lesions are numbered afresh. Specks go with the last of them, so that skin made clear scores 0.
 * @param {Size} size @param {Run[]} runs @param {Card} card */
function settled(size, runs, card) {
  const lesions = byLesion(runs);
  lesions.forEach((own, index) => own.forEach((run) => (run.lesion = index + 1)));
  if (!lesions.length) clear(lesionRuns(runs, card), healed(card));
  return fromRuns(size, runs);
}

/** Markers are neither skin nor lesion, as in `Segmentation.scaled`. @param {Outlines} outlines @param {Point[][]} cards */
export function withoutCards(outlines, cards) {
  const cells = toCells(outlines);
  const { width, height } = cells;
  for (const corners of cards) {
    for (let y = 0; y < height; y++) {
      const crossings = corners.flatMap(([x1, y1], at) => {
        const [x2, y2] = corners[(at + 1) % corners.length];
        return y1 <= y === y2 <= y ? [] : [Math.round(x1 + ((y - y1) * (x2 - x1)) / (y2 - y1))];
      });
      cells.data
        .subarray(y * width, (y + 1) * width)
        .fill(0, Math.max(Math.min(...crossings), 0), Math.max(...crossings, -1) + 1);
    }
  }
  const runs = cellRuns(cells);
  const before = new Map(byLesion(runsOf(outlines)).map((own) => [own[0].lesion, pixelsIn(own)]));
  for (const own of byLesion(runs)) {
    if (pixelsIn(own) < segmentation.MIN_BESIDE_MARKER * (before.get(own[0].lesion) ?? 0)) clear(own, 0);
  }
  return fromRuns(outlines, runs);
}
