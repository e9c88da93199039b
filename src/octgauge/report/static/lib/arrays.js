// Grouping and searching arrays.

export const createRange = (length) => Array.from({ length }, (_, index) => index);

/** Return a Map from each key to its items. `getKeys` gives all the keys of one item. */
export function groupBy(items, getKeys) {
  const groups = new Map();
  for (const item of items) {
    for (const key of getKeys(item)) {
      if (!groups.has(key)) groups.set(key, []);
      groups.get(key).push(item);
    }
  }
  return groups;
}

/** Return the runs of consecutive indices below `length` that satisfy `predicate`, as [first, last]. */
export function findRuns(length, predicate) {
  const runs = [];
  for (let index = 0; index < length; index++) {
    if (!predicate(index)) continue;
    if (runs.at(-1)?.[1] === index - 1) runs.at(-1)[1] = index;
    else runs.push([index, index]);
  }
  return runs;
}

export const findIndexOfMaximum = (values) => values.indexOf(Math.max(...values));
