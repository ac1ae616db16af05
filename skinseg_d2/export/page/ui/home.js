// The first screen takes photos, lists the visits, and saves, opens and clears the work.
import { marksSkin } from "../measure/findings.js";
import { explain } from "../problem.js";
import { scoreVisit } from "../work/pasi.js";
import { isFiled, today } from "../work/records.js";
import { card, fileWorker, go, setBusy, store } from "./app.js";
import { byId, confirmLoss, control, fill, make, tell } from "./dom.js";
import { addPhotos, pickPhotos } from "./intake.js";
import { askVisit, counted, figure, tile, whenOf } from "./parts.js";

/** @import { Entry, Visit } from "../work/records.js" */

// The browser reads a download from its address for a while after the click.
const DOWNLOAD_MS = 600_000;

/** @type {import("./app.js").Screen} */
export const home = {
  update() {
    const { entries, visits } = store;
    const loose = entries.filter(({ visit }) => !visit).reverse();
    byId("loose").hidden = !loose.length;
    fill(byId("loose-photos"), ...loose.map(tile));
    const none = make(
      "p",
      { className: "quiet" },
      `A visit gathers one patient's photos of one day${marksSkin(card) ? ", and gives their PASI" : ""}.`,
    );
    fill(byId("visits"), !visits.length && none, ...visits.map((visit) => visitButton(visit, entries)));
    control("save").disabled = !entries.length && !visits.length;
    const unreviewed = entries.filter(({ reviewed }) => !reviewed).length;
    const unfiled = entries.filter((entry) => !isFiled(entry)).length;
    byId("kept").textContent = [
      `This browser holds ${counted(entries.length, "photo")} and ${counted(visits.length, "visit")}. Save a zip to keep them or hand them on.`,
      unreviewed ? `Not yet reviewed: ${counted(unreviewed, "photo")}.` : "",
      unfiled && marksSkin(card) ? `Not fully filed, so in no score: ${counted(unfiled, "photo")}.` : "",
    ].join(" ");
  },
};

/** @param {Visit} visit @param {Entry[]} entries */
function visitButton(visit, entries) {
  const own = entries.filter((entry) => entry.visit === visit.id);
  const { pasi } = scoreVisit(visit, own, card);
  return make(
    "button",
    { className: "visit", onclick: () => go("visit", visit.id) },
    make("span", {}, visit.patient, make("small", {}, `${whenOf(visit)} · ${counted(own.length, "photo")}`)),
    make("span", {}, !marksSkin(card) ? "Open" : pasi === null ? "No PASI yet" : `PASI ${figure(pasi)}`),
  );
}

/** @param {string} text @param {string} failure @param {() => Promise<void>} task */
async function busyWith(text, failure, task) {
  setBusy(text, text);
  await task().catch((error) => tell(`${failure} ${explain(error)}`));
  setBusy(text);
}

async function saveZip() {
  const photos = store.entries.map((entry) => ({ entry, file: /** @type {Blob} */ (store.all.files.get(entry.id)) }));
  const left = store.all.waiting.size;
  const zip = await fileWorker.run("pack", { visits: store.visits.reverse(), photos }, card);
  const link = make("a", { href: URL.createObjectURL(zip), download: `skinseg_${today()}.zip` });
  link.click();
  setTimeout(() => URL.revokeObjectURL(link.href), DOWNLOAD_MS);
  if (left) tell(`The zip lacks ${counted(left, "photo")} still to be measured. Save it again afterwards.`);
  tell(`Look for ${link.download} in your downloads.`, true);
}

/** @param {File} file */
const openZip = (file) =>
  busyWith("Opening the zip…", `${file.name}:`, async () => {
    const work = await fileWorker.run("unpack", file, card);
    const added = await store.absorb(work);
    const known = work.photos.length - added;
    tell(
      `Added ${counted(added, "photo")}.${known ? ` Kept this device's own copy of ${counted(known, "photo")}.` : ""}`,
      true,
    );
  });

byId("take").onclick = () => pickPhotos("camera");
byId("choose").onclick = () => pickPhotos("files");
byId("new-visit").onclick = () => askVisit().then((visit) => visit && go("visit", visit.id));
byId("save").onclick = () => busyWith("Packing the zip…", "No zip was saved.", saveZip);
byId("open").onclick = () => byId("zip").click();
byId("zip").onchange = () => {
  for (const file of control("zip").files ?? []) openZip(file);
  control("zip").value = "";
};
byId("clear").onclick = async () => {
  const text =
    "Every photo, outline and visit that such pages keep in this browser will be deleted. Zips that you saved will stay.";
  if (!(await confirmLoss("Clear this device?", "Delete everything", text))) return;
  await store.clear();
  location.reload(); // This also frees the photos that are still in memory.
};

// Without these, a dropped file would replace the page.
ondragover = (event) => event.preventDefault();
ondrop = (event) => {
  event.preventDefault();
  const files = [...(event.dataTransfer?.files ?? [])];
  const zips = files.filter(({ name }) => /\.zip$/i.test(name));
  zips.forEach(openZip);
  addPhotos(files.filter((file) => !zips.includes(file)));
};
