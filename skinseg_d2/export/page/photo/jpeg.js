// A JPEG loses its tags here, and keeps its pixels bit for bit.
import { Problem } from "../problem.js";

const START = 0xd8;
const END = 0xd9;
const SCAN = 0xda;
const FIRST_TAG = 0xe0;
const EXIF = 0xe1;
const PROFILE = 0xe2;
const ADOBE = 0xee;
const ORIENTATION = 0x112;

/** @param {Uint8Array} bytes */
export const isJpeg = (bytes) => bytes[0] === 0xff && bytes[1] === START;

/** Only the orientation and what sets the colours stay. So does nothing after the picture, where a phone
 * puts further pictures and video with tags of their own. @param {Uint8Array<ArrayBuffer>} bytes */
export function withoutTags(bytes) {
  const kept = [];
  let orientation = 0;
  for (let at = nextMarker(bytes, 2); bytes[at + 1] !== END;) {
    const marker = bytes[at + 1];
    const end = at + 2 + 256 * bytes[at + 2] + bytes[at + 3];
    const next = nextMarker(bytes, end);
    const name = String.fromCharCode(...bytes.subarray(at + 4, at + 8));
    if (marker === EXIF && name === "Exif") orientation ||= orientationIn(bytes.slice(at + 10, end));
    if (marker < FIRST_TAG || marker === ADOBE || (marker === PROFILE && name === "ICC_")) {
      kept.push(bytes.subarray(at, marker === SCAN ? next : end));
    }
    at = next;
  }
  const tiff = [
    0x4d,
    0x4d,
    0,
    42,
    0,
    0,
    0,
    8,
    0,
    1,
    ORIENTATION >> 8,
    ORIENTATION & 0xff,
    0,
    3,
    0,
    0,
    0,
    1,
    0,
    orientation,
    0,
    0,
    0,
    0,
    0,
    0,
  ];
  const exif =
    orientation > 1 ? [0xff, EXIF, 0, tiff.length + 8, ...new TextEncoder().encode("Exif\0\0"), ...tiff] : [];
  return new Blob([Uint8Array.of(0xff, START, ...exif), ...kept, Uint8Array.of(0xff, END)], { type: "image/jpeg" });
}

/** Padding, escaped bytes and restarts within a scan are no markers. @param {Uint8Array} bytes @param {number} from */
function nextMarker(bytes, from) {
  for (let at = bytes.indexOf(0xff, from); at >= 0; at = bytes.indexOf(0xff, at + 1)) {
    const marker = bytes[at + 1];
    if (marker >= 0xc0 && marker < 0xff && (marker < 0xd0 || marker > START)) return at;
  }
  throw new Problem("Part of the file is missing. Copy it again, or take the photo again.");
}

/** @param {Uint8Array} tiff */
function orientationIn(tiff) {
  const view = new DataView(tiff.buffer);
  const little = tiff[0] === 0x49;
  try {
    const table = view.getUint32(4, little);
    for (let entry = 0; entry < view.getUint16(table, little); entry++) {
      const at = table + 2 + 12 * entry;
      if (view.getUint16(at, little) !== ORIENTATION) continue;
      const value =
        view.getUint16(at + 2, little) === 4 ? view.getUint32(at + 8, little) : view.getUint16(at + 8, little);
      return value <= 8 ? value : 0;
    }
  } catch {
    // Viewers show a photo with broken tags as it is stored.
  }
  return 0;
}
