// The weights by which a scan's samples are averaged over each sector, as in core/sectors.py.
// A layout divides the fundus into cells, and a sector is one cell or a union of several.

import { createRange } from "#lib/arrays.js";
import { sum } from "#lib/math.js";
import { roundHalfEven } from "#measurement/raster.js";
import { DEFINITIONS } from "#state/definitions.js";

const WHOLE_SCAN = "all";
const NO_CELL = -1;
const { etdrs, annulus, circle } = DEFINITIONS.layouts;

function labelEtdrsPoint(nasalMm, inferiorMm) {
  const squaredRadius = nasalMm ** 2 + inferiorMm ** 2;
  const ring = etdrs.radiiMm.findIndex((radius) => squaredRadius <= radius ** 2);
  if (ring <= 0) return ring;
  const isVertical = Math.abs(inferiorMm) > Math.abs(nasalMm);
  return (isVertical ? (inferiorMm < 0 ? 1 : 3) : nasalMm > 0 ? 2 : 4) + 4 * (ring - 1);
}

function labelAnnulusPoint(nasalMm, inferiorMm) {
  const radius = Math.hypot(nasalMm / annulus.aspectRatio, inferiorMm);
  if (radius <= annulus.radiiMm[0] || radius > annulus.radiiMm[1]) return NO_CELL;
  return Math.floor(((Math.atan2(-inferiorMm, -nasalMm) * 180) / Math.PI + 360) / 60) % 6;
}

/** Return a cell with only the samples that have a weight. */
function compressWeights(name, area, denseWeights, scale = 1) {
  let count = 0;
  for (let sample = 0; sample < denseWeights.length; sample++) if (denseWeights[sample]) count++;
  const [samples, weights] = [new Int32Array(count), new Float32Array(count)];
  for (let sample = 0, index = 0; index < count; sample++) {
    if (!denseWeights[sample]) continue;
    samples[index] = sample;
    weights[index++] = denseWeights[sample] * scale;
  }
  return { name, area, samples, weights };
}

/** Return the cell that covers the whole scan, given the width of the strip that each B-scan stands for. */
export function buildWholeScanCell(stripWidths, columnCount, area) {
  const weights = new Float64Array(stripWidths.length * columnCount);
  for (const [bscan, width] of stripWidths.entries()) weights.fill(width, bscan * columnCount);
  return compressWeights(WHOLE_SCAN, area, weights, 1 / (sum(stripWidths) * columnCount));
}

/** @param points evenly spread {cell, x, y}, in millimetres from the centre */
function buildLayoutCells(layout, points, raster, [centreX, centreY]) {
  const { columnCount } = raster;
  const weights = layout.cells.map(() => new Float32Array(raster.endpoints.length * columnCount));
  const pointCounts = layout.cells.map(() => 0);
  for (const { cell, x, y } of points) {
    pointCounts[cell]++;
    const { first, second, fraction, column, isInside } = raster.locatePoint(x + centreX, y + centreY);
    if (!isInside) continue;
    const nearestColumn = roundHalfEven(column);
    weights[cell][first * columnCount + nearestColumn] += 1 - fraction;
    weights[cell][second * columnCount + nearestColumn] += fraction;
  }
  return layout.cells.map((name, cell) =>
    compressWeights(name, layout.areas[cell], weights[cell], 1 / pointCounts[cell]),
  );
}

/** The examiner sees a right eye's nasal side on the right. An unknown eye is taken as a right one. */
const convertToNasal = (x, eye) => (eye === "OS" ? -x : x);

function generateLatticePoints(labelPoint, eye) {
  const stepCount = Math.round(etdrs.radiiMm.at(-1) / DEFINITIONS.latticeStepMm);
  const steps = createRange(2 * stepCount).map(
    (index) => (index - stepCount + 0.5) * DEFINITIONS.latticeStepMm,
  );
  const points = steps.flatMap((y) =>
    steps.map((x) => ({ cell: labelPoint(convertToNasal(x, eye), y), x, y })),
  );
  return points.filter(({ cell }) => cell !== NO_CELL);
}

