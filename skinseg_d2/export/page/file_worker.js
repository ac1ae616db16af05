// This worker does the slow work that needs no model, on another core while the model runs.
import { enlarging, project } from "./photo/geometry.js";
import { findMarker } from "./photo/markers.js";
import { fitted, resize } from "./photo/planes.js";
import { crc32 } from "./photo/png.js";
import { cleanCopy, encode, withPhoto } from "./photo/read.js";
import { Problem } from "./problem.js";
import { serve } from "./serve.js";
import { pack, unpack } from "./work/archive.js";
import { withoutCards } from "./work/editing.js";

const THUMBNAIL_SIDE = 320;

/** @param {Blob} file */
const inspect = (file) =>
  withPhoto(
    file,
    (size) => fitted(size, THUMBNAIL_SIDE),
    async (photo) => ({
      id: crc32(new Uint8Array(await file.arrayBuffer())).toString(36) + file.size.toString(36),
      size: photo.size,
      marker: findMarker(photo),
      thumbnail: await encode(resize(photo.pixels, fitted(photo.size, THUMBNAIL_SIDE)), { type: "image/jpeg" }),
    }),
  );

/** @param {import("./work/records.js").Measured} measured */
function withoutMarkers({ outlines, size, marker }) {
  if (!marker) return outlines;
  const toOutlines = enlarging(outlines.width / size.width, outlines.height / size.height);
  return withoutCards(
    outlines,
    marker.cards.map((corners) => corners.map((corner) => project(toOutlines, corner))),
  );
}

/** Safari lets no worker read a file if the page itself was opened from one. */
const checkBrowser = () =>
  new Blob(["?"]).text().catch(() => {
    throw new Problem(
      "Safari cannot measure photos in a page opened from a file. Open it in Chrome, Edge or Firefox, or from a web address.",
    );
  });

/** @typedef {typeof jobs} Jobs */
const jobs = { checkBrowser, cleanCopy, inspect, withoutMarkers, pack, unpack };
serve(jobs);
