// Lesion masks as horizontal runs {bscan, row, start, stop, label}, with the reviewer's dismissals.

import { groupBy } from "#lib/arrays.js";
import { DEFINITIONS, SCHEMA } from "#state/definitions.js";

export const DISMISSED_LESION = SCHEMA.correctionTargets.DISMISSED_LESION;

export class Lesions {
  #runsByBscan;
  #runsByRow;
  #dismissals = [];
  /** The runs that the reviewer dismissed. */
  dismissed = new Set();

  constructor({ lesionNames, shape: [bscanCount, rowCount, columnCount], offset }, runs) {
    Object.assign(this, { names: lesionNames, bscanCount, rowCount, columnCount, offset });
    this.#runsByBscan = groupBy(runs, ({ bscan }) => [bscan]);
    this.#runsByRow = groupBy(runs, ({ bscan, row }) => [bscan * rowCount + row]);
  }

  getRuns(bscan) {
    return this.#runsByBscan.get(bscan) ?? [];
  }

  #getRowRuns(bscan, row) {
    return (row >= 0 && row < this.rowCount && this.#runsByRow.get(bscan * this.rowCount + row)) || [];
  }

  /** Return the run at a point in the coordinates of the corrections table, if there is one. */
  findRun(bscan, [x, y]) {
    const column = Math.floor(x - this.offset[0] + 0.5);
    const runs = this.#getRowRuns(bscan, Math.floor(y - this.offset[1]));
    return runs.find(({ start, stop }) => start <= column && column < stop);
  }

  /** The inverse of `findRun`. */
  getPoint({ row, start, stop }) {
    return [Math.floor((start + stop) / 2) + this.offset[0], row + 0.5 + this.offset[1]];
  }

  /** Return the Set of runs that are 8-connected to `seed`; with `isVolumetric`, across B-scans too. */
  findComponent(seed, isVolumetric = false) {
    const component = new Set([seed]);
    for (const { bscan, row, start, stop, label } of component) {
      const neighbours = [this.#getRowRuns(bscan, row - 1), this.#getRowRuns(bscan, row + 1)];
      if (isVolumetric) neighbours.push(this.#getRowRuns(bscan - 1, row), this.#getRowRuns(bscan + 1, row));
      for (const run of neighbours.flat()) {
        if (run.label === label && run.start <= stop && start <= run.stop) component.add(run);
      }
    }
    return component;
  }

  /** Apply the dismissals among `corrections` in place of the last. Return the B-scans that may differ. */
  applyCorrections(corrections) {
    const [previous, dismissals] = [
      this.#dismissals,
      corrections.filter(({ boundary }) => boundary === DISMISSED_LESION),
    ];
    if (
      dismissals.length === previous.length &&
      dismissals.every((dismissal, index) => dismissal === previous[index])
    )
      return [];
    this.#dismissals = dismissals;
    const seeds = dismissals.flatMap(({ bscan, segments }) =>
      segments.flat().map((point) => this.findRun(bscan, point)),
    );
    this.dismissed = new Set(seeds.filter(Boolean).flatMap((seed) => [...this.findComponent(seed)]));
    return [...previous, ...dismissals].map(({ bscan }) => bscan).filter((bscan) => bscan < this.bscanCount);
  }

  /** Return a lesion's height in rows in each column. Where boundaries were redrawn, they confine it. */
  computeHeights(name, bscan, boundaries) {
    const label = this.names.indexOf(name) + 1;
    const heights = new Float32Array(this.columnCount);
    if (boundaries.isBscanExcluded(bscan)) return heights;
    const bounds = DEFINITIONS.lesionBounds[name]?.map((boundary) => boundaries.names.indexOf(boundary));
    const redrawn = bounds && !bounds.includes(-1) ? boundaries.findRedrawnColumns(bscan) : null;
    const [upper, lower] = redrawn ? bounds.map((boundary) => boundaries.getLine(bscan, boundary)) : [];
    for (const run of this.getRuns(bscan)) {
      if (run.label !== label || this.dismissed.has(run)) continue;
      const y = run.row + 0.5;
      for (let column = run.start; column < run.stop; column++) {
        const isOutside = redrawn?.[column] && (y < upper[column] || y > lower[column]);
        if (!isOutside) heights[column]++;
      }
    }
    return heights;
  }
}