function generateCirclePoints(eye) {
  return createRange(circle.pointCount).map((index) => {
    const degrees = ((index + 0.5) * 360) / circle.pointCount;
    const [x, y] = convertPolarToPoint(circle.radiiMm[0], degrees, eye);
    return { cell: circle.borders.findLastIndex((border) => border <= degrees) % circle.cells.length, x, y };
  });
}

/** Return the function from a centre to the raster's cells: the macular ones, or those around the disc. */
export function createCellBuilder(raster, eye, isDisc) {
  const layouts = isDisc
    ? [[circle, generateCirclePoints(eye)]]
    : [
        [etdrs, generateLatticePoints(labelEtdrsPoint, eye)],
        [annulus, generateLatticePoints(labelAnnulusPoint, eye)],
      ];
  return (centre) => layouts.flatMap(([layout, points]) => buildLayoutCells(layout, points, raster, centre));
}

/** Return the ETDRS cells of a square array that covers `sizeMm`; `centre` is in fractions of that. */
export function buildImageCells(sidePx, sizeMm, centre, eye) {
  const weights = etdrs.cells.map(() => new Float32Array(sidePx ** 2));
  const toMm = (index, axis) => ((index + 0.5) / sidePx - centre[axis]) * sizeMm[axis];
  for (let pixel = 0; pixel < sidePx ** 2; pixel++) {
    const cell = labelEtdrsPoint(
      convertToNasal(toMm(pixel % sidePx, 0), eye),
      toMm(Math.floor(pixel / sidePx), 1),
    );
    if (cell !== NO_CELL) weights[cell][pixel] = (sizeMm[0] * sizeMm[1]) / sidePx ** 2 / etdrs.areas[cell];
  }
  return etdrs.cells.map((name, cell) => compressWeights(name, etdrs.areas[cell], weights[cell]));
}

/** Return the point at an angle from temporal through superior, as the examiner sees it. */
export function convertPolarToPoint(radius, degrees, eye) {
  const radians = degrees * (Math.PI / 180);
  return [-convertToNasal(radius * Math.cos(radians), eye), -radius * Math.sin(radians)];
}

/** Return the cells of circular B-scans. A column is divided among the cells that it overlaps. */
export function buildCircleCells(columnAngles, bscanWeights) {
  const columnCount = columnAngles.length;
  const halfColumn = 180 / columnCount;
  return circle.cells.map((name, cell) => {
    const [start, end] = circle.borders.slice(cell);
    const getOverlap = (angle) =>
      Math.max(Math.min(angle + halfColumn, end) - Math.max(angle - halfColumn, start), 0);
    const overlaps = columnAngles.map((angle) => sum([-360, 0, 360].map((turn) => getOverlap(angle + turn))));
    const weights = bscanWeights.flatMap((weight) => overlaps.map((overlap) => weight * overlap));
    return compressWeights(name, end - start, weights, 1 / sum(weights));
  });
}

/** Return the sum of weight times value over a cell's known samples, and the sum of their weights. */
function sumCell({ samples, weights }, values) {
  let total = 0;
  let coverage = 0;
  for (let index = 0; index < samples.length; index++) {
    const value = values[samples[index]];
    if (Number.isNaN(value)) continue;
    total += weights[index] * value;
    coverage += weights[index];
  }
  return { total, coverage };
}

/**
 * Average `values` (B-scans x columns, NaN where unknown) over each sector.
 *
 * @returns a Map from sector to {mean, integral}: the mean is NaN if too little is covered, and the integral is
 *   the sum of value times area over the known samples
 */
export function averageSectors(cells, values) {
  const results = new Map();
  for (const cell of cells) {
    const { total, coverage } = sumCell(cell, values);
    const isCovered = cell.name === WHOLE_SCAN || Number(coverage.toFixed(4)) >= DEFINITIONS.minCoverage;
    const factor = isCovered ? total : Number.NaN;
    results.set(cell.name, { mean: factor / coverage, integral: factor * cell.area });
  }
  for (const [union, names] of Object.entries({ ...etdrs.unions, ...annulus.unions, ...circle.unions })) {
    const members = cells.filter(({ name }) => names.includes(name));
    const weightedSum = sum(members.map(({ name, area }) => area * results.get(name).mean));
    const integral = sum(members.map(({ name }) => results.get(name).integral));
    results.set(union, { mean: weightedSum / sum(members.map(({ area }) => area)), integral });
  }
  return results;
}
