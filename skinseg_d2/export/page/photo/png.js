// A label map is written here, since some browsers add noise to what a canvas saves.
import { range } from "./numbers.js";

const CRC_TABLE = Int32Array.from(range(256), (byte) =>
  range(8).reduce((crc) => (crc & 1 ? 0xedb88320 : 0) ^ (crc >>> 1), byte),
);

/** @param {Uint8Array} bytes */
export function crc32(bytes) {
  let crc = -1;
  for (let at = 0; at < bytes.length; at++) crc = CRC_TABLE[(crc ^ bytes[at]) & 0xff] ^ (crc >>> 8);
  return ~crc >>> 0;
}

/** @param {number} value */
const word = (value) => [value >>> 24, value >>> 16, value >>> 8, value];

/** @param {string} name @param {ArrayLike<number>} content */
function chunk(name, content) {
  const named = new Uint8Array(4 + content.length);
  new TextEncoder().encodeInto(name, named);
  named.set(content, 4);
  return [Uint8Array.from(word(content.length)), named, Uint8Array.from(word(crc32(named)))];
}

/** @param {import("./planes.js").Plane} grey */
export async function greyPng({ data, width, height }) {
  const rows = new Uint8Array((width + 1) * height);
  for (let y = 0; y < height; y++) rows.set(data.subarray(y * width, (y + 1) * width), y * (width + 1) + 1);
  const packed = await new Response(
    new Blob([rows]).stream().pipeThrough(new CompressionStream("deflate")),
  ).arrayBuffer();
  return new Blob([
    Uint8Array.of(0x89, 0x50, 0x4e, 0x47, 13, 10, 26, 10),
    ...chunk("IHDR", [...word(width), ...word(height), 8, 0, 0, 0, 0]),
    ...chunk("IDAT", new Uint8Array(packed)),
    ...chunk("IEND", []),
  ]);
}
