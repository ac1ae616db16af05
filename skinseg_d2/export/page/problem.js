/** The message of a problem says in plain words what is wrong and what to do. */
export class Problem extends Error {}

/** @param {unknown} error */
export const explain = (error) =>
  error instanceof Problem ? error.message : `Something went wrong (${error}). Close other tabs and reload this page.`;
