// An open angiogram: the slab on screen, the chosen tool, and the edits that the tools make.

import { findIndexOfMaximum } from "#lib/arrays.js";
import { clamp, simplifyPolyline, sum } from "#lib/math.js";
import { averageSectors, buildImageCells } from "#measurement/sectors.js";
import { roundCoordinate, SIMPLIFY_TOLERANCE_PX } from "#state/boundary-tools.js";
import { SCHEMA } from "#state/definitions.js";
import { Viewport } from "#state/viewport.js";

const { FAZ, GRID_CENTRE } = SCHEMA.correctionTargets;
const MIN_FAZ_AREA_PX = 4;

function computePolygonArea(points) {
  const getCrossProduct = ([x, y], index) => points.at(index - 1)[0] * y - x * points.at(index - 1)[1];
  return Math.abs(sum(points.map(getCrossProduct))) / 2;
}

/** Outlines and centres are fractions of the width and height; corrections have pixel centres at integers. */
export class AngiogramSession {
  /** null to look and pan; else "draw" for the FAZ, or "grid". */
  tool = null;
  slabIndex = 0;
  /** Whether the angiogram is shown without the images beside it. */
  isEnlarged = false;

  constructor(scan, data, editor, isBlind) {
    Object.assign(this, { scan, data, editor });
    // All slabs share the first one's coordinates on screen, so that zoom and pan carry over.
    this.size = data.slabs[0].shape.toReversed();
    this.viewport = new Viewport(this.size);
    if (!isBlind && scan.verdict !== "good") this.showWorst();
  }

  get slab() {
    return this.data.slabs[this.slabIndex];
  }

  get sectors() {
    return this.data.slabs.flatMap(({ densities }) => densities.map(({ sector }) => sector));
  }

  get tools() {
    return this.slab.image == null ? [] : ["draw", this.data.gridSource && "grid"].filter(Boolean);
  }

  showSlab(index) {
    this.slabIndex = clamp(index, 0, this.data.slabs.length - 1);
    if (!this.tools.includes(this.tool)) this.tool = null;
  }

  stepImage(count) {
    this.showSlab(this.slabIndex + count);
  }

  showWorst() {
    this.showSlab(findIndexOfMaximum(this.data.slabs.map(({ severity }) => severity)));
  }

  showCorrection({ slab }) {
    if (slab) this.showSlab(this.data.slabs.findIndex(({ name }) => name === slab));
  }

  toggleFit() {
    if (!this.viewport.isZoomed) this.isEnlarged = !this.isEnlarged;
    this.viewport.fitRows();
  }

  #findPoints(boundary, slab) {
    const firstSlab = this.data.slabs[0].name;
    const isTarget = (correction) =>
      correction.boundary === boundary && (correction.slab ?? firstSlab) === slab.name;
    const toFractions = ([x, y]) => [(x + 0.5) / slab.shape[1], (y + 0.5) / slab.shape[0]];
    return this.editor.listCorrections().find(isTarget)?.segments.flat().map(toFractions);
  }

  get movedGridCentre() {
    return this.#findPoints(GRID_CENTRE, this.data.slabs[0])?.[0];
  }

  /** Return a Map from sector to the density at the moved grid, estimated from a reduced vessel map. */
  estimateMovedDensities() {
    const { densityMap, densities, gridCentre, shape } = this.slab;
    if (!densityMap) return new Map();
    const sizeMm = [this.scan.field_mm, (this.scan.field_mm * shape[0]) / shape[1]];
    const [before, after] = [gridCentre, this.movedGridCentre].map((centre) =>
      averageSectors(
        buildImageCells(Math.sqrt(densityMap.length), sizeMm, centre, this.scan.eye),
        densityMap,
      ),
    );
    const estimateDensity = ({ sector, vessel_density }) => {
      const offset = vessel_density - before.get(sector)?.mean / 255 || 0;
      return [sector, after.get(sector)?.mean / 255 + offset];
    };
    return new Map(densities.map(estimateDensity));
  }

  /** The FAZ that the reviewer drew on this slab, with its measures as in vessels.csv; or undefined. */
  get drawnFaz() {
    const outline = this.#findPoints(FAZ, this.slab);
    if (!outline) return undefined;
    const [rowCount, columnCount] = this.slab.shape;
    const areaPx = computePolygonArea(outline) * rowCount * columnCount;
    return { outline, faz_area_px: areaPx, faz_area_mm2: areaPx * (this.scan.field_mm / columnCount) ** 2 };
  }

  #toPixel(point, { shape }) {
    const size = shape.toReversed();
    return point.map((value, axis) =>
      roundCoordinate(clamp((value / this.size[axis]) * size[axis] - 0.5, 0, size[axis] - 1)),
    );
  }

  startGesture() {
    if (this.tool === "grid") {
      const getSegments = (points) => [[this.#toPixel(points.at(-1), this.data.slabs[0])]];
      return {
        move: (points) => this.editor.setDraft([{ boundary: GRID_CENTRE, segments: getSegments(points) }]),
      };
    }
    const { slab } = this;
    const stroke = [];
    return {
      move: (points) => {
        stroke.push(...points.map((point) => this.#toPixel(point, slab)));
        const outline = simplifyPolyline(stroke, SIMPLIFY_TOLERANCE_PX);
        const correction = { boundary: FAZ, slab: slab.name, segments: [outline] };
        this.editor.setDraft(computePolygonArea(outline) >= MIN_FAZ_AREA_PX ? [correction] : []);
      },
    };
  }
}
