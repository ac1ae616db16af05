// The photo is zoomed and moved here, and its outlines are drawn over it at the screen's own sharpness.
import { lesionClasses } from "../measure/findings.js";
import { clip } from "../photo/numbers.js";
import { draw } from "../rules.json";
import { labelOf } from "../work/outlines.js";
import { card } from "./app.js";
import { byId } from "./dom.js";
import { showBlob } from "./parts.js";

/** @import { Point } from "../photo/geometry.js" */
/** @import { Cells } from "../work/outlines.js" */

const MAX_ZOOM = 24;
// More pixels than this would make the brush lag on a phone.
const MAX_DRAWN_PIXELS = 1.2e6;
const SKIN_LINE = 0.8;
const DOT = 4;

/** @param {number[]} colour @param {number} opacity */
const packed = ([red, green, blue], opacity) => red | (green << 8) | (blue << 16) | (Math.round(255 * opacity) << 24);

const STYLES = [
  { fill: 0, line: 0, edge: 0 },
  ...card.class_names.map((_, index) => {
    const isLesion = index < lesionClasses(card);
    const colour = isLesion ? draw.LESION_COLOURS[index % draw.LESION_COLOURS.length] : draw.SKIN_COLOUR;
    const fill = packed(colour, isLesion ? draw.LESION_FILL : draw.SKIN_FILL);
    // A dark edge keeps a bright line visible on pale skin.
    return { fill, line: packed(colour, isLesion ? 1 : SKIN_LINE), edge: isLesion ? packed([0, 0, 0], 0.6) : fill };
  }),
];

/** Points on the stage are in CSS pixels, and points in the photo are in pixels of its cells. */
export class Viewer {
  stage = byId("stage");
  /** @type {Cells} */
  cells = { width: 1, height: 1, data: new Int32Array(1) };
  zoom = 1;
  /** The stage's centre shows this point of the photo. */
  centre = [0, 0];
  hidesOutlines = false;
  /** @type {Point[]} */
  ruler = [];
  /** @type {{at: Point, radius: number} | null} */
  cursor = null;
  #picture = /** @type {HTMLImageElement} */ (byId("picture"));
  #canvas = /** @type {HTMLCanvasElement} */ (byId("overlay"));
  #outlines = new ImageData(1, 1);
  #isStale = true;
  #frame = 0;

  constructor() {
    new ResizeObserver(() => this.moveBy([0, 0])).observe(this.stage);
  }

  get size() {
    return [this.stage.clientWidth || 1, this.stage.clientHeight || 1];
  }

  /** One pixel of the photo spans this many of the stage. */
  get scale() {
    const [width, height] = this.size;
    return this.zoom * Math.min(width / this.cells.width, height / this.cells.height);
  }

