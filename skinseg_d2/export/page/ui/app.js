// The screens share the model's card, the store, the workers and the way from one screen to the next.
import { Problem } from "../problem.js";
import { Store } from "../work/store.js";
import { byId } from "./dom.js";

/** @typedef {{screen: "home" | "photo" | "visit", id: string, behind?: string}} Place `behind` names the place before it. */
/** @typedef {{open?: (id: string) => void, update: () => void, close?: () => void}} Screen */

/** @type {import("../measure/findings.js").Card} */
export const card = JSON.parse(byId("card").textContent);
// A retrained model with the same classes finds the work of the one before it.
export const store = new Store(JSON.stringify(card.class_names));

/** @template {Record<string, (...inputs: any[]) => unknown>} Jobs */
class JobWorker extends Worker {
  #broken = new Promise((_, reject) => {
    const advice = "This browser cannot run the page. Open it in a recent Chrome, Edge, Firefox or Safari.";
    this.onerror = () => reject(new Problem(advice));
  });

  /** @param {string} id It names the element that holds the worker's script. */
  constructor(id) {
    super(URL.createObjectURL(new Blob([byId(id).textContent], { type: "text/javascript" })));
  }

  /** @template {keyof Jobs} Job
   * @param {Job} job @param {Parameters<Jobs[Job]>} inputs @returns {Promise<Awaited<ReturnType<Jobs[Job]>>>} */
  run(job, ...inputs) {
    const { port1, port2 } = new MessageChannel();
    this.postMessage({ job, inputs }, [port2]);
    const answer = new Promise((resolve, reject) => {
      port1.onmessage = ({ data }) => {
        port1.close();
        if (data.problem) reject(new Problem(data.problem));
        else resolve(data.result);
      };
    });
    return Promise.race([answer, this.#broken]);
  }
}

/** @type {JobWorker<import("../model_worker.js").Jobs>} */
export const modelWorker = new JobWorker("model_worker");
/** @type {JobWorker<import("../file_worker.js").Jobs>} */
export const fileWorker = new JobWorker("file_worker");

/** @type {Map<string, {text: string, share?: number}>} */
const tasks = new Map();

/** The progress bar shows the oldest task that has a text. @param {string} task @param {number} [share] */
export function setBusy(task, text = "", share) {
  if (text) tasks.set(task, { text, share });
  else tasks.delete(task);
  const [first] = tasks.values();
  byId("busy").hidden = !first;
  byId("stop").hidden = [...tasks.keys()][0] !== "photos";
  byId("busy-text").textContent = first?.text ?? "";
  if (first?.share === undefined) byId("progress").removeAttribute("value");
  else byId("progress").setAttribute("value", String(first.share));
}

/** The history holds only ids, so that no patient's name stays in it. @returns {Place} */
export const place = () => history.state ?? { screen: "home", id: "" };

/** @param {Place["screen"]} screen */
export function go(screen, id = "", { replace = false } = {}) {
  const { screen: from, id: fromId, behind } = place();
  if (replace && behind === screen + id) return history.back();
  history[replace ? "replaceState" : "pushState"]({ screen, id, behind: replace ? behind : from + fromId }, "");
  dispatchEvent(new Event("popstate"));
}
