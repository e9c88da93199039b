// The part of an image that a stage shows, with zoom and pan along each axis.

import { clamp } from "#lib/math.js";

const MAX_ZOOM = 32;
const STAGE_CENTRE = [0.5, 0.5];

/** Image coordinates run from 0 to the width and height, so a pixel's centre lies at half-integers. */
export class Viewport {
  /** The stage's size in CSS pixels. */
  stageSize = [1, 1];
  imageSize;
  /** The image point that zooming by key or button moves to, until the view is moved otherwise. */
  anchor = null;
  #aspectRange;
  #region;
  #zoom;
  #centre;

  /** @param aspectRange the limits, when fitting, of the displayed height of a pixel over its width */
  constructor(imageSize, aspectRange = [1, 1]) {
    [this.imageSize, this.#aspectRange] = [imageSize, aspectRange];
    this.fitRows();
  }

  /** Fill the stage with the rows from `top` to `bottom`. */
  fitRows(top = 0, bottom = this.imageSize[1]) {
    this.#region = [this.imageSize[0], bottom - top];
    this.#centre = [this.imageSize[0] / 2, (top + bottom) / 2];
    this.#zoom = [1, 1];
    this.anchor = null;
  }

  get isZoomed() {
    return this.#zoom.some((zoom) => zoom !== 1);
  }

  /** CSS pixels per image pixel, as (x, y). */
  get scale() {
    const [x, y] = this.stageSize.map((side, axis) => side / this.#region[axis]);
    const [minAspect, maxAspect] = this.#aspectRange;
    return [Math.min(x, y / minAspect) * this.#zoom[0], Math.min(y, x * maxAspect) * this.#zoom[1]];
  }

  /** The visible part as [left, top, width, height]. */
  get box() {
    const size = this.scale.map((scale, axis) => this.stageSize[axis] / scale);
    return [...this.#centre.map((centre, axis) => centre - size[axis] / 2), ...size];
  }

  /** Convert fractions of the stage's width and height to image coordinates. */
  toImagePoint(fractions) {
    const { box } = this;
    return fractions.map((fraction, axis) => box[axis] + fraction * box[axis + 2]);
  }

  centreOn(point) {
    this.#centre = point.map((value, axis) => clamp(value, 0, this.imageSize[axis]));
  }

  /** Move the image so that its `point` appears at `fractions` of the stage. */
  pinPoint(point, fractions) {
    this.anchor = null;
    const current = this.toImagePoint(fractions);
    this.centreOn(this.#centre.map((centre, axis) => centre + point[axis] - current[axis]));
  }

  /** Multiply the zoom by `factors` (x, y), around the point at `fractions` of the stage. */
  zoomBy(factors, fractions = null) {
    const point = (!fractions && this.anchor) || this.toImagePoint(fractions ?? STAGE_CENTRE);
    this.#zoom = this.#zoom.map((zoom, axis) => clamp(zoom * factors[axis], 0.5, MAX_ZOOM));
    this.pinPoint(point, fractions ?? STAGE_CENTRE);
  }
}
