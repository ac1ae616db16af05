// The tools correct a photo's outlines here, with undo, and lay a ruler on it.
import { lesionClasses, marksSkin } from "../measure/findings.js";
import { distance, enlarging, project } from "../photo/geometry.js";
import { markers } from "../rules.json";
import { Stroke, withoutLesionAt } from "../work/editing.js";
import { toCells } from "../work/outlines.js";
import { card, store } from "./app.js";
import { ask, byId, control, fill, icon, make, tell } from "./dom.js";
import { listen } from "./gestures.js";
import { titled } from "./parts.js";
import { Viewer } from "./viewer.js";

/** @import { Point } from "../photo/geometry.js" */
/** @import { Outlines } from "../work/outlines.js" */
/** @import { Entry } from "../work/records.js" */
/** @typedef {{name: string, icon: string, hint: string, brush?: import("../work/editing.js").Brush, tap?: (point: Point) => void}} Tool */
/** @typedef {Pick<Entry, "outlines" | "edited">} Step */

// A tap reaches this far on the stage.
const TAP_RADIUS = 12;
const ZOOM_STEP = 1.5;
const MAX_STEPS = 100;

/** @type {Tool[]} */
const TOOLS = [
  { name: "Move", icon: "move", hint: "Drag to move. Pinch or scroll to zoom." },
  ...card.class_names.slice(0, lesionClasses(card)).map((name, index, all) => ({
    name: all.length > 1 ? titled(name) : "Brush",
    icon: "brush",
    hint: "Paint a lesion that was missed.",
    brush: index + 1,
  })),
  { name: "Eraser", icon: "eraser", hint: "Rub out part of a lesion.", brush: "eraser" },
  { name: "Remove", icon: "remove", hint: "Tap a lesion to remove it.", tap: removeLesion },
  ...(marksSkin(card)
    ? /** @type {Tool[]} */ ([
        { name: "Skin", icon: "skin", hint: "Paint normal skin that is not tinted blue.", brush: "skin" },
        { name: "Not skin", icon: "background", hint: "Rub out clothes and background.", brush: "background" },
      ])
    : []),
  { name: "Ruler", icon: "ruler", hint: "Tap two marks far apart on a ruler in the photo.", tap: placeRuler },
];

const viewer = new Viewer();
const buttons = TOOLS.map((own) => make("button", { onclick: () => choose(own) }, icon(own.icon), own.name));
let tool = TOOLS[0];
let entryId = "";
/** @type {Stroke | null} */
let stroke = null;
/** @type {Step[]} */
let past = [];
/** @type {Step[]} */
let future = [];
/** @type {Outlines | null} */
let shown = null;
/** @type {Point | null} */
let firstEnd = null;

const current = () => /** @type {Entry} */ (store.all.entries.get(entryId));
const radius = () => (tool.brush ? control("size").valueAsNumber : tool.tap ? TAP_RADIUS : 0);

/** @type {Required<import("./app.js").Screen>} */
export const editor = {
  open(id) {
    [entryId, past, future] = [id, [], []];
    shown = current().outlines;
    viewer.show(/** @type {Blob} */ (store.all.files.get(id)), toCells(shown));
    choose(TOOLS[0]);
  },
  update() {
    const { outlines, ruler, size } = current();
    if (outlines !== shown) toCells((shown = outlines), viewer.cells.data);
    const toOutlines = enlarging(outlines.width / size.width, outlines.height / size.height);
    viewer.ruler = firstEnd ? [firstEnd] : (ruler?.ends.map((end) => project(toOutlines, end)) ?? []);
    viewer.redraw();
    control("undo").disabled = !past.length;
    control("redo").disabled = !future.length;
  },
  close() {
    entryId = "";
  },
};

/** @param {Tool} chosen */
function choose(chosen) {
  [tool, firstEnd] = [chosen, null];
  buttons.forEach((button, index) => (button.ariaPressed = String(TOOLS[index] === tool)));
  byId("tool-hint").textContent = tool.hint;
  byId("size-field").hidden = !tool.brush;
  viewer.stage.classList.toggle("move", !radius());
  viewer.cursor = radius() && viewer.cursor ? { ...viewer.cursor, radius: radius() } : null;
  hideOutlines(false);
  editor.update();
}

