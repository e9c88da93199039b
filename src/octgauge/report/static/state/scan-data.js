// Each scan's own data, which is loaded when the scan is opened.

import { createRange } from "#lib/arrays.js";
import { loadDataScript, loadImage, toRows, unpackArray } from "#lib/files.js";

const CACHED_SCAN_COUNT = 4;
const MISSING_STEP = 0xffff;

async function unpackBoundaries({ steps, stepsPerRow, firstRow }) {
  const values = await unpackArray(steps);
  const toRow = (step) => (step === MISSING_STEP ? Number.NaN : step / stepsPerRow + firstRow);
  return new Float32Array(values.length).map((_, index) => toRow(values[index]));
}

/** The inverse of `pack_runs` in script_data.py. `axis` names the second index. */
async function unpackRuns(text, axis) {
  const values = await unpackArray(text);
  const runCount = values.length / 5;
  return createRange(runCount).map((run) => {
    const [bscan, index, start, stop, label] = createRange(5).map((field) => values[field * runCount + run]);
    return { bscan, [axis]: index, start, stop, label };
  });
}

async function loadScanData(scanId) {
  const data = await loadDataScript(`scans/${scanId}.js`);
  if (!data) return null;
  for (const table of ["bscans", "thickness", "lesions"]) data[table] = toRows(data[table]);
  for (const slab of data.slabs ?? []) {
    slab.densities = toRows(slab.densities);
    slab.densityMap &&= await unpackArray(slab.densityMap);
  }
  data.images = await Promise.all(data.images.map(loadImage));
  data.boundaries &&= await unpackBoundaries(data.boundaries);
  data.excluded &&= await unpackArray(data.excluded);
  data.uncertainRuns &&= await unpackRuns(data.uncertainRuns, "boundary");
  data.lesionRuns &&= await unpackRuns(data.lesionRuns, "row");
  return data;
}

export class ScanDataCache {
  #promises = new Map();

  /** Resolve to the scan's data, or to null if its file is missing. */
  loadScan(scanId) {
    const promise = this.#promises.get(scanId) ?? loadScanData(scanId);
    this.#promises.delete(scanId);
    this.#promises.set(scanId, promise);
    if (this.#promises.size > CACHED_SCAN_COUNT) this.#promises.delete(this.#promises.keys().next().value);
    return promise;
  }
}
