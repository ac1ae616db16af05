// All the work becomes one zip here, and comes back from it.
import { BlobReader, BlobWriter, configure, ZipReader, ZipWriter } from "@zip.js/zip.js/lib/zip-core.js";
import { blank } from "../photo/planes.js";
import { greyPng } from "../photo/png.js";
import { Problem } from "../problem.js";
import { label_maps } from "../rules.json";
import { runsOf } from "./outlines.js";
import { cocoJson, visitsCsv } from "./sheet.js";

/** @import { Card } from "../measure/findings.js" */
/** @import { Outlines } from "./outlines.js" */
/** @import { Entry, Visit } from "./records.js" */
/** @import { Packed } from "./sheet.js" */
/** @typedef {{visits: Visit[], photos: {entry: Entry, file: Blob}[]}} Work */

configure({ useWebWorkers: false });

const FORMAT = 1;
// No file under page/ ends like a photo or a label file, so the commands pass over them.
const INDEX = "page/index";

/** @param {Outlines} outlines */
function labelMap(outlines) {
  const labels = blank(outlines);
  for (const { x, y, length, label } of runsOf(outlines))
    labels.data.fill(label, y * labels.width + x, y * labels.width + x + length);
  return greyPng(labels);
}

/** @param {Work} work @param {Card} card */
export async function pack({ visits, photos }, card) {
  const zip = new ZipWriter(new BlobWriter("application/zip"));
  /** @param {string} path @param {BlobPart[]} parts */
  const add = (path, parts, level = 6) => zip.add(path, new BlobReader(new Blob(parts)), { level });
  /** @type {Packed[]} */
  const entries = [];
  for (const { entry, file } of photos) {
    const words = entry.name
      .replace(/\.\w+$/, "")
      .normalize("NFC")
      .match(/[\p{L}\p{N}]+/gu) ?? ["photo"];
    const stem = `${[...words.join("_")].slice(0, 40).join("")}_${entry.id}`;
    const packed = {
      ...entry,
      photoPath: `images/${stem}.${file.type === "image/png" ? "png" : "jpg"}`,
      labelsPath: `labels/${stem}.png`,
    };
    await add(packed.photoPath, [file], 0);
    await add(packed.labelsPath, [await labelMap(entry.outlines)], 0);
    await add(`page/${entry.id}.runs`, [entry.outlines.runs]);
    await add(`page/${entry.id}.small`, [entry.thumbnail], 0);
    entries.push(packed);
  }
  const sheet = visitsCsv(visits, entries, card);
  if (sheet) await add("visits.csv", [sheet]);
  await add(label_maps.COCO_FILE, cocoJson(visits, entries, card));
  const index = { format: FORMAT, classes: card.class_names, visits, entries };
  await add(INDEX, [
    JSON.stringify(index, (key, value) => (key === "runs" || key === "thumbnail" ? undefined : value)),
  ]);
  return zip.close();
}

/** @param {Blob} archive @param {Card} card @returns {Promise<Work>} */
export async function unpack(archive, card) {
  const damaged = new Problem("It is damaged, or is no zip that this page saved. Choose the zip as it was saved.");
  try {
    const members = new Map(
      (await new ZipReader(new BlobReader(archive)).getEntries()).map((member) => [member.filename, member]),
    );
    // Zipping the unpacked folder again puts its name before every path.
    const folder = [...members.keys()].find((path) => `/${path}`.endsWith(`/${INDEX}`))?.slice(0, -INDEX.length);
    /** @param {string} path @param {string} [type] */
    const read = (path, type) => {
      const member = members.get(folder + path);
      if (!member || member.directory) throw damaged;
      return member.getData(new BlobWriter(type), { checkSignature: true });
    };
    /** @type {{format: number, classes: string[], visits: Visit[], entries: Packed[]}} */
    const { format, classes, visits, entries } = JSON.parse(await (await read(INDEX)).text());
    if (format > FORMAT) throw new Problem("A newer page saved it. Open it there.");
    if (JSON.stringify(classes) !== JSON.stringify(card.class_names)) {
      throw new Problem(
        `Its photos are marked for ${classes.join(", ")}, unlike this model's. Open it in the page that saved it.`,
      );
    }
    const photos = [];
    for (const { photoPath, labelsPath: _, ...entry } of entries) {
      const runs = new Uint16Array(await (await read(`page/${entry.id}.runs`)).arrayBuffer());
      photos.push({
        entry: {
          ...entry,
          outlines: { ...entry.outlines, runs },
          thumbnail: await read(`page/${entry.id}.small`, "image/jpeg"),
        },
        file: await read(photoPath, photoPath.endsWith(".png") ? "image/png" : "image/jpeg"),
      });
    }
    return { visits, photos };
  } catch (error) {
    throw error instanceof Problem ? error : damaged;
  }
}
