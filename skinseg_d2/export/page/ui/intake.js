// The model loads here, and new photos wait their turn to be measured.
import { explain, Problem } from "../problem.js";
import { read } from "../rules.json";
import { newId, UNFILED } from "../work/records.js";
import { card, fileWorker, go, modelWorker, place, setBusy, store } from "./app.js";
import { byId, control, tell } from "./dom.js";
import { counted, showBlob } from "./parts.js";

/** @import { Filing } from "../work/records.js" */
/** @import { Waiting } from "../work/store.js" */

async function loadModel() {
  const pieces = document.getElementsByClassName("piece");
  const expected = Number(document.body.dataset.pieces);
  const report = () => setBusy("model", "Loading the model…", pieces.length / (expected + 1));
  const watcher = new MutationObserver(report);
  report();
  watcher.observe(document.body, { childList: true });
  await new Promise((parsed) => addEventListener("DOMContentLoaded", parsed));
  watcher.disconnect();
  const [runtime, model] = ["runtime", "model"].map((name) =>
    [...document.querySelectorAll(`.piece.${name}`)].map((piece) => piece.textContent),
  );
  for (const piece of [...pieces]) piece.remove();
  setBusy("model", "Starting the model…");
  await modelWorker.run("start", runtime, model, card).finally(() => setBusy("model"));
  performance.mark("ready");
}

const ready = Promise.all([loadModel(), fileWorker.run("checkBrowser")]);
let isWorking = false;

/** @param {number} [done] */
const showProgress = (done) =>
  setBusy("photos", `Measuring ${counted(store.all.waiting.size, "photo")}…`, done || undefined);
modelWorker.onmessage = ({ data }) => isWorking && store.all.waiting.size && showProgress(data);
byId("stop").onclick = () => {
  for (const id of [...store.all.waiting.keys()]) store.write(["waiting", id, null]);
  modelWorker.run("stop");
};

/** The browser's own dialog takes or picks the photos. @param {"camera" | "files"} source @param {Filing} filing */
export function pickPhotos(source, filing = UNFILED, replaces = "") {
  const input = control(source);
  input.onchange = () => {
    addPhotos([...(input.files ?? [])], filing, replaces);
    input.value = "";
  };
  input.click();
}

/** @param {File[]} files @param {Filing} filing */
export function addPhotos(files, filing = UNFILED, replaces = "") {
  files.forEach((file, index) => {
    const id = newId();
    store.write(["waiting", id, { id, file, name: file.name, added: Date.now() + index, filing, replaces }]);
  });
  // Without this, a browser that is short of space may delete the work.
  navigator.storage?.persist?.();
  measureWaiting();
}

/** One photo alone, or the first of several, opens once it is measured, unless the person has moved on. */
export async function measureWaiting() {
  if (isWorking) return;
  isWorking = true;
  const start = JSON.stringify(place());
  const next = () => [...store.all.waiting.values()].sort((a, b) => a.added - b.added)[0];
  const canMeasure = await ready.then(Boolean, (error) => tell(explain(error)));
  let hasOpened = false;
  /** @param {string} id */
  const open = (id) => {
    if (!hasOpened && start === JSON.stringify(place()) && !document.querySelector("dialog[open]"))
      go("photo", id, { replace: place().screen === "photo" });
    hasOpened = true;
  };
  for (let waiting; canMeasure && (waiting = next());) {
    showProgress();
    try {
      await measureOne(waiting, open);
    } catch (error) {
      store.write(["waiting", waiting.id, null]);
      tell(`${waiting.name}: ${explain(error)}`);
    }
  }
  setBusy("photos");
  isWorking = false;
}

/** The size is known from the file's first bytes, long before it would be decoded. @param {Blob} file */
async function refuseHuge(file) {
  const image = showBlob(file, new Image());
  await new Promise((done) => ["load", "error"].forEach((event) => image.addEventListener(event, done)));
  if (image.naturalWidth * image.naturalHeight > read.MAX_PIXELS) {
    throw new Problem(`It has over ${read.MAX_PIXELS / 1e6} megapixels. Scale it down.`);
  }
}

/** @param {Waiting} waiting @param {(id: string) => void} open */
async function measureOne({ id, file: original, name, added, filing, replaces }, open) {
  const start = performance.now();
  await refuseHuge(original);
  const file = await fileWorker.run("cleanCopy", original);
  const [found, facts] = await Promise.all([
    modelWorker.run("measureFile", file, card),
    fileWorker.run("inspect", file),
  ]);
  const measured = { ...found, ...facts };
  measured.outlines = await fileWorker.run("withoutMarkers", measured);
  performance.measure("answer", { start });
  if (!store.all.waiting.has(id)) return; // It was stopped, or the device was cleared.
  if (store.all.entries.has(measured.id)) {
    store.write(["waiting", id, null]);
    tell(`${name} is here already.`, true);
    return open(measured.id);
  }
  const markerMm = store.all.settings.get("markerMm") ?? null;
  const filed = store.all.visits.has(filing.visit) ? filing : UNFILED;
  const entry = { ...measured, ...filed, name, added, markerMm, ruler: null, edited: false, reviewed: false };
  if (replaces) store.write(["entries", replaces, null], ["files", replaces, null]);
  store.write(["entries", entry.id, store.withoutClash(entry)], ["files", entry.id, file], ["waiting", id, null]);
  open(entry.id);
}
