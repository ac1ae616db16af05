import { explain } from "./problem.js";

/** A worker answers each request on the port that came with it. @param {Record<string, Function>} jobs */
export function serve(jobs) {
  onmessage = async ({ data: { job, inputs }, ports: [port] }) => {
    try {
      port.postMessage({ result: await jobs[job](...inputs) });
    } catch (error) {
      port.postMessage({ problem: explain(error) });
    }
  };
}
