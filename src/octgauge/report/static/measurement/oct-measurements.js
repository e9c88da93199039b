// A structural scan's values while it is corrected. They agree with those that `octgauge review` computes.

import { createRange } from "#lib/arrays.js";
import { interpolate, sum } from "#lib/math.js";
import { Boundaries } from "#measurement/boundaries.js";
import { Lesions } from "#measurement/lesions.js";
import { Raster } from "#measurement/raster.js";
import {
  averageSectors,
  buildCircleCells,
  buildWholeScanCell,
  convertPolarToPoint,
  createCellBuilder,
} from "#measurement/sectors.js";
import { DEFINITIONS, SCHEMA } from "#state/definitions.js";

export const GRID_CENTRE = SCHEMA.correctionTargets.GRID_CENTRE;
// Smaller differences from the tables come from their rounding.
const MIN_CHANGE_PX = 5e-4;
const MIN_CHANGE_AREA_PX = 0.2;

export class OctMeasurements {
  #data;
  #eye;
  #gridCorrection;
  #fixedCells;
  #buildGridCells;
  #cells = null;
  #samples = new Map();
  #averages = new Map();
  #maps = new Map();
  #isCorrected = false;

  constructor(data, eye) {
    [this.#data, this.#eye] = [data, eye];
    this.raster = data.raster && new Raster(data.raster.endpoints, data.shape[2]);
    this.boundaries = data.boundaries && new Boundaries(data, data.boundaries, data.excluded);
    this.lesions = data.lesionRuns && new Lesions(data, data.lesionRuns);
    /** Micrometres per row, or 1 if that is not known. */
    this.scale = data.spacing.axial_um ?? 1;
    this.unit = data.spacing.axial_um ? "µm" : "px";
  }

  /** Apply `corrections` in place of the last, and forget the values that they change. */
  applyCorrections(corrections) {
    if (!this.boundaries) return;
    this.#isCorrected = corrections.length > 0;
    const changedBscans = [
      ...this.boundaries.applyCorrections(corrections),
      ...(this.lesions?.applyCorrections(corrections) ?? []),
    ];
    for (const name of this.#samples.keys()) this.#updateSamples(name, changedBscans);
    const gridCorrection = this.#data.grid && corrections.find(({ boundary }) => boundary === GRID_CENTRE);
    if (gridCorrection === this.#gridCorrection) return;
    [this.#gridCorrection, this.#cells] = [gridCorrection, null];
    this.#averages.clear();
  }

  get isGridMoved() {
    return Boolean(this.#gridCorrection);
  }

  /** The grid's centre in millimetres; undefined without a grid. */
  get gridCentre() {
    if (!this.#gridCorrection) return this.#data.grid?.centre;
    const [[[x]]] = this.#gridCorrection.segments;
    return this.raster.locateSample(this.#gridCorrection.bscan, x - this.#data.offset[0]);
  }

  /** Return the cells that do not move with the grid, starting with the whole scan. */
  #buildFixedCells() {
    const {
      shape: [bscanCount, , columnCount],
      circle,
    } = this.#data;
    const stripWidths = this.raster?.getStripWidths() ?? createRange(bscanCount).fill(1);
    const wholeScan = buildWholeScanCell(stripWidths, columnCount, this.raster?.area ?? 1);
    if (!circle) return [wholeScan];
    const getAngle = (column) =>
      (circle.startDegrees + (circle.direction * 360 * column) / columnCount + 360) % 360;
    const bscanWeights = createRange(bscanCount).map((bscan) => Number(circle.bscans.includes(bscan)));
    return [wholeScan, ...buildCircleCells(createRange(columnCount).map(getAngle), bscanWeights)];
  }

  #getCells() {
    const { grid } = this.#data;
    this.#fixedCells ??= this.#buildFixedCells();
    this.#buildGridCells ??= grid ? createCellBuilder(this.raster, this.#eye, grid.isDisc) : () => [];
    this.#cells ??= [...this.#fixedCells, ...this.#buildGridCells(this.gridCentre)];
    return this.#cells;
  }

  /** Return B-scans x columns of a layer's thickness or a lesion's height, in rows. */
  getSamples(name) {
    const [bscanCount, , columnCount] = this.#data.shape;
    if (!this.#samples.has(name)) {
      this.#samples.set(name, new Float32Array(bscanCount * columnCount));
      this.#updateSamples(name, createRange(bscanCount));
    }
    return this.#samples.get(name);
  }

  /** A stroke changes one B-scan and a few layers, so all else stays cached. */
  #updateSamples(name, bscans) {
    const [samples, layer] = [this.#samples.get(name), this.#data.layers[name]];
    for (const bscan of bscans) {
      const values = layer
        ? this.boundaries.computeThickness(layer, bscan)
        : this.lesions.computeHeights(name, bscan, this.boundaries);
      const start = bscan * values.length;
      if (values.every((value, column) => Object.is(value, samples[start + column]))) continue;
      samples.set(values, start);
      this.#averages.delete(name);
      this.#maps.delete(name);
    }
  }

  /** Return {width, height, values} of a layer or lesion in the examiner's view, in `unit`. */
  getMap(name) {
    const samples = this.getSamples(name);
    if (!this.#maps.has(name))
      this.#maps.set(
        name,
        this.raster.resampleToMap((index) => samples[index] * this.scale),
      );
    return this.#maps.get(name);
  }

  #getAverage(name, sector) {
    if (!this.#averages.has(name))
      this.#averages.set(name, averageSectors(this.#getCells(), this.getSamples(name)));
    return this.#averages.get(name).get(sector);
  }

  /** Return the corrected thickness in rows at each of `angles` around the disc; null without corrections. */
  sampleProfile(layer, angles) {
    if (!this.#isCorrected) return null;
    const {
      shape: [, , columnCount],
      circle,
    } = this.#data;
    const samples = this.getSamples(layer);
    const getSample = (bscan, column) => samples[bscan * columnCount + (Math.round(column) % columnCount)];
    return angles.map((degrees) => {
      if (circle) {
        const column =
          (((circle.direction * (degrees - circle.startDegrees) + 720) % 360) / 360) * columnCount;
        const known = circle.bscans.map((bscan) => getSample(bscan, column)).filter(Number.isFinite);
        return sum(known) / known.length;
      }
      const [x, y] = convertPolarToPoint(DEFINITIONS.layouts.circle.radiiMm[0], degrees, this.#eye);
      const { first, second, fraction, column, isInside } = this.raster.locatePoint(
        x + this.gridCentre[0],
        y + this.gridCentre[1],
      );
      return isInside
        ? interpolate(getSample(first, column), getSample(second, column), fraction)
        : Number.NaN;
    });
  }

  /**
   * Return the rows of thickness.csv as {name, sector, value, error, limit, verdict, volume, coverage}.
   * A row that corrections change has its new value, and `isChanged` in place of an error and a verdict.
   */
  listThicknesses() {
    const suffix = this.unit === "px" ? "px" : "um";
    return this.#data.thickness.map((row) => {
      const identity = { name: row.layer, sector: row.sector, unit: this.unit };
      const mean = this.#isCorrected ? this.#getAverage(row.layer, row.sector).mean : row.thickness_px;
      if (Object.is(mean, row.thickness_px) || Math.abs(mean - row.thickness_px) < MIN_CHANGE_PX) {
        const [value, error, limit] = ["thickness", "expected_error", "limit"].map(
          (key) => row[`${key}_${suffix}`],
        );
        return {
          ...identity,
          value,
          error,
          limit,
          verdict: row.verdict,
          volume: row.volume_mm3,
          coverage: row.coverage,
        };
      }
      const volume = (row.volume_mm3 * mean) / row.thickness_px;
      return { ...identity, value: mean * this.scale, volume, isChanged: true };
    });
  }

  /** Return the rows of lesions.csv likewise: volumes in nanolitres, or else cross-sectional areas. */
  listLesions() {
    const { lesions, spacing, shape, grid } = this.#data;
    const pixelMm2 = (spacing.axial_um * spacing.lateral_um) / 1e6;
    const unit = grid && spacing.axial_um ? "nl" : pixelMm2 ? "mm²" : "px";
    return lesions.map((row) => {
      const identity = { name: row.lesion, sector: row.sector, unit };
      const [value, error, limit] =
        unit === "nl"
          ? [row.volume_nl, row.expected_error_nl, row.limit_nl]
          : [row.area_px, row.expected_error_px, row.limit_px].map((area) => area * (pixelMm2 || 1));
      const automatic = { ...identity, value, error, limit, verdict: row.verdict };
      if (!this.#isCorrected || Number.isNaN(value)) return automatic;
      const { integral } = this.#getAverage(row.lesion, row.sector);
      const areaPx = (integral * shape[0] * shape[2]) / this.#getCells()[0].area;
      if (Math.abs(areaPx - row.area_px) < MIN_CHANGE_AREA_PX) return automatic;
      return {
        ...identity,
        value: unit === "nl" ? integral * this.scale : areaPx * (pixelMm2 || 1),
        isChanged: true,
      };
    });
  }
}