function hideOutlines(hides = !viewer.hidesOutlines) {
  byId("hide").ariaPressed = String((viewer.hidesOutlines = hides));
  viewer.redraw();
}

/** @param {Outlines | null} outlines */
function commit(outlines) {
  if (!outlines) return;
  [past, future] = [[...past.slice(1 - MAX_STEPS), current()], []];
  store.update(entryId, { outlines, edited: true });
}

/** @param {Step[]} from @param {Step[]} to */
function step(from, to) {
  const taken = stroke ? null : from.pop();
  if (!taken) return;
  to.push(current());
  store.update(entryId, { outlines: taken.outlines, edited: taken.edited });
}

/** @param {Point} point */
function removeLesion(point) {
  hideOutlines(false);
  commit(withoutLesionAt(current().outlines, point, TAP_RADIUS / viewer.scale, card));
}

/** @param {Point} point */
async function placeRuler(point) {
  const { id, outlines, size } = current();
  const toPhoto = enlarging(size.width / outlines.width, size.height / outlines.height);
  if (!firstEnd) {
    firstEnd = point;
    byId("tool-hint").textContent = "Now tap the second mark.";
    return editor.update();
  }
  const ends = [firstEnd, point].map((end) => project(toPhoto, end));
  if (distance(ends[0], ends[1]) < markers.RULES.min_side_pixels) {
    tell("Those marks are too close together to measure by. Tap two that are farther apart.");
    return choose(tool);
  }
  viewer.ruler = [firstEnd, point];
  viewer.redraw();
  const length = make("input", {
    type: "number",
    min: "0.1",
    max: "200",
    step: "any",
    inputMode: "decimal",
    required: true,
  });
  if (await ask("How far apart are the marks?", "Use this ruler", [make("label", {}, "Distance in cm", length)])) {
    store.update(id, { ruler: { ends, mm: 10 * length.valueAsNumber } });
  }
  if (entryId) choose(TOOLS[0]);
}

listen(viewer, {
  radius,
  begin(point) {
    if (!tool.brush) return false;
    stroke = new Stroke(viewer.cells, tool.brush, radius() / viewer.scale, point, card);
    hideOutlines(false);
    return true;
  },
  extend(point) {
    stroke?.moveTo(point);
    viewer.redraw();
  },
  end(isKept) {
    const outlines = isKept && entryId ? stroke?.finish() : null;
    stroke = shown = null;
    if (outlines) commit(outlines);
    else if (entryId) editor.update();
  },
  tap: (point) => tool.tap?.(point),
});

fill(byId("tools"), ...buttons);
byId("undo").onclick = () => step(past, future);
byId("redo").onclick = () => step(future, past);
byId("hide").onclick = () => hideOutlines();
byId("zoom-in").onclick = () => viewer.zoomBy(ZOOM_STEP);
byId("zoom-out").onclick = () => viewer.zoomBy(1 / ZOOM_STEP);
byId("zoom-fit").onclick = () => viewer.zoomBy(0);

/** @type {Record<string, string>} */
const KEYS = {
  "+": "zoom-in",
  "=": "zoom-in",
  "-": "zoom-out",
  0: "zoom-fit",
  h: "hide",
  "ctrl z": "undo",
  "ctrl y": "redo",
};
addEventListener("keydown", (event) => {
  if (
    !entryId ||
    event.altKey ||
    (event.target instanceof Element && event.target.closest("input:not(#size), select, dialog"))
  )
    return;
  const key = `${event.ctrlKey || event.metaKey ? "ctrl " : ""}${event.key.toLowerCase()}`;
  const button =
    key === "ctrl z" && event.shiftKey ? byId("redo") : KEYS[key] ? byId(KEYS[key]) : buttons[Number(key) - 1];
  if (!button) return;
  event.preventDefault();
  button.click();
});
