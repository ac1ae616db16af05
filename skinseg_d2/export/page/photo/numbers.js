// These helpers calculate as Python and NumPy do.

/** Halves go to the even number. @param {number} value */
export function round(value) {
  const nearest = Math.round(value);
  return nearest - value === 0.5 && nearest % 2 ? nearest - 1 : nearest;
}

/** @param {number} value @param {number} low @param {number} high */
export const clip = (value, low, high) => Math.min(Math.max(value, low), high);

/** @param {number} count */
export const range = (count) => Array.from({ length: count }, (_, index) => index);

/** @param {ArrayLike<number>} values */
export function sum(values) {
  let total = 0;
  for (let index = 0; index < values.length; index++) total += values[index];
  return total;
}

/** The first of the items with the highest key wins. @template T @param {T[]} items @param {(item: T) => number} key */
export const best = (items, key) => items.reduce((leader, item) => (key(item) > key(leader) ? item : leader));
