// A file is decoded here, to the pixels that photo/read.py would give.
import { Problem } from "../problem.js";
import { isJpeg, withoutTags } from "./jpeg.js";
import { areaOf, blank } from "./planes.js";

/** @import { Plane, Size } from "./planes.js" */

// An iPhone gives no larger canvas, so a larger photo is read at a half or less of its size.
const MAX_CANVAS_PIXELS = 4096 * 4096;
const MAX_JPEG_HALVINGS = 3;
// A larger photo in another format is kept as a JPEG, since a PNG would fill the device.
const MAX_PNG_PIXELS = 5e6;
const RECODED_QUALITY = 0.97;

/** A photo has upright RGBA `pixels`, which may be fewer than its full `size`. */
export class Photo {
  /** @type {Plane[]} */
  #levels = [];

  /** Python decodes a JPEG at a half, a quarter or an eighth where that is enough, and any other file whole.
   * @param {(size: Size) => Plane} draw @param {Size} size @param {boolean} canBeReduced @param {Size} atLeast */
  constructor(draw, size, canBeReduced, atLeast) {
    this.draw = draw;
    this.size = size;
    this.minHalvings = Math.max(Math.ceil(Math.log2(areaOf(size) / MAX_CANVAS_PIXELS) / 2), 0);
    this.maxHalvings = canBeReduced ? MAX_JPEG_HALVINGS : 0;
    this.pixels = this.#decoded(atLeast);
  }

  /** The photo is halved this many times. Browsers halve once alike, but differ when they shrink further.
   * @param {number} wanted @returns {Plane} */
  level(wanted) {
    const halvings = Math.max(wanted, this.minHalvings);
    const [width, height] = [this.size.width, this.size.height].map((side) => Math.ceil(side / 2 ** halvings));
    const isDrawn = halvings <= Math.max(this.minHalvings, 1);
    return (this.#levels[halvings] ??= isDrawn ? this.draw({ width, height }) : halved(this.level(halvings - 1)));
  }

  /** @param {Size} size */
  covering(size) {
    return size.width > this.pixels.width || size.height > this.pixels.height ? this.#decoded(size) : this.pixels;
  }

  /** @param {Size} atLeast */
  #decoded(atLeast) {
    const spare = Math.min(this.size.width / atLeast.width, this.size.height / atLeast.height);
    return this.level(Math.min(Math.floor(Math.log2(spare)), this.maxHalvings));
  }
}

/** @param {Plane} pixels */
function halved({ data, width, height }) {
  const half = blank({ width: (width + 1) >> 1, height: (height + 1) >> 1 }, 4);
  const from = new Int32Array(data.buffer);
  const to = new Int32Array(half.data.buffer);
  const lanes = 0x00ff00ff;
  for (let y = 0, at = 0; y < height; y += 2) {
    const upper = y * width;
    const lower = Math.min(y + 1, height - 1) * width;
    for (let x = 0; x < width; x += 2) {
      // Two channels are added at once, and halves go up and down in turn, so that the colours do not drift.
      const next = Math.min(x + 1, width - 1);
      const bias = x & 2 ? 0x20002 : 0x10001;
      const a = from[upper + x];
      const b = from[upper + next];
      const c = from[lower + x];
      const d = from[lower + next];
      const even = (a & lanes) + (b & lanes) + (c & lanes) + (d & lanes) + bias;
      const odd = ((a >> 8) & lanes) + ((b >> 8) & lanes) + ((c >> 8) & lanes) + ((d >> 8) & lanes) + bias;
      to[at++] = ((even >> 2) & lanes) | (((odd >> 2) & lanes) << 8);
    }
  }
  return half;
}

/** @param {Size} size */
function canvasOf({ width, height }) {
  const context = new OffscreenCanvas(width, height).getContext("2d", { willReadFrequently: true });
  if (!context) throw new RangeError("no memory for the photo");
  return context;
}

/** @param {Plane} pixels @param {ImageEncodeOptions} options */
export function encode({ data, width, height }, options) {
  const context = canvasOf({ width, height });
  context.putImageData(new ImageData(new Uint8ClampedArray(data), width), 0, 0);
  return context.canvas.convertToBlob(options);
}

/** The photo lasts as long as `use` runs.
 * @template T @param {Blob} file @param {(size: Size) => Size} needed @param {(photo: Photo) => Promise<T>} use */
export async function withPhoto(file, needed, use) {
  const bitmap = await createImageBitmap(file).catch(() => {
    throw new Problem(
      "This browser cannot read it: it is damaged, no photo, or in a format such as HEIC, TIFF or RAW. " +
        "Save it as JPEG and add it again. On an iPhone, choose Most Compatible under Settings, Camera, Formats.",
    );
  });
  /** @param {Size} size */
  const draw = ({ width, height }) => {
    const context = canvasOf({ width, height });
    context.drawImage(bitmap, 0, 0, width, height);
    const data = new Uint8Array(context.getImageData(0, 0, width, height).data.buffer);
    context.canvas.width = 0; // Safari would keep its memory for long.
    return { width, height, data };
  };
  const size = { width: bitmap.width, height: bitmap.height };
  try {
    return await use(new Photo(draw, size, file.type === "image/jpeg", needed(size)));
  } finally {
    bitmap.close();
  }
}

/** The copy has no location or other tag. It is all that the page measures and keeps. @param {Blob} original */
export async function cleanCopy(original) {
  const bytes = new Uint8Array(await original.arrayBuffer());
  if (isJpeg(bytes)) return withoutTags(bytes);
  return withPhoto(
    original,
    (size) => size,
    ({ pixels }) => {
      for (let alpha = 3; alpha < pixels.data.length; alpha += 4) pixels.data[alpha] = 255;
      const isPng = original.type === "image/png" || areaOf(pixels) <= MAX_PNG_PIXELS;
      return encode(pixels, { type: isPng ? "image/png" : "image/jpeg", quality: RECODED_QUALITY });
    },
  );
}
