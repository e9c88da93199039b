// An open structural scan: the B-scan on screen, the chosen tool, and the edits that the tools make.

import { findIndexOfMaximum, findRuns, groupBy } from "#lib/arrays.js";
import { clamp } from "#lib/math.js";
import { DISMISSED_LESION } from "#measurement/lesions.js";
import { GRID_CENTRE, OctMeasurements } from "#measurement/oct-measurements.js";
import {
  findInterpolationRange,
  interpolateBoundary,
  roundCoordinate,
  startStroke,
} from "#state/boundary-tools.js";
import { Viewport } from "#state/viewport.js";

// Viewers stretch B-scans vertically. These limit that stretch, or without a spacing a pixel's aspect ratio.
const EXAGGERATION_RANGE = [1, 6];
const PIXEL_ASPECT_RANGE = [0.3, 2.5];

// Of the B-scan's width. Narrower uncertain stretches are not worth a stop, and close ones count as one.
const MIN_STRETCH_FRACTION = 0.01;

export class OctSession {
  /** null to look and pan; else "draw", "erase", "grid" or "dismiss". */
  tool = null;
  /** The index of the boundary that the tools edit. */
  boundary = 0;
  /** The uncertain stretch that was last jumped to. */
  focusedStretch = null;
  isFittedToRetina = false;
  #measurements;
  #uncertainRuns;

