// A photo's screen shows its figures, or why they are withheld, and files it.
import { marksSkin } from "../measure/findings.js";
import { markers, REASONS } from "../rules.json";
import { areaCm2, figuresOf, isWithheld, shareOf } from "../work/figures.js";
import { filingProblem, REGIONS, TARGET, tidy } from "../work/records.js";
import { card, go, store } from "./app.js";
import { byId, confirmLoss, control, fill, icon, make, numberIn } from "./dom.js";
import { editor } from "./editor.js";
import { pickPhotos } from "./intake.js";
import { askVisit, figure, headline, shareText, titled, whenOf } from "./parts.js";

/** @import { Entry, Filing } from "../work/records.js" */

const NEW_VISIT = "new";
const COVERS = { All: 100, Half: 50, Quarter: 25 };

let entryId = "";
const current = () => /** @type {Entry} */ (store.all.entries.get(entryId));

/** @param {number} way */
function neighbour(way) {
  const { entries } = store;
  return entries[entries.indexOf(current()) + way];
}

/** @type {import("./app.js").Screen} */
export const photo = {
  open(id) {
    entryId = id;
    showFiling();
    control("marker-mm").value = String(current().markerMm ?? "");
    editor.open(id);
  },
  update() {
    const entry = current();
    const area = areaCm2(entry, card);
    byId("photo-name").textContent = entry.name;
    control("previous").disabled = !neighbour(-1);
    control("next").disabled = !neighbour(1);
    fill(byId("result"), ...(isWithheld(entry) ? [doubts(entry)] : figures(entry, area)));
    byId("review").ariaPressed = String(entry.reviewed);
    byId("review-text").textContent = entry.reviewed ? "Reviewed" : "Mark as reviewed";
    byId("scale-note").textContent = scaleNote(entry, area);
    byId("marker-field").hidden = !entry.marker || Boolean(entry.marker.fault || entry.ruler);
    byId("drop-ruler").hidden = !entry.ruler;
    byId("region-field").hidden = byId("open-visit").hidden = !entry.visit;
    byId("covers-field").hidden = !entry.visit || !REGIONS.includes(entry.region);
    byId("site-field").hidden = !entry.visit || entry.region !== TARGET;
    byId("covers-label").textContent = `How much of the ${entry.region} it shows, in %`;
    editor.update();
  },
  close: editor.close,
};

/** @param {Entry} entry */
function doubts({ id, reasons, visit, region, covers, site }) {
  const lines = reasons.map((key) => {
    const [title, advice] = REASONS[/** @type {keyof typeof REASONS} */ (key)] ?? [titled(key), ""];
    return make("p", {}, make("strong", {}, `${title}. `), advice);
  });
  const retake = make(
    "button",
    { onclick: () => pickPhotos("camera", { visit, region, covers, site }, id) },
    icon("camera"),
    "Retake and replace",
  );
  return make(
    "div",
    { className: "flag" },
    ...lines,
    make("p", {}, "It gives no figures until you mark it as reviewed."),
    retake,
  );
}

/** @param {Entry} entry @param {ReturnType<typeof areaCm2>} area */
function figures(entry, area) {
  const { count, hasSpecks } = figuresOf(entry.outlines, card);
  const shown = [[String(count), count === 1 ? "lesion" : "lesions"]];
  if (marksSkin(card)) shown.unshift([shareText(entry), "of the visible skin"]);
  if (typeof area === "number")
    shown.push([
      figure(area, "cm²", area < 10 ? 2 : 1),
      entry.ruler ? "by the ruler" : `by a ${entry.markerMm} mm marker`,
    ]);
  const lacksSkin = marksSkin(card) && shareOf(entry, card) === null;
  return [
    headline(shown),
    hasSpecks && make("p", { className: "quiet" }, "Dotted specks are too small to count."),
    lacksSkin &&
      make("p", { className: "flag" }, "No normal skin is marked, so there is no share. Paint it with the Skin tool."),
    typeof area === "string" && make("p", { className: "flag" }, `No cm². ${markers.NO_AREA[area].join(". ")}`),
    entry.marker && area === null && make("p", { className: "quiet" }, "For cm², give the marker's size below."),
  ];
}

/** @param {Entry} entry @param {ReturnType<typeof areaCm2>} area */
function scaleNote({ ruler, marker }, area) {
  if (ruler)
    return `The scale is a ruler's ${figure(ruler.mm / 10, "cm")}. It holds if the ruler lies level with the lesion and faces the camera.`;
  if (typeof area === "string") return `${markers.NO_AREA[area].join(". ")} Or use the Ruler tool.`;
  return marker
    ? "A marker was found. New photos will take the size that you give here."
    : "No marker was found. If the photo shows a ruler, use the Ruler tool.";
}

function showFiling() {
  const { visit, region, covers, site } = current();
  const visits = store.visits.map((own) => new Option(`${own.patient} · ${whenOf(own)}`, own.id));
  fill(byId("filed-visit"), new Option("No visit", ""), new Option("New visit…", NEW_VISIT), ...visits);
  for (const [id, value] of Object.entries({ "filed-visit": visit, "filed-region": region, covers, site }))
    control(id).value = String(value ?? "");
  byId("filing-problem").textContent = "";
}

/** What would count twice is left out, and the person is told why. @param {Partial<Filing>} change */
function refile(change) {
  const wanted = { ...current(), ...change };
  const problem = filingProblem(wanted, store.entries);
  store.update(entryId, store.withoutClash(wanted));
  if ("visit" in change || "region" in change) showFiling();
  byId("filing-problem").textContent = problem;
}

const regions = marksSkin(card) ? REGIONS.map((region) => new Option(titled(region), region)) : [];
fill(byId("filed-region"), new Option("Not chosen", ""), ...regions, new Option("One lesion, followed in cm²", TARGET));
for (const [name, covers] of Object.entries(COVERS)) {
  const onclick = () => {
    control("covers").valueAsNumber = covers;
    refile({ covers });
  };
  byId("covers-choices").append(make("button", { onclick }, name));
}

byId("filed-visit").onchange = async () => {
  const { value } = control("filed-visit");
  refile({ visit: value === NEW_VISIT ? ((await askVisit())?.id ?? current().visit) : value });
};
byId("filed-region").onchange = () => refile({ region: control("filed-region").value, covers: null, site: "" });
byId("covers").oninput = () => refile({ covers: numberIn(control("covers")) });
byId("site").oninput = () => refile({ site: tidy(control("site").value) });
byId("marker-mm").oninput = () => {
  const markerMm = numberIn(control("marker-mm"));
  store.write(["settings", "markerMm", markerMm], ["entries", entryId, { ...current(), markerMm }]);
};
byId("drop-ruler").onclick = () => store.update(entryId, { ruler: null });
byId("review").onclick = () => store.update(entryId, { reviewed: !current().reviewed });
byId("photo-back").onclick = () => history.back();
byId("open-visit").onclick = () => go("visit", current().visit, { replace: true });
byId("previous").onclick = () => go("photo", neighbour(-1).id, { replace: true });
byId("next").onclick = () => go("photo", neighbour(1).id, { replace: true });
byId("delete-photo").onclick = async () => {
  const id = entryId;
  if (await confirmLoss("Delete this photo?", "Delete", "Its outlines will be deleted too."))
    store.write(["entries", id, null], ["files", id, null]);
};
