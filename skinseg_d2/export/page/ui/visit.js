// A visit's screen takes each region's photos and grades, and shows the PASI or what it lacks.
import { marksSkin } from "../measure/findings.js";
import { range } from "../photo/numbers.js";
import { pasi } from "../rules.json";
import { scoreVisit, SIGN_WORDS } from "../work/pasi.js";
import { gradingOf, REGIONS, UNFILED } from "../work/records.js";
import { card, store } from "./app.js";
import { byId, confirmLoss, fill, icon, make, numberIn } from "./dom.js";
import { pickPhotos } from "./intake.js";
import { askVisit, counted, figure, headline, tile, titled, whenOf } from "./parts.js";

/** @import { Grading, Visit } from "../work/records.js" */

const GRADE_WORDS = ["none", "slight", "moderate", "severe", "very severe"];

let visitId = "";
/** @type {ReturnType<typeof regionPanel>[]} */
let panels = [];
const current = () => /** @type {Visit} */ (store.all.visits.get(visitId));
const ownEntries = () => store.entries.filter(({ visit }) => visit === visitId);

/** @type {import("./app.js").Screen} */
export const visit = {
  open(id) {
    visitId = id;
    panels = marksSkin(card) ? REGIONS.map(regionPanel) : [];
    fill(byId("regions"), ...panels.map(({ element }) => element));
    byId("score").hidden = !marksSkin(card);
    byId("others-title").textContent = marksSkin(card) ? "Single lesions and other photos" : "Photos";
  },
  update() {
    const entries = ownEntries();
    const score = scoreVisit(current(), entries, card);
    fill(byId("visit-title"), current().patient, make("small", {}, whenOf(current())));
    const lacking = score.regions.filter(({ lacks }) => lacks.length).map(({ name }) => name);
    const unreviewed = score.regions.flatMap(({ photos }) => photos).filter(({ reviewed }) => !reviewed).length;
    const note = lacking.length
      ? `Still to do: ${lacking.join(", ")}.`
      : unreviewed
        ? `Not yet reviewed: ${counted(unreviewed, "photo")}.`
        : "";
    fill(
      byId("score"),
      headline([
        [figure(score.pasi), "PASI"],
        [figure(score.bsa, "%"), "of the body surface"],
      ]),
      make("p", { className: "quiet" }, note),
    );
    panels.forEach((panel, index) => panel.update(score.regions[index]));
    fill(
      byId("other-photos"),
      ...entries.filter(({ region }) => !REGIONS.includes(region)).map(tile),
      ...addButtons(""),
    );
  },
};

/** @param {string} region */
const addButtons = (region) =>
  /** @type {const} */ ([
    ["camera", "camera", "Take a photo"],
    ["files", "photos", "Choose"],
  ]).map(([source, picture, text]) =>
    make(
      "button",
      { className: "tile add", onclick: () => pickPhotos(source, { ...UNFILED, visit: visitId, region }) },
      icon(picture),
      text,
    ),
  );

/** @param {string} region */
function regionPanel(region) {
  const grading = () => gradingOf(current(), region);
  /** @param {Partial<Grading>} change */
  const save = (change) =>
    store.write([
      "visits",
      visitId,
      { ...current(), regions: { ...current().regions, [region]: { ...grading(), ...change } } },
    ]);
  /** A second press takes the grade back. @param {string} sign @param {number} grade */
  const press = (sign, grade) => {
    const { [sign]: before, ...others } = grading().signs;
    save({ signs: before === grade ? others : { ...others, [sign]: grade } });
  };
  const area = make("input", {
    type: "number",
    min: "0",
    max: "100",
    step: "any",
    inputMode: "decimal",
    value: String(grading().area ?? ""),
  });
  area.oninput = () => save({ area: area.validity.valid ? numberIn(area) : null });
  area.onchange = () => area.reportValidity();
  const clear = make("button", {}, "No lesions");
  clear.onclick = () => {
    area.value = grading().area === 0 ? "" : "0";
    save({ area: numberIn(area) });
  };
  const grades = pasi.SIGNS.map((sign) =>
    range(pasi.MAX_SIGN + 1).map((grade) =>
      make("button", { onclick: () => press(sign, grade) }, `${grade} `, make("small", {}, GRADE_WORDS[grade])),
    ),
  );
  const signs = pasi.SIGNS.map((sign, index) =>
    make(
      "div",
      { className: "sign", role: "group", ariaLabel: titled(SIGN_WORDS[sign]) },
      make("span", {}, `${titled(SIGN_WORDS[sign])} (${sign})`),
      ...grades[index],
    ),
  );
  const summary = make("span", { className: "quiet" });
  const lack = make("p", { className: "flag" });
  const photos = make("div", { className: "tiles" });
  const overruled = make("p", { className: "quiet" });
  const element = make(
    "section",
    { className: "panel", ariaLabel: titled(region) },
    make("div", { className: "row" }, make("h2", {}, titled(region)), summary),
    photos,
    overruled,
    make("div", { className: "area" }, make("label", {}, "Or type the affected %", area), clear),
    ...signs,
    lack,
  );
  /** @param {ReturnType<typeof scoreVisit>["regions"][number]} state */
  const update = ({ low, high, seen, score, lacks, photos: own }) => {
    const affected = `${low === high ? "" : `${figure(low)}–`}${figure(high, "%")}`;
    summary.textContent = seen ? `${affected}${score === null ? "" : ` · area score ${score}`}` : "";
    overruled.textContent =
      own.length && grading().area !== null ? "The typed area counts, and the photos do not." : "";
    lack.textContent = lacks.length ? `To do: ${lacks.join("; ")}.` : "";
    fill(photos, ...own.map(tile), ...addButtons(region));
    clear.ariaPressed = String(grading().area === 0);
    pasi.SIGNS.forEach((sign, index) => {
      signs[index].hidden = score === 0 && !Object.keys(grading().signs).length;
      grades[index].forEach((button, grade) => (button.ariaPressed = String(grading().signs[sign] === grade)));
    });
  };
  return { element, update };
}

byId("visit-back").onclick = () => history.back();
byId("edit-visit").onclick = () => askVisit(current());
byId("delete-visit").onclick = async () => {
  if (
    !(await confirmLoss(
      "Delete this visit?",
      "Delete",
      "Its grades and typed areas will be deleted. Its photos will stay, without a visit.",
    ))
  )
    return;
  for (const { id } of ownEntries()) store.update(id, UNFILED);
  store.write(["visits", visitId, null]);
};