  constructor(scan, data, editor, isBlind) {
    Object.assign(this, { scan, data, editor });
    this.#measurements = new OctMeasurements(data, scan.eye);
    this.#uncertainRuns = groupBy(data.uncertainRuns ?? [], ({ bscan }) => [bscan]);
    const [bscanCount, rowCount, columnCount] = data.shape;
    const trueAspect = data.spacing.axial_um / data.spacing.lateral_um;
    const isToScale = trueAspect > 0 && Number.isFinite(trueAspect);
    const aspectRange = isToScale
      ? EXAGGERATION_RANGE.map((factor) => factor * trueAspect)
      : PIXEL_ASPECT_RANGE;
    this.viewport = new Viewport([columnCount, rowCount], aspectRange);
    this.toggleFit();
    const centre = data.grid?.centre;
    this.bscan = Math.round(centre ? this.#measurements.raster.findSample(centre)[0] : (bscanCount - 1) / 2);
    if (!isBlind && ["poor", "sufficient"].includes(scan.verdict)) this.showWorst();
  }

  /** The values with the reviewer's present corrections. */
  get measurements() {
    this.#measurements.applyCorrections(this.editor.listCorrections());
    return this.#measurements;
  }

  get sectors() {
    return this.data.thickness.map(({ sector }) => sector);
  }

  /** The tools that this scan allows. */
  get tools() {
    const { boundaries, grid, lesionRuns } = this.data;
    return boundaries
      ? ["draw", "erase", grid && "grid", lesionRuns?.length && "dismiss"].filter(Boolean)
      : [];
  }

  get isEditingBoundary() {
    return this.tool === "draw" || this.tool === "erase";
  }

  showBscan(bscan) {
    this.bscan = clamp(bscan, 0, this.data.shape[0] - 1);
  }

  stepImage(count) {
    this.showBscan(this.bscan + count);
  }

  showWorst() {
    const getError = ({ verdict, expected_error_px }) =>
      (verdict === "poor") * 1e6 + (expected_error_px || 0);
    this.bscan = findIndexOfMaximum(this.data.bscans.map(getError));
  }

  /** Show the B-scan of a correction, after it was undone or redone. */
  showCorrection({ boundary, bscan }) {
    if (boundary !== GRID_CENTRE) this.showBscan(bscan);
  }

  /** Alternate between the whole frame and the tissue's rows, which are the same for every B-scan. */
  toggleFit() {
    if (!this.viewport.isZoomed) this.isFittedToRetina = !this.isFittedToRetina;
    const frames = this.isFittedToRetina
      ? this.data.frames?.filter(([, , , rowCount]) => rowCount > 1)
      : null;
    if (!frames?.length) this.viewport.fitRows();
    else
      this.viewport.fitRows(
        Math.min(...frames.map(([, , top]) => top)),
        Math.max(...frames.map(([, , top, rowCount]) => top + rowCount)),
      );
  }

  getUncertainRuns(bscan) {
    return this.#uncertainRuns.get(bscan) ?? [];
  }

  /** Return the column ranges of a B-scan in which an uncertain boundary has not been redrawn. */
  findUncertainStretches(bscan) {
    const { boundaries } = this.measurements;
    const firstBoundary = new Int8Array(boundaries.columnCount).fill(-1);
    for (const { boundary, start, stop } of this.getUncertainRuns(bscan).toReversed()) {
      const drawn = boundaries.getDrawnMask(bscan, boundary);
      for (let column = start; column < stop; column++) if (!drawn[column]) firstBoundary[column] = boundary;
    }
    const minWidth = MIN_STRETCH_FRACTION * firstBoundary.length;
    const stretches = [];
    for (const [first, last] of findRuns(firstBoundary.length, (column) => firstBoundary[column] >= 0)) {
      if (first - stretches.at(-1)?.[1] <= 2 * minWidth) stretches.at(-1)[1] = last;
      else stretches.push([first, last]);
    }
    return stretches
      .filter(([first, last]) => last - first + 1 >= minWidth)
      .map(([first, last]) => ({
        bscan,
        first,
        last,
        boundary: Math.min(...firstBoundary.subarray(first, last + 1).filter((boundary) => boundary >= 0)),
      }));
  }

  /** Go to the next uncertain stretch, or the previous if `direction` is -1. Return whether there is one. */
  showNextUncertainStretch(direction) {
    const [bscanCount] = this.data.shape;
    const focused = this.focusedStretch?.bscan === this.bscan ? this.focusedStretch : null;
    for (let distance = 0; distance <= bscanCount && this.data.boundaries; distance++) {
      const bscan = (this.bscan + direction * distance + bscanCount) % bscanCount;
      const isAhead = ({ first }) => distance > 0 || !focused || direction * (first - focused.first) > 0;
      const stretch = this.findUncertainStretches(bscan)
        .filter(isAhead)
        .at(direction > 0 ? 0 : -1);
      if (!stretch) continue;
      Object.assign(this, { bscan, boundary: stretch.boundary, focusedStretch: stretch });
      const column = (stretch.first + stretch.last) >> 1;
      const row = this.measurements.boundaries.getLine(bscan, stretch.boundary)[column];
      this.viewport.anchor = [column, row || this.data.shape[1] / 2];
      if (this.viewport.isZoomed) this.viewport.centreOn(this.viewport.anchor);
      return true;
    }
    return false;
  }

  /** Return the gesture that the tool starts at a point of the B-scan, or null. */
  startGesture(point, { shiftKey }) {
    const { bscan, boundary, tool } = this;
    if (tool === "grid") return { move: (points) => this.#draftGridCentre(bscan, points.at(-1)[0] - 0.5) };
    if (tool === "dismiss") return this.#toggleLesion(point, shiftKey);
    return startStroke(this.measurements.boundaries, this.editor, {
      bscan,
      boundary,
      isErasing: tool === "erase",
    });
  }

  #draftGridCentre(bscan, column) {
    const x = roundCoordinate(clamp(column, 0, this.data.shape[2] - 1) + this.data.offset[0]);
    this.editor.setDraft([{ boundary: GRID_CENTRE, bscan: Number(bscan.toFixed(3)), segments: [[[x]]] }]);
  }

  /** Follow the pointer on the map: move the grid with its tool, and show the nearest B-scan. */
  pointAtFundus(point) {
    const [bscan, column] = this.#measurements.raster.findSample(point);
    if (this.tool === "grid") this.#draftGridCentre(bscan, column);
    this.showBscan(Math.round(bscan));
  }

  #toggleLesion([x, y], isVolumetric) {
    const { lesions } = this.measurements;
    const seed = lesions.findRun(this.bscan, [x - 0.5 + lesions.offset[0], y + lesions.offset[1]]);
    if (!seed) return null;
    const component = lesions.findComponent(seed, isVolumetric);
    const toCorrection = ([bscan, runs]) => {
      const unit = { boundary: DISMISSED_LESION, bscan };
      const isOutside = ([point]) => !component.has(lesions.findRun(bscan, point));
      const segments = this.editor.getStored(unit).segments.filter(isOutside);
      // The table takes one point for each part of the lesion that is connected within this B-scan.
      const remaining = new Set(
        lesions.dismissed.has(seed) ? [] : runs.sort((a, b) => b.stop - b.start - (a.stop - a.start)),
      );
      for (const run of remaining) {
        segments.push([lesions.getPoint(run)]);
        for (const connected of lesions.findComponent(run)) remaining.delete(connected);
      }
      return { ...unit, segments };
    };
    this.editor.commitCorrections([...groupBy(component, ({ bscan }) => [bscan])].map(toCorrection));
    return null;
  }

  /** The two corrected B-scans between which `interpolate` would fill in, or undefined. */
  get interpolationRange() {
    return findInterpolationRange(this.measurements.boundaries, this.boundary, this.bscan);
  }

  interpolateRange() {
    const isUncertain = (bscan, boundary, column) =>
      this.getUncertainRuns(bscan).some(
        (run) => run.boundary === boundary && run.start <= column && column < run.stop,
      );
    const { boundaries } = this.measurements;
    this.editor.commitCorrections(
      interpolateBoundary(boundaries, this.editor, this.boundary, this.interpolationRange, isUncertain),
    );
  }
}
