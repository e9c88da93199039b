// A scan's boundaries with corrections applied, by the rules of oct/corrections.py.

import { createRange, groupBy } from "#lib/arrays.js";
import { interpolate } from "#lib/math.js";
import { roundHalfEven } from "#measurement/raster.js";
import { DEFINITIONS } from "#state/definitions.js";

/** Every line is a Float32Array over the columns, in the scan's own pixels and NaN where there is none. */
export class Boundaries {
  #automatic;
  #corrected;
  #drawn;
  #excluded;
  #applied = new Map();

  /**
   * @param automatic B-scans x boundaries x columns
   * @param excluded B-scans x boundaries: 1 where the model's line enters no mean
   * @param offset the position (x, y) of the scan in the image whose coordinates corrections use
   */
  constructor({ names, shape: [bscanCount, rowCount, columnCount], offset }, automatic, excluded) {
    Object.assign(this, { names, bscanCount, rowCount, columnCount, offset });
    this.#automatic = automatic;
    this.#corrected = automatic.slice();
    this.#drawn = new Uint8Array(automatic.length);
    this.#excluded = excluded;
  }

  #sliceRow(array, bscan, boundary) {
    const start = (bscan * this.names.length + boundary) * this.columnCount;
    return array.subarray(start, start + this.columnCount);
  }

  getAutomaticLine(bscan, boundary) {
    return this.#sliceRow(this.#automatic, bscan, boundary);
  }

  getLine(bscan, boundary) {
    return this.#sliceRow(this.#corrected, bscan, boundary);
  }

  /** Return 1 in each column where the reviewer drew the line. */
  getDrawnMask(bscan, boundary) {
    return this.#sliceRow(this.#drawn, bscan, boundary);
  }

  /** Return 1 in each column where any line was drawn; null for a B-scan without corrections. */
  findRedrawnColumns(bscan) {
    if (!this.#applied.has(bscan)) return null;
    const masks = this.names.map((_, boundary) => this.getDrawnMask(bscan, boundary));
    return masks[0].map((_, column) => masks.some((mask) => mask[column]));
  }

  isBscanExcluded(bscan) {
    return this.names.every((_, boundary) => this.#excluded?.[bscan * this.names.length + boundary]);
  }

  /** Return the B-scans that have corrections, in order; with `name`, those of that boundary. */
  listCorrectedBscans(name) {
    const hasBoundary = ([, corrections]) => !name || corrections.some(({ boundary }) => boundary === name);
    return [...this.#applied]
      .filter(hasBoundary)
      .map(([bscan]) => bscan)
      .sort((a, b) => a - b);
  }

  /** Return the line that a correction's segments draw. Where they overlap, the later one holds. */
  rasterizeSegments(segments) {
    const line = new Float32Array(this.columnCount).fill(Number.NaN);
    const [left, top] = this.offset;
    const steps = DEFINITIONS.stepsPerPx;
    for (const segment of segments) {
      const points = segment.map(([x, y]) => [x - left, y - top]).sort(([a], [b]) => a - b);
      points.forEach(([x1, y1], index) => {
        const [x0, y0] = points[Math.max(index - 1, 0)];
        for (let column = Math.max(Math.ceil(x0), 0); column <= Math.min(x1, line.length - 1); column++) {
          const y = x1 > x0 ? interpolate(y0, y1, (column - x0) / (x1 - x0)) : y1;
          line[column] = roundHalfEven(y * steps) / steps;
        }
      });
    }
    return line;
  }

  /** Apply the boundary corrections among `corrections` in place of the last. Return the changed B-scans. */
  applyCorrections(corrections) {
    const isApplicable = ({ boundary, bscan }) => this.names.includes(boundary) && bscan < this.bscanCount;
    const byBscan = groupBy(corrections.filter(isApplicable), ({ bscan }) => [bscan]);
    const changedBscans = [...new Set([...this.#applied.keys(), ...byBscan.keys()])].filter((bscan) => {
      const [before, after] = [this.#applied.get(bscan) ?? [], byBscan.get(bscan) ?? []];
      return before.length !== after.length || before.some((correction) => !after.includes(correction));
    });
    this.#applied = byBscan;
    for (const bscan of changedBscans) this.#redrawBscan(bscan, byBscan.get(bscan) ?? []);
    return changedBscans;
  }

  #redrawBscan(bscan, corrections) {
    const indices = createRange(this.names.length);
    const lines = indices.map((boundary) => this.getLine(bscan, boundary));
    const drawn = indices.map((boundary) => this.getDrawnMask(bscan, boundary).fill(0));
    for (const boundary of indices) lines[boundary].set(this.getAutomaticLine(bscan, boundary));
    for (const { boundary: name, segments } of corrections) {
      const boundary = this.names.indexOf(name);
      this.rasterizeSegments(segments).forEach((y, column) => {
        if (Number.isNaN(y)) return;
        lines[boundary][column] = y;
        drawn[boundary][column] = 1;
      });
    }
    for (let column = 0; column < this.columnCount; column++) {
      // Each line stays below the drawn lines that precede it, and then above those that follow it.
      let limit = Number.NEGATIVE_INFINITY;
      for (let boundary = 0; boundary < lines.length; boundary++) {
        lines[boundary][column] = Math.max(lines[boundary][column], limit);
        if (drawn[boundary][column]) limit = lines[boundary][column];
      }
      limit = Number.POSITIVE_INFINITY;
      for (let boundary = lines.length - 1; boundary >= 0; boundary--) {
        lines[boundary][column] = Math.min(lines[boundary][column], limit);
        if (drawn[boundary][column]) limit = lines[boundary][column];
      }
    }
  }

  /** Return the rows between two boundaries in each column; NaN where either line does not count. */
  computeThickness([upper, lower], bscan) {
    const top = this.getLine(bscan, upper);
    const thickness = this.getLine(bscan, lower).map((bottom, column) => bottom - top[column]);
    for (const boundary of [upper, lower]) {
      if (!this.#excluded?.[bscan * this.names.length + boundary]) continue;
      this.getDrawnMask(bscan, boundary).forEach((isDrawn, column) => {
        if (!isDrawn) thickness[column] = Number.NaN;
      });
    }
    return thickness;
  }
}
