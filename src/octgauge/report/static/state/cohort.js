// The cohort: its scans, refused files and measurements, with the file names if paths.js is present.

import { groupBy } from "#lib/arrays.js";
import { clamp, computeQuantile } from "#lib/math.js";

export const HISTOGRAM_BIN_COUNT = 24;
const SHOWN_DIRECTORY_DEPTH = 2;

// One column per unit, so that no sort order mixes units. `revealsVerdict` hides a measure in blind mode.
const MEASURES = [
  { key: "error_um", label: "Expected error", unit: "µm", digits: 1, revealsVerdict: true },
  { key: "error_px", label: "Expected error", unit: "px", digits: 1, revealsVerdict: true },
  { key: "centre_um", label: "Central field", unit: "µm", digits: 0 },
  { key: "retina_um", label: "Mean retina", unit: "µm", digits: 0 },
  { key: "retina_px", label: "Mean retina", unit: "px", digits: 0 },
  { key: "rnfl_um", label: "Circle RNFL", unit: "µm", digits: 0 },
  { key: "fluid_nl", label: "Fluid", unit: "nl", digits: 0 },
  { key: "p_poor", label: "P(poor)", digits: 2, revealsVerdict: true },
  { key: "density", label: "Vessel density", digits: 3 },
  { key: "faz_mm2", label: "FAZ area", unit: "mm²", digits: 3 },
  { key: "faz_px", label: "FAZ area", unit: "px", digits: 0 },
];

export const isOutlier = ({ fences }, value) => value < fences[0] || value > fences[1];

function summarizeMeasure(measure, scans) {
  const values = Float64Array.from(scans.flatMap((scan) => scan[measure.key] ?? [])).sort();
  if (!values.length) return [];
  const [lowerQuartile, median, upperQuartile] = [0.25, 0.5, 0.75].map((q) => computeQuantile(values, q));
  const margin = 1.5 * (upperQuartile - lowerQuartile); // Tukey's fences
  const fences = [lowerQuartile - margin, upperQuartile + margin];
  // The end bins collect extreme values, so that one of them does not flatten the histogram.
  const reach = fences[1] - fences[0] || Number.POSITIVE_INFINITY;
  const [low, high] = [Math.max(values[0], fences[0] - reach), Math.min(values.at(-1), fences[1] + reach)];
  const getFraction = (value) => (high > low ? clamp((value - low) / (high - low), 0, 0.9999) : 0.5);
  const bins = groupBy(values, (value) => [Math.floor(getFraction(value) * HISTOGRAM_BIN_COUNT)]);
  const outlierCount = values.filter((value) => isOutlier({ fences }, value)).length;
  const title = measure.unit ? `${measure.label}, ${measure.unit}` : measure.label;
  return [{ ...measure, title, values, median, fences, low, high, bins, outlierCount }];
}

/** Exports are often told apart by their directory, so the part that differs is kept beside the name. */
function attachPaths(rows, pathRows) {
  const parts = pathRows.map(([path]) => path.split(/[\\/]/));
  const firstDirectory = (parts[0] ?? []).slice(0, -1);
  const firstDifference = firstDirectory.findIndex((part, depth) =>
    parts.some((other) => other[depth] !== part),
  );
  const commonDepth = firstDifference < 0 ? firstDirectory.length : firstDifference;
  pathRows.forEach(([path, message, metadata], index) => {
    const directory = parts[index].slice(commonDepth, -1).slice(-SHOWN_DIRECTORY_DEPTH).join("/");
    Object.assign(rows[index], { path, message, metadata, directory, name: parts[index].at(-1) });
  });
}

export const getScanName = (scan) => scan.name ?? scan.id;

export function describeScanKind(scan) {
  if (scan.modality === "octa")
    return scan.field_mm ? `OCT-A ${Number(scan.field_mm.toFixed(2))} mm` : "OCT-A";
  if (scan.pattern === "circle") return scan.bscans > 1 ? `${scan.bscans} circles` : "Circle";
  return scan.bscans > 1 ? `${scan.bscans} B-scans` : "B-scan";
}

/** Everything here is computed once, since a cohort may have 100,000 scans. */
export class Cohort {
  #copies;

  /** The values of cohort.js and paths.js. Their rows pair up by index, so another run's paths are ignored. */
  constructor({ rows, stamp }, paths) {
    if (paths?.stamp === stamp) attachPaths(rows, paths.rows);
    this.#copies = groupBy(rows, (row) => (row.id ? [row.id] : []));
    this.scans = [...this.#copies.values()].map(([scan]) => scan);
    this.refusedFiles = rows.filter((row) => !row.id);
    this.duplicates = [...this.#copies.values()].filter((copies) => copies.length > 1);
    this.measures = MEASURES.flatMap((measure) => summarizeMeasure(measure, this.scans));
    this.byVerdict = groupBy([...this.scans, ...this.refusedFiles], (row) => [row.verdict]);
    this.byReason = groupBy(this.scans, (scan) => scan.reasons);
    this.byModality = groupBy(this.scans, (scan) => [scan.modality]);
    this.byMissingMetadata = groupBy(this.scans, (scan) => scan.missing ?? []);
  }

  getScan(scanId) {
    return this.#copies.get(scanId)?.[0];
  }

  /** Return the rows of all files that hold this scan. */
  getCopies(scanId) {
    return this.#copies.get(scanId);
  }
}
