// A photo meets the network's square window here. This repeats structures/framing.py.
import { range, round } from "../photo/numbers.js";
import { crop, longSide, resize } from "../photo/planes.js";
import { framing as rules } from "../rules.json";
import { stitch } from "./stitching.js";

/** @import { Plane, Size } from "../photo/planes.js" */
/** @import { Network } from "./findings.js" */
/** @typedef {Record<"window" | "long_side" | "tile_height" | "tile_width" | "max_stretch" | "source_side", number> & {look_again: boolean}} Framing */

/** @param {Framing} framing */
export const followsSubject = (framing) => framing.look_again && !(framing.long_side || framing.tile_height);

/** @param {Framing} framing @param {Size} size */
export const isWhole = (framing, size) =>
  longSide(size) > rules.MAX_TILE_RATIO * Math.max(framing.tile_height, framing.tile_width);

/** @param {Framing} framing @param {Size} size @returns {Size} */
export function workingSize(framing, size) {
  const { window } = framing;
  const long = longSide(size);
  const short = Math.min(size.width, size.height);
  let across = 0;
  let down = 0;
  if (framing.tile_height) {
    const whole = framing.source_side && isWhole(framing, size) ? framing.source_side / long : 1;
    [across, down] = [(whole * window) / framing.tile_width, (whole * window) / framing.tile_height];
  } else if (framing.long_side) {
    across = down = framing.long_side / long;
  } else if (framing.max_stretch && long > framing.max_stretch * short) {
    across = down = window / Math.max(short, long / rules.MAX_WINDOWS_LONG);
  }
  return { width: Math.max(round(size.width * across), window), height: Math.max(round(size.height * down), window) };
}

/** @param {number} window @param {number} length */
function starts(window, length) {
  const gaps = Math.ceil((length - window) / (window * (1 - rules.MIN_OVERLAP)));
  return range(gaps + 1).map((at) => at && round(at * ((length - window) / gaps)));
}

/** @param {Framing} framing @param {Plane} pixels @param {Size} working @param {Network} network */
export async function scanAt({ window }, pixels, working, network) {
  const resized = resize(pixels, working);
  const tops = starts(window, working.height);
  const lefts = starts(window, working.width);
  /** @type {import("./stitching.js").Tile[]} */
  const tiles = [];
  for (const top of tops) {
    for (const left of lefts) {
      const done = tiles.length / (tops.length * lefts.length);
      tiles.push({ left, top, found: await network(crop(resized, [left, top, left + window, top + window]), done) });
    }
  }
  return tiles.length === 1 ? tiles[0].found : stitch(tiles, working, window);
}