  /** @param {Blob} file @param {Cells} cells */
  show(file, cells) {
    this.#picture.removeAttribute("src"); // The last photo must never lie under these outlines.
    Object.assign(showBlob(file, this.#picture), { width: cells.width, height: cells.height });
    this.cells = cells;
    this.zoomBy(0);
  }

  /** @param {Point} point */
  toPhoto(point) {
    const { size, scale } = this;
    return point.map((place, axis) => this.centre[axis] + (place - size[axis] / 2) / scale);
  }

  /** @param {Point} point */
  toStage(point) {
    const { size, scale } = this;
    return point.map((place, axis) => (place - this.centre[axis]) * scale + size[axis] / 2);
  }

  /** The photo stays on the stage. @param {Point} shift */
  moveBy(shift) {
    const { size, scale } = this;
    this.centre = [this.cells.width, this.cells.height].map((length, axis) => {
      const half = Math.min(size[axis] / scale, length) / 2;
      return clip(this.centre[axis] - shift[axis] / scale, half, length - half);
    });
    this.redraw();
  }

  /** What lies under `point` stays there. @param {number} factor @param {Point} point */
  zoomBy(factor, point = this.size.map((length) => length / 2)) {
    const held = this.toPhoto(point);
    this.zoom = clip(this.zoom * factor, 1, MAX_ZOOM);
    this.moveBy(this.toStage(held).map((place, axis) => point[axis] - place));
  }

  redraw({ onlyCursor = false } = {}) {
    this.#isStale ||= !onlyCursor;
    this.#frame ||= requestAnimationFrame(() => this.#draw());
  }

  #draw() {
    this.#frame = 0;
    const [width, height] = this.size;
    const [left, top] = this.toStage([0, 0]);
    const density = Math.min(devicePixelRatio, Math.sqrt(MAX_DRAWN_PIXELS / (width * height)));
    this.#picture.style.transform = `translate(${left}px, ${top}px) scale(${this.scale})`;
    const canvas = Object.assign(this.#canvas, {
      width: Math.ceil(width * density),
      height: Math.ceil(height * density),
    });
    const context = /** @type {CanvasRenderingContext2D} */ (canvas.getContext("2d"));
    if (this.#isStale) this.#trace(canvas.width, canvas.height, density);
    this.#isStale = false;
    if (!this.hidesOutlines) context.putImageData(this.#outlines, 0, 0);
    const marks = new Path2D();
    const ends = this.ruler.map((end) => this.toStage(end));
    ends.forEach(([x, y]) => marks.lineTo(x, y));
    for (const {
      at: [x, y],
      radius,
    } of [...ends.map((at) => ({ at, radius: 6 })), ...(this.cursor ? [this.cursor] : [])]) {
      marks.moveTo(x + radius, y);
      marks.arc(x, y, radius, 0, 2 * Math.PI);
    }
    context.scale(density, density);
    Object.assign(context, { strokeStyle: "#000", lineWidth: 3.5 }).stroke(marks);
    Object.assign(context, { strokeStyle: "#fff", lineWidth: 1.5 }).stroke(marks);
  }

  /** A line lies wherever the cell changes, so lesions that touch are drawn apart.
   * @param {number} width @param {number} height @param {number} density */
  #trace(width, height, density) {
    if (this.#outlines.width !== width || this.#outlines.height !== height)
      this.#outlines = new ImageData(width, height);
    const line = Math.max(Math.round(1.3 * density), 1);
    const edge = line + 1;
    const lastLesion = lesionClasses(card);
    const { data } = this.cells;
    const origin = this.toPhoto([0, 0]);
    const step = 1 / (density * this.scale);
    const colours = new Int32Array(this.#outlines.data.buffer);
    const [columns, rows] = [
      [width, this.cells.width],
      [height, this.cells.height],
    ].map(([count, length], axis) =>
      Int32Array.from({ length: count }, (_, at) => {
        const place = Math.floor(origin[axis] + (at + 0.5) * step);
        return place < length ? place : -1;
      }),
    );
    const stride = width + 2 * edge;
    const seen = new Int32Array(stride * (height + 2 * edge));
    rows.forEach((row, y) => {
      for (
        let x = 0, at = (y + edge) * stride + edge, start = row * this.cells.width;
        row >= 0 && x < width;
        x++, at++
      ) {
        if (columns[x] >= 0) seen[at] = data[start + columns[x]];
      }
    });
    /** @param {number} at @param {number} reach */
    const changes = (at, reach) =>
      seen[at] !== seen[at - reach] ||
      seen[at] !== seen[at + reach] ||
      seen[at] !== seen[at - reach * stride] ||
      seen[at] !== seen[at + reach * stride];
    for (let y = 0, to = 0; y < height; y++) {
      for (let x = 0, at = (y + edge) * stride + edge; x < width; x++, at++) {
        const style = STYLES[labelOf(seen[at])];
        // A speck that is too small to count has no lesion's number, and gets a dotted line.
        const isGap = seen[at] <= lastLesion && (x + y) & DOT;
        colours[to++] =
          !seen[at] || isGap || !changes(at, edge) ? style.fill : changes(at, line) ? style.line : style.edge;
      }
    }
  }
}
