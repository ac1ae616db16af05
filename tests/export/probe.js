// The page's modules are laid open to test_page_logic.py here. Arrays travel as {shape, base64}.
import { fromOutputs } from "./measure/findings.js";
import { measure } from "./measure/measuring.js";
import { withoutTags } from "./photo/jpeg.js";
import { findMarker } from "./photo/markers.js";
import { resize, shrink } from "./photo/planes.js";
import { photoFaults, sharpness } from "./photo/quality.js";
import { Photo } from "./photo/read.js";
import { Stroke, withoutCards, withoutLesionAt } from "./work/editing.js";
import { areaCm2, figuresOf } from "./work/figures.js";
import { cellRuns, fromRuns, toCells } from "./work/outlines.js";
import { scoreRegion, scoreVisit, weightedSum } from "./work/pasi.js";
import { cocoJson } from "./work/sheet.js";

const bytesOf = ({ base64 }) => Uint8Array.from(atob(base64), (letter) => letter.charCodeAt(0));
const plane = (array) => ({ height: array.shape[0], width: array.shape[1], data: bytesOf(array) });
const sent = ({ data, width, height }) => ({
  shape: [height, width, data.length / width / height],
  base64: btoa(Array.from(data, (value) => String.fromCharCode(value & 0xff)).join("")),
});
const photoOf = (array) => {
  const pixels = plane(array);
  return new Photo((size) => resize(pixels, size), { width: pixels.width, height: pixels.height }, false, pixels);
};
const outlinesOf = (labels, lesions) => {
  const { width, height, data } = plane(labels);
  const numbers = lesions ? bytesOf(lesions) : data.map(() => 0);
  const cells = Int32Array.from(data, (label, at) => label | (numbers[at] << 8));
  return fromRuns({ width, height }, cellRuns({ width, height, data: cells }));
};
const result = (outlines, card) => ({ labels: sent(toCells(outlines)), ...figuresOf(outlines, card) });

globalThis.probe = {
  resize: (array, height, width) => sent(resize(plane(array), { height, width })),
  shrink: (array, side) => sent(shrink(plane(array), side)),
  sharpness: (grey) => sharpness(plane(grey)),
  photoFaults: (pixels, labels) => photoFaults(plane(pixels), plane(labels)),
  scoreRegion,
  weightedSum,
  head(labels, signs, reviewed, card) {
    const entry = { outlines: outlinesOf(labels), visit: "v", region: "head", covers: 100, reasons: [], reviewed };
    const { points, lacks } = scoreVisit({ id: "v", regions: { head: { area: null, signs } } }, [entry], card).regions[0];
    return { points, lacks };
  },
  async withoutTags(file) {
    const data = new Uint8Array(await withoutTags(bytesOf(file)).arrayBuffer());
    return sent({ data, width: data.length, height: 1 });
  },
  async measure(pixels, card) {
    const network = async (window) => {
      const outputs = Object.entries(await globalThis.network(sent(window)));
      const tensors = outputs.map(([name, array]) => [name, array.shape ? { dims: array.shape, data: bytesOf(array) } : { data: array }]);
      return fromOutputs(Object.fromEntries(tensors), { width: window.width, height: window.height });
    };
    const { outlines, ...doubts } = await measure(photoOf(pixels), card, network);
    return { ...result(outlines, card), ...doubts };
  },
  area(pixels, labels, markerMm, card) {
    const photo = photoOf(pixels);
    const marker = findMarker(photo);
    const outlines = withoutCards(outlinesOf(labels), marker?.cards ?? []);
    return { ...result(outlines, card), area: areaCm2({ outlines, size: photo.size, marker, markerMm, ruler: null }, card) };
  },
  edit(labels, lesions, steps, card) {
    let outlines = outlinesOf(labels, lesions);
    for (const [brush, radius, ...points] of steps) {
      const stroke = brush === "remove" ? null : new Stroke(toCells(outlines), brush, radius, points[0], card);
      for (const point of points) stroke?.moveTo(point);
      outlines = (stroke ? stroke.finish() : withoutLesionAt(outlines, points[0], radius, card)) ?? outlines;
    }
    return result(outlines, card);
  },
  coco(labels, height, width, card) {
    const entry = { outlines: outlinesOf(labels), size: { height, width }, photoPath: "images/a.jpg" };
    return JSON.parse(cocoJson([], [entry], card).join(""));
  },
};
