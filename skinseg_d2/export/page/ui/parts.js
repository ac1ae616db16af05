// Several screens show these figures, tiles and dialogs.
import { marksSkin } from "../measure/findings.js";
import { figuresOf, isWithheld, shareOf } from "../work/figures.js";
import { nameProblem, newId, tidy, today } from "../work/records.js";
import { card, go, store } from "./app.js";
import { ask, make } from "./dom.js";

/** @import { Entry, Visit } from "../work/records.js" */

/** A figure that would round to zero says that it is not zero. @param {number | null} value */
export function figure(value, unit = "", digits = 1) {
  if (value === null) return "—";
  const text = value > 0 && value < 10 ** -digits / 2 ? `<${(10 ** -digits).toFixed(digits)}` : value.toFixed(digits);
  return unit ? `${text}\u00a0${unit}` : text;
}

/** @param {number} count @param {string} noun */
export const counted = (count, noun) => `${count} ${noun}${count === 1 ? "" : "s"}`;

/** @param {string} name */
export const titled = (name) => name.charAt(0).toUpperCase() + name.slice(1).replaceAll("_", " ");

/** @param {Visit} visit */
export const whenOf = ({ date, name }) =>
  [new Date(`${date}T12:00`).toLocaleDateString([], { dateStyle: "medium" }), name].filter(Boolean).join(" · ");

/** Each figure is a value and its name. @param {string[][]} figures */
export const headline = (figures) =>
  make(
    "dl",
    { className: "headline" },
    ...figures.map(([value, name]) => make("div", {}, make("dt", {}, name), make("dd", {}, value))),
  );

/** @param {Entry} entry */
export function shareText(entry) {
  const share = shareOf(entry, card);
  return figure(share === null ? null : 100 * share, "%");
}

/** @param {Blob} blob @param {HTMLImageElement} image */
export function showBlob(blob, image) {
  const address = URL.createObjectURL(blob);
  image.onload = image.onerror = () => URL.revokeObjectURL(address);
  image.src = address;
  return image;
}

/** Hundreds of tiles would otherwise flicker at each change. @type {WeakMap<Entry, HTMLElement>} */
const tiles = new WeakMap();

/** @param {Entry} entry */
export function tile(entry) {
  if (!tiles.has(entry)) tiles.set(entry, newTile(entry));
  return tiles.get(entry);
}

/** @param {Entry} entry */
function newTile(entry) {
  const state = isWithheld(entry) ? "withheld" : entry.reviewed ? "reviewed" : "";
  const result = marksSkin(card) ? shareText(entry) : counted(figuresOf(entry.outlines, card).count, "lesion");
  return make(
    "button",
    { className: `tile ${state}`, onclick: () => go("photo", entry.id) },
    showBlob(entry.thumbnail, make("img", { alt: entry.name })),
    entry.site,
    make("span", {}, isWithheld(entry) ? "No figures" : result),
    make("small", {}, { withheld: "Check or retake", reviewed: "✓ Reviewed", "": "Not reviewed" }[state]),
  );
}

/** The result is the new or edited visit, or the one that the patient already has that day. @param {Visit} [old] */
export async function askVisit(old) {
  const patient = make("input", { value: old?.patient ?? "", required: true, maxLength: 80, spellcheck: false });
  const date = make("input", {
    type: "date",
    value: old?.date ?? today(),
    min: "1900-01-01",
    max: today(),
    required: true,
  });
  const name = make("input", { value: old?.name ?? "", maxLength: 80, placeholder: "Baseline, Week 12" });
  const known = [...new Set(store.visits.map((visit) => visit.patient))].map((value) => make("option", { value }));
  patient.setAttribute("list", "patients");
  const lookUp = () => store.visitOn(tidy(patient.value), date.value, old?.id);
  const check = () => {
    if (!tidy(patient.value)) return "Give the patient's code.";
    if (old && lookUp().twin) return "This patient already has a visit on that day.";
    return nameProblem(tidy(patient.value)) || nameProblem(tidy(name.value));
  };
  const fields = [
    make("label", {}, "Patient code", patient),
    make("datalist", { id: "patients" }, ...known),
    make("label", {}, "Date", date),
    make("label", {}, "Name of the visit, if it has one", name),
  ];
  if (!(await ask(old ? "Edit the visit" : "New visit", "Save", fields, { check }))) return null;
  const found = lookUp();
  const kept = found.twin ?? old ?? { id: newId(), regions: {} };
  const visit = { ...kept, patient: found.patient, date: date.value, name: found.twin?.name || tidy(name.value) };
  store.write(["visits", visit.id, visit]);
  return visit;
}
