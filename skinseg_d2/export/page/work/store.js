// The work is kept in the browser's own database here, so that a reload loses none of it.
import { filingProblem, gradingOf, REGIONS, sameName } from "./records.js";

/** @import { Work } from "./archive.js" */
/** @import { Entry, Filing, Visit } from "./records.js" */
/** @typedef {{id: string, file: Blob, name: string, added: number, filing: Filing, replaces: string}} Waiting A photo waits to be measured. */
/** @typedef {{entries: Entry, visits: Visit, files: Blob, waiting: Waiting, settings: number}} Records */
/** @typedef {keyof Records} Shelf */

const DATABASE = "skinseg";
/** @type {Shelf[]} */
const SHELVES = ["entries", "visits", "files", "waiting", "settings"];

/** @template T @param {IDBRequest<T>} request @returns {Promise<T>} */
const answer = (request) =>
  new Promise((resolve, reject) => {
    request.onsuccess = () => resolve(request.result);
    request.onerror = () => reject(request.error);
  });

/** A store sends "change" after a change, "read" after one in another tab, and "unsafe" if it failed to keep one. */
export class Store extends EventTarget {
  /** @type {{[S in Shelf]: Map<string, Records[S]>}} */
  all = { entries: new Map(), visits: new Map(), files: new Map(), waiting: new Map(), settings: new Map() };
  writing = 0;
  isUnsafe = false;
  /** @type {IDBDatabase | undefined} */
  #database;
  #changes = 0;
  #otherTabs = new BroadcastChannel(DATABASE);

  /** Pages share work if they share a `scope`. @param {string} scope */
  constructor(scope) {
    super();
    this.scope = scope;
    this.#otherTabs.onmessage = () => this.#read();
  }

  get entries() {
    return [...this.all.entries.values()].sort((a, b) => a.added - b.added);
  }

  /** The latest comes first. */
  get visits() {
    return [...this.all.visits.values()].sort(
      (a, b) => b.date.localeCompare(a.date) || a.patient.localeCompare(b.patient, [], { numeric: true }),
    );
  }

  async open() {
    try {
      const request = indexedDB.open(DATABASE, 1);
      request.onupgradeneeded = () => SHELVES.forEach((shelf) => request.result.createObjectStore(shelf));
      this.#database = await answer(request);
      await this.#read();
    } catch {
      this.#fail();
    }
  }

  /** @returns {Promise<void>} */
  async #read() {
    if (!this.#database || this.isUnsafe) return;
    const reading = this.#database.transaction(SHELVES);
    const own = IDBKeyRange.bound([this.scope], [this.scope, []]);
    const shelves = await Promise.all(SHELVES.map((shelf) => answer(reading.objectStore(shelf).getAll(own))));
    if (this.writing) return this.#read(); // What was read is out of date already.
    SHELVES.forEach((shelf, index) => Object.assign(this.all, { [shelf]: new Map(shelves[index]) }));
    this.dispatchEvent(new Event("read"));
  }

  /** The changes are kept together or not at all, and null deletes.
   * @param {...{[S in Shelf]: [S, string, Records[S] | null]}[Shelf]} changes */
  write(...changes) {
    for (const [shelf, id, record] of changes) {
      /** @type {Map<string, unknown>} */
      const records = this.all[shelf];
      if (record === null) records.delete(id);
      else records.set(id, record);
    }
    return this.#commit((shelves) => {
      for (const [shelf, id, record] of changes) {
        if (record === null) shelves.objectStore(shelf).delete([this.scope, id]);
        else shelves.objectStore(shelf).put([id, record], [this.scope, id]);
      }
    });
  }

  /** @param {string} id @param {Partial<Entry>} change */
  update(id, change) {
    const entry = this.all.entries.get(id);
    if (entry) this.write(["entries", id, { ...entry, ...change }]);
  }

  /** The work of every model goes. */
  clear() {
    for (const shelf of SHELVES) this.all[shelf].clear();
    return this.#commit((shelves) => SHELVES.forEach((shelf) => shelves.objectStore(shelf).clear()));
  }

  /** One patient has one spelling, and one visit a day. @param {string} patient @param {string} date */
  visitOn(patient, date, except = "") {
    const own = this.visits.filter((visit) => visit.id !== except && sameName(visit.patient, patient));
    return { patient: own[0]?.patient ?? patient, twin: own.find((visit) => visit.date === date) };
  }

  /** The part of a filing that would count skin twice is left for the person to give again. @param {Entry} entry */
  withoutClash(entry) {
    return filingProblem(entry, this.all.entries.values()) ? { ...entry, covers: null, site: "" } : entry;
  }

  /** What the device already has stays as it is. The result counts the new photos. @param {Work} work */
  async absorb({ visits, photos }) {
    const ids = new Map();
    const writes = [];
    for (const visit of visits) {
      const { patient, twin = this.all.visits.get(visit.id) } = this.visitOn(visit.patient, visit.date);
      const kept = twin ?? { ...visit, patient };
      const regions = REGIONS.map((region) => {
        const ours = gradingOf(kept, region);
        const theirs = gradingOf(visit, region);
        return [region, { area: ours.area ?? theirs.area, signs: { ...theirs.signs, ...ours.signs } }];
      });
      writes.push(
        this.write([
          "visits",
          kept.id,
          { ...kept, name: kept.name || visit.name, regions: Object.fromEntries(regions) },
        ]),
      );
      ids.set(visit.id, kept.id);
    }
    const fresh = photos.filter(({ entry }) => !this.all.entries.has(entry.id));
    for (const { entry, file } of fresh) {
      const filed = this.withoutClash({ ...entry, visit: ids.get(entry.visit) ?? "" });
      writes.push(this.write(["entries", entry.id, filed], ["files", entry.id, file]));
    }
    await Promise.all(writes);
    return fresh.length;
  }

  /** @param {(shelves: IDBTransaction) => void} change */
  async #commit(change) {
    this.writing++;
    this.#announce();
    try {
      await new Promise((resolve, reject) => {
        if (!this.#database) return reject();
        const shelves = this.#database.transaction(SHELVES, "readwrite");
        Object.assign(shelves, { oncomplete: resolve, onabort: reject });
        change(shelves);
        shelves.commit();
      });
      this.#otherTabs.postMessage(null);
    } catch {
      this.#fail();
    }
    this.writing--;
  }

  /** Changes that are made together are announced once. */
  async #announce() {
    const latest = ++this.#changes;
    await null;
    if (latest === this.#changes) this.dispatchEvent(new Event("change"));
  }

  #fail() {
    this.isUnsafe = true;
    this.dispatchEvent(new Event("unsafe"));
  }
}
