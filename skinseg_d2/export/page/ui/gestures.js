// Fingers, a mouse and the keys work the viewer here. Two fingers always move and zoom.
import { distance } from "../photo/geometry.js";
import { clip } from "../photo/numbers.js";

/** @import { Point } from "../photo/geometry.js" */
/**
 * @typedef {object} Hand It gets points in the photo.
 * @property {() => number} radius This is the cursor's radius on the stage, or 0 for the tool that only moves.
 * @property {(point: Point) => boolean} begin The result is false if the tool draws no strokes.
 * @property {(point: Point) => void} extend
 * @property {(isKept: boolean) => void} end
 * @property {(point: Point) => void} tap
 */

// A finger that moved less than this has tapped.
const TAP_SLACK = 8;
const KEY_STEP = 8;
const KEY_PAN = 60;
/** @type {Record<string, Point>} */
const ARROWS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };

/** @param {import("./viewer.js").Viewer} viewer @param {Hand} hand */
export function listen(viewer, hand) {
  const { stage } = viewer;
  /** @type {Map<number, Point>} */
  const pointers = new Map();
  let isDrawing = false;
  let travel = 0;

  /** @param {MouseEvent} event */
  const pointOf = (event) => {
    const { left, top } = stage.getBoundingClientRect();
    return [event.clientX - left, event.clientY - top];
  };
  /** @param {Point | null} at */
  const showCursor = (at) => {
    viewer.cursor = at && hand.radius() ? { at, radius: hand.radius() } : null;
    viewer.redraw({ onlyCursor: true });
  };
  const stop = (isKept = true) => {
    if (isDrawing) hand.end(isKept);
    isDrawing = false;
  };

  stage.onpointerdown = (event) => {
    stage.setPointerCapture(event.pointerId);
    pointers.set(event.pointerId, pointOf(event));
    const isFirst = pointers.size === 1 && event.button === 0;
    stop(isFirst); // The first finger of a pinch has left a mark, which goes.
    travel = isFirst ? 0 : Infinity;
    isDrawing = isFirst && hand.begin(viewer.toPhoto(pointOf(event)));
  };
  stage.onpointermove = (event) => {
    const point = pointOf(event);
    const before = pointers.get(event.pointerId);
    showCursor(pointers.size > 1 ? null : point);
    if (!before) return;
    const other = [...pointers].find(([id]) => id !== event.pointerId)?.[1];
    pointers.set(event.pointerId, point);
    travel += distance(point, before);
    if (isDrawing) return hand.extend(viewer.toPhoto(point));
    if (travel > TAP_SLACK) viewer.moveBy(point.map((place, axis) => (place - before[axis]) / pointers.size));
    if (other)
      viewer.zoomBy(
        distance(point, other) / (distance(before, other) || 1),
        point.map((place, axis) => (place + other[axis]) / 2),
      );
  };
  // A tap waits for the click, which would otherwise land on a dialog that the tap had opened.
  stage.onclick = (event) => travel <= TAP_SLACK && hand.tap(viewer.toPhoto(pointOf(event)));
  stage.onpointerup = stage.onpointercancel = (event) => {
    pointers.delete(event.pointerId);
    stop(event.type === "pointerup");
  };
  stage.onpointerleave = () => showCursor(null);
  stage.oncontextmenu = (event) => event.preventDefault();
  stage.onwheel = (event) => {
    event.preventDefault();
    viewer.zoomBy(Math.exp(-clip(event.deltaY * (event.ctrlKey ? 4 : 1), -120, 120) / 400), pointOf(event));
  };

  stage.onkeydown = (event) => {
    const way = ARROWS[event.key];
    const from = viewer.cursor?.at ?? viewer.size.map((length) => length / 2);
    if (event.ctrlKey || event.metaKey || event.altKey || !(way || event.key === "Enter" || event.key === " ")) return;
    event.preventDefault();
    if (!way) {
      stop();
      if (hand.begin(viewer.toPhoto(from))) hand.end(true);
      else hand.tap(viewer.toPhoto(from));
      return showCursor(from);
    }
    if (!hand.radius()) return viewer.moveBy(way.map((step) => -step * KEY_PAN));
    if (event.shiftKey) isDrawing ||= hand.begin(viewer.toPhoto(from));
    const wanted = from.map((place, axis) => place + way[axis] * KEY_STEP);
    const to = wanted.map((place, axis) => clip(place, 0, viewer.size[axis]));
    viewer.moveBy(to.map((place, axis) => place - wanted[axis]));
    if (isDrawing) hand.extend(viewer.toPhoto(to));
    showCursor(to);
  };
  stage.onkeyup = (event) => event.key === "Shift" && !pointers.size && stop();
  stage.onblur = () => stop();
}
