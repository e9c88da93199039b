// Conversion between fundus coordinates and the samples of a raster, as in oct/measurement/raster.py.

import { createRange } from "#lib/arrays.js";
import { clamp, interpolate, sum } from "#lib/math.js";

const MAP_SIDE_PX = 192;

/** Round half to even, as `numpy.rint` does. */
export function roundHalfEven(value) {
  const rounded = Math.round(value);
  return rounded - value === 0.5 && rounded % 2 ? rounded - 1 : rounded;
}

export class Raster {
  #along;
  #order;
  #offsets;
  #extents;
  #mapSamples;

  /** @param endpoints B-scans x (first column, last column) x (x, y), in millimetres if the scale is known */
  constructor(endpoints, columnCount) {
    Object.assign(this, { endpoints, columnCount });
    const direction = [0, 1].map((axis) => sum(endpoints.map(([first, last]) => last[axis] - first[axis])));
    this.#along = direction.map((component) => component / Math.hypot(...direction));
    const [alongX, alongY] = this.#along;
    const offsets = endpoints.map(([[x0, y0], [x1, y1]]) => ((y0 + y1) * alongX - (x0 + x1) * alongY) / 2);
    this.#order = createRange(endpoints.length).sort((a, b) => offsets[a] - offsets[b]);
    this.#offsets = this.#order.map((bscan) => offsets[bscan]);
    this.#extents = this.#order.map((bscan) => endpoints[bscan].map(([x, y]) => x * alongX + y * alongY));
    const coordinates = [0, 1].map((axis) => endpoints.flat().map((point) => point[axis]));
    this.origin = coordinates.map((values) => Math.min(...values));
    this.size = coordinates.map((values, axis) => Math.max(...values) - this.origin[axis]);
  }

  /** Return the width of the strip that each B-scan stands for. */
  getStripWidths() {
    const widths = [];
    this.#order.forEach((bscan, rank) => {
      const [before, after] = [Math.max(rank - 1, 0), Math.min(rank + 1, this.#order.length - 1)];
      widths[bscan] = (this.#offsets[after] - this.#offsets[before]) / (after - before);
    });
    return widths;
  }

  /** The area that the samples stand for. */
  get area() {
    const meanLength = sum(this.#extents.map(([start, end]) => end - start)) / this.#extents.length;
    return (sum(this.getStripWidths()) * meanLength * this.columnCount) / (this.columnCount - 1);
  }

  /** Return the B-scans on either side of a point, the second's weight, and the fractional column. */
  locatePoint(x, y) {
    const [offsets, alongX, alongY] = [this.#offsets, this.#along[0], this.#along[1]];
    const across = y * alongX - x * alongY;
    let [rank, upper] = [0, offsets.length - 1];
    while (upper - rank > 1) {
      const middle = (rank + upper) >> 1;
      if (offsets[middle] <= across) rank = middle;
      else upper = middle;
    }
    const fraction = clamp((across - offsets[rank]) / (offsets[upper] - offsets[rank] || 1), 0, 1);
    const start = interpolate(this.#extents[rank][0], this.#extents[upper][0], fraction);
    const end = interpolate(this.#extents[rank][1], this.#extents[upper][1], fraction);
    const column = ((x * alongX + y * alongY - start) / Math.max(end - start, 1e-9)) * (this.columnCount - 1);
    const isInside =
      across >= offsets[0] - 1e-9 &&
      across <= offsets[offsets.length - 1] + 1e-9 &&
      Math.abs(column - (this.columnCount - 1) / 2) < this.columnCount / 2;
    return { first: this.#order[rank], second: this.#order[upper], fraction, column, isInside };
  }

  /** Return the fractional (B-scan, column) nearest to a point. */
  findSample([x, y]) {
    const { first, second, fraction, column } = this.locatePoint(x, y);
    return [interpolate(first, second, fraction), clamp(column, 0, this.columnCount - 1)];
  }

  /** The inverse of `findSample`. */
  locateSample(bscan, column) {
    const index = clamp(bscan, 0, this.endpoints.length - 1);
    const [before, after] = [Math.floor(index), Math.ceil(index)].map(
      (neighbour) => this.endpoints[neighbour],
    );
    const getCoordinate = ([first, last], axis) =>
      interpolate(first[axis], last[axis], column / (this.columnCount - 1));
    return [0, 1].map((axis) =>
      interpolate(getCoordinate(before, axis), getCoordinate(after, axis), index % 1),
    );
  }

  /** Resample to the examiner's view. `getValue` takes the index B-scan * columnCount + column. */
  resampleToMap(getValue) {
    const [width, height] = this.size.map((side) => Math.ceil((MAP_SIDE_PX * side) / Math.max(...this.size)));
    this.#mapSamples ??= createRange(width * height).map((index) => {
      const x = this.origin[0] + (((index % width) + 0.5) / width) * this.size[0];
      return this.locatePoint(
        x,
        this.origin[1] + ((Math.floor(index / width) + 0.5) / height) * this.size[1],
      );
    });
    const values = new Float32Array(width * height).fill(Number.NaN);
    this.#mapSamples.forEach(({ first, second, fraction, column, isInside }, index) => {
      if (!isInside) return;
      const a = getValue(first * this.columnCount + Math.round(column));
      const b = getValue(second * this.columnCount + Math.round(column));
      values[index] = Number.isNaN(a + b) ? (fraction < 0.5 ? a : b) : interpolate(a, b, fraction);
    });
    return { width, height, values };
  }
}
