// Turning a reviewer's strokes into corrections of boundaries.

import { createRange, findRuns } from "#lib/arrays.js";
import { clamp, computeQuantile, interpolate, simplifyPolyline } from "#lib/math.js";

// Saved lines deviate from the stroke by at most this much.
export const SIMPLIFY_TOLERANCE_PX = 0.1;

export const roundCoordinate = (value) => Math.round(100 * value) / 100;

const createEmptyLine = ({ columnCount }) => new Float32Array(columnCount).fill(Number.NaN);

function toCorrection(boundaries, bscan, boundary, line) {
  const [left, top] = boundaries.offset;
  const runs = findRuns(line.length, (column) => !Number.isNaN(line[column]));
  const toSegment = ([first, last]) => {
    const points = createRange(last - first + 1).map((step) => [first + step, line[first + step]]);
    return simplifyPolyline(points, SIMPLIFY_TOLERANCE_PX).map(([x, y]) => [
      x + left,
      roundCoordinate(y + top),
    ]);
  };
  const segments = runs.filter(([first, last]) => last > first).map(toSegment);
  return { boundary: boundaries.names[boundary], bscan, segments };
}

/** Return the corrections that add `stroke` to a boundary. Lines drawn earlier give way, to keep the order. */
function applyStroke(boundaries, editor, bscan, boundary, stroke, isErasing = false) {
  return boundaries.names.flatMap((name, index) => {
    const line = boundaries.rasterizeSegments(editor.getStored({ boundary: name, bscan }).segments);
    let isChanged = false;
    stroke.forEach((y, column) => {
      const isCrossed = !isErasing && (index < boundary ? line[column] > y : line[column] < y);
      if (Number.isNaN(y) || (index !== boundary && !isCrossed)) return;
      line[column] = isErasing ? Number.NaN : y;
      isChanged = true;
    });
    return isChanged ? toCorrection(boundaries, bscan, index, line) : [];
  });
}

/** Return the gesture that draws one boundary of a B-scan, or with `isErasing` restores the model's. */
export function startStroke(boundaries, editor, { bscan, boundary, isErasing }) {
  const stroke = createEmptyLine(boundaries);
  let previous = null;
  return {
    move(points) {
      for (const [imageX, imageY] of points) {
        const [x, y] = [imageX - 0.5, clamp(imageY, 0, boundaries.rowCount)];
        const [previousX, previousY] = previous ?? [x, y];
        for (
          let column = Math.round(Math.min(x, previousX));
          column <= Math.round(Math.max(x, previousX));
          column++
        ) {
          stroke[column] = interpolate(
            previousY,
            y,
            x === previousX ? 1 : clamp((column - previousX) / (x - previousX), 0, 1),
          );
        }
        previous = [x, y];
      }
      editor.setDraft(applyStroke(boundaries, editor, bscan, boundary, stroke, isErasing));
    },
  };
}

/** Return the two corrected B-scans around `bscan` that have uncorrected ones between them, or undefined. */
export function findInterpolationRange(boundaries, boundary, bscan) {
  const corrected = boundaries.listCorrectedBscans(boundaries.names[boundary]);
  const ranges = corrected.slice(1).map((last, index) => [corrected[index], last]);
  const candidates = ranges.filter(([first, last]) => last - first > 1 && first <= bscan && bscan <= last);
  return candidates.sort(([a0, a1], [b0, b1]) => a1 - a0 - (b1 - b0))[0];
}

/** Return how far the eye had moved axially in `bscan`: the median over the model's other boundaries. */
function estimateAxialShift(boundaries, editedBoundary, [first, last], bscan, isUncertain) {
  const shifts = [];
  for (const boundary of createRange(boundaries.names.length)) {
    if (boundary === editedBoundary) continue;
    const [start, end, own] = [first, last, bscan].map((index) =>
      boundaries.getAutomaticLine(index, boundary),
    );
    for (let column = 0; column < own.length; column += 8) {
      if ([first, last, bscan].some((index) => isUncertain(index, boundary, column))) continue;
      shifts.push(own[column] - interpolate(start[column], end[column], (bscan - first) / (last - first)));
    }
  }
  return computeQuantile(Float32Array.from(shifts.filter(Number.isFinite)).sort(), 0.5) || 0;
}

/** Return corrections for the B-scans inside `range`, in the columns that either of its ends has drawn. */
export function interpolateBoundary(boundaries, editor, boundary, range, isUncertain) {
  const [first, last] = range;
  const [start, end] = range.map((bscan) => boundaries.getLine(bscan, boundary));
  const masks = range.map((bscan) => boundaries.getDrawnMask(bscan, boundary));
  return createRange(last - first - 1).flatMap((step) => {
    const bscan = first + step + 1;
    const shift = estimateAxialShift(boundaries, boundary, range, bscan, isUncertain);
    const stroke = createEmptyLine(boundaries).map((missing, column) => {
      const y = interpolate(start[column], end[column], (bscan - first) / (last - first)) + shift;
      return masks[0][column] || masks[1][column] ? clamp(y, 0, boundaries.rowCount) : missing;
    });
    return applyStroke(boundaries, editor, bscan, boundary, stroke);
  });
}
