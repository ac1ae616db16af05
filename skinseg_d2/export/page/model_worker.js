// The model runs in this worker, so that the page never freezes.
import * as ort from "onnxruntime-web/wasm";
import { fromOutputs } from "./measure/findings.js";
import { workingSize } from "./measure/framing.js";
import { measure } from "./measure/measuring.js";
import { areaOf, blank } from "./photo/planes.js";
import { withPhoto } from "./photo/read.js";
import { Problem } from "./problem.js";
import { onnx_network, predictor } from "./rules.json";
import { serve } from "./serve.js";

/** @import { Card, Network } from "./measure/findings.js" */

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

/** A model of small tiles may need minutes for a large photo, so it reports its progress and can be stopped.
 * @type {Network} */
async function watchedNetwork(window, done) {
  postMessage(done);
  await idle();
  if (isStopped) throw new Problem("It was stopped.");
  return (await network)(window, done);
}

/** @param {Blob} file @param {Card} card */
function measureFile(file, card) {
  isStopped = false;
  /** @param {import("./photo/planes.js").Size} size */
  const needed = (size) => {
    const { width, height } = workingSize(card.framing, size);
    const [down, across] = predictor.LEAST_DECODED;
    return { width: Math.max(width, across), height: Math.max(height, down) };
  };
  return withPhoto(file, needed, (photo) => measure(photo, card, watchedNetwork));
}

/** @typedef {typeof jobs} Jobs */
const jobs = { start, measureFile, stop: () => void (isStopped = true) };
serve(jobs);
