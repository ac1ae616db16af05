// All that takes long happens in this worker, so that the page never freezes.
import * as ort from "onnxruntime-web/wasm";
import { fromOutputs } from "./measure/findings.js";
import { workingSize } from "./measure/framing.js";
import { measure } from "./measure/measuring.js";
import { enlarging, project } from "./photo/geometry.js";
import { findMarker } from "./photo/markers.js";
import { areaOf, blank, fitted, resize } from "./photo/planes.js";
import { crc32 } from "./photo/png.js";
import { encode, readPhoto } from "./photo/read.js";
import { explain, Problem } from "./problem.js";
import { onnx_network, predictor } from "./rules.json";
import { pack, unpack } from "./work/archive.js";
import { withoutCards } from "./work/editing.js";

/** @import { Card, Network } from "./measure/findings.js" */

const THUMBNAIL_SIDE = 320;

/** @type {Promise<Network>} */
let network;
let isStopped = false;

const idle = () => new Promise((resume) => setTimeout(resume));

/** @param {string[]} pieces They are gzip in base64. */
async function unpacked(pieces) {
  const parts = pieces.map((piece) => {
    const text = atob(piece);
    const bytes = new Uint8Array(text.length);
    for (let at = 0; at < bytes.length; at++) bytes[at] = text.charCodeAt(at);
    return bytes;
  });
  const stream = new ReadableStream({ pull: (queue) => (parts.length ? queue.enqueue(parts.shift()) : queue.close()) });
  return new Response(stream.pipeThrough(new DecompressionStream("gzip"))).arrayBuffer().catch(() => {
    throw new Problem("Part of this page's file is missing. Copy or download it again.");
  });
}

/** @param {string[]} runtime @param {string[]} model @param {Card} card */
async function start(runtime, model, card) {
  // Threads need headers that neither a file nor a plain host sends.
  Object.assign(ort.env.wasm, { numThreads: 1, wasmBinary: await unpacked(runtime) });
  const session = await ort.InferenceSession.create(await unpacked(model), { logSeverityLevel: 3 });
  const side = card.framing.window;
  const size = { width: side, height: side };
  /** @type {Network} */
  const run = async ({ data }) => {
    const rgb = new Uint8Array(3 * areaOf(size));
    for (let at = 0; at < rgb.length; at++) rgb[at] = data[at + ((at / 3) | 0)];
    return fromOutputs(await session.run({ [onnx_network.INPUT]: new ort.Tensor(rgb, [1, side, side, 3]) }), size);
  };
  // The browser speeds up code that has run once, so it runs while the person chooses a photo.
  network = idle()
    .then(() => run(blank(size, 4), 0))
    .then(() => run);
}

/** @param {Blob} original @param {Card} card */
async function measureFile(original, card) {
  isStopped = false;
  const { file, photo } = await readPhoto(original, (size) => {
    const { width, height } = workingSize(card.framing, size);
    const [down, across] = predictor.LEAST_DECODED;
    return { width: Math.max(width, across), height: Math.max(height, down) };
  });
  // A model of small tiles may need minutes for a large photo, so it reports its progress and can be stopped.
  const found = await measure(photo, card, async (window, done) => {
    postMessage(done);
    await idle();
    if (isStopped) throw new Problem("It was stopped.");
    return (await network)(window, done);
  });
  const marker = findMarker(photo);
  const { size } = photo;
  if (marker) {
    const toOutlines = enlarging(found.outlines.width / size.width, found.outlines.height / size.height);
    found.outlines = withoutCards(
      found.outlines,
      marker.cards.map((corners) => corners.map((corner) => project(toOutlines, corner))),
    );
  }
  const thumbnail = await encode(resize(photo.pixels, fitted(size, THUMBNAIL_SIDE)), { type: "image/jpeg" });
  const id = crc32(new Uint8Array(await file.arrayBuffer())).toString(36) + file.size.toString(36);
  /** @type {import("./work/records.js").Measured} */
  const measured = { ...found, id, size, marker, thumbnail };
  return { file, measured };
}

/** @typedef {typeof jobs} Jobs */
const jobs = { start, measureFile, stop: () => void (isStopped = true), pack, unpack };

onmessage = async ({ data: { job, inputs }, ports: [port] }) => {
  try {
    port.postMessage({ result: await Reflect.apply(jobs[/** @type {keyof Jobs} */ (job)], null, inputs) });
  } catch (error) {
    port.postMessage({ problem: explain(error) });
  }
};
