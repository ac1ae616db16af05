// The findings of overlapping tiles are joined here. This repeats structures/stitching.py.
import { boxOf, enclose, matchMasks, within } from "../photo/masks.js";
import { best, range, sum } from "../photo/numbers.js";
import { areaOf, bilinear, blank, paste } from "../photo/planes.js";
import { stitching } from "../rules.json";
import { bestFirst, cut, moved, resample } from "./findings.js";

/** @import { Plane, Size } from "../photo/planes.js" */
/** @import { Detection, Findings } from "./findings.js" */
/** @typedef {{left: number, top: number, found: Findings}} Tile */

/** @param {Tile[]} tiles @param {Size} size @param {number} window @returns {Findings} */
export function stitch(tiles, size, window) {
  const { detections, probabilities, strangeness } = tiles[0].found;
  return {
    size,
    detections: detections && mergeAcrossSeams(tiles, size, window),
    probabilities: probabilities?.map((_, index) => blend(tiles, index, size, window)),
    strangeness: strangeness?.map((_, index) => sum(tiles.map(({ found }) => found.strangeness?.[index] ?? 0))),
  };
}

/** @param {number[]} starts @param {number} length @param {number} window */
function blendWeights(starts, length, window) {
  const peak = range(window).map((at) => 0.5 - 0.5 * Math.cos((2 * Math.PI * (at + 1)) / (window + 1)));
  const total = new Float64Array(length);
  for (const start of new Set(starts)) peak.forEach((weight, at) => (total[start + at] += weight));
  return starts.map((start) => peak.map((weight, at) => weight / total[start + at]));
}

/** @param {Tile[]} tiles @param {number} index @param {Size} size @param {number} window @returns {Plane} */
function blend(tiles, index, size, window) {
  const rows = blendWeights(
    tiles.map((tile) => tile.top),
    size.height,
    window,
  );
  const columns = blendWeights(
    tiles.map((tile) => tile.left),
    size.width,
    window,
  );
  const total = new Float32Array(areaOf(size)).fill(0.5);
  tiles.forEach(({ left, top, found }, tile) => {
    const { data } = bilinear((found.probabilities ?? [])[index], { width: window, height: window });
    for (let y = 0; y < window; y++) {
      for (let x = 0; x < window; x++)
        total[(top + y) * size.width + left + x] += data[y * window + x] * rows[tile][y] * columns[tile][x];
    }
  });
  return { ...size, data: new Uint8Array(total) };
}

/** @param {Tile[]} tiles @param {Size} size @param {number} window */
function mergeAcrossSeams(tiles, size, window) {
  const seen = tiles.map(({ left, top, found }) =>
    (found.detections ?? []).map((own) => {
      const detection = moved(own, left, top);
      return { detection, mask: cut(detection.mask, size), group: [detection] };
    }),
  );
  const all = seen.flat();
  tiles.forEach((ours, index) => {
    tiles.slice(0, index).forEach((theirs, earlier) => {
      const lefts = [ours.left, theirs.left];
      const tops = [ours.top, theirs.top];
      const seam = [Math.max(...lefts), Math.max(...tops), Math.min(...lefts) + window, Math.min(...tops) + window];
      if (seam[0] >= seam[2] || seam[1] >= seam[3]) return;
      for (const classIndex of new Set(seen[index].map(({ detection }) => detection.classIndex))) {
        const sides = [seen[index], seen[earlier]].map((side) =>
          side.filter(({ detection }) => detection.classIndex === classIndex),
        );
        const [first, second] = sides.map((side) => side.map(({ mask }) => within(mask, seam)));
        for (const [i, j] of matchMasks(first, second, stitching.SAME_OBJECT_IOU)) {
          const a = sides[0][i].group;
          const b = sides[1][j].group;
          const joined = [...a, ...b];
          if (a !== b) for (const one of all) if (one.group === a || one.group === b) one.group = joined;
        }
      }
    });
  });
  return bestFirst(all.filter(({ detection, group }) => group[0] === detection).map(({ group }) => union(group, size)));
}

/** @param {Detection[]} group @param {Size} size @returns {Detection} */
function union(group, size) {
  if (group.length === 1) return group[0];
  const parts = group.map(({ mask }) => resample(mask, size));
  const extent = enclose(parts.map(boxOf));
  const values = blank({ width: extent[2] - extent[0], height: extent[3] - extent[1] });
  for (const part of parts) paste(values, part, part.left - extent[0], part.top - extent[1], Math.max);
  return { ...best(group, ({ score }) => score), box: enclose(group.map(({ box }) => box)), mask: { values, extent } };
}
