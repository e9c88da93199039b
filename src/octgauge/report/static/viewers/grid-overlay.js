// The outline of a sector layout, drawn in millimetres around the origin.

import { h } from "#lib/dom.js";
import { DEFINITIONS } from "#state/definitions.js";

const SPOKE_DEGREES = { etdrs: [45, 135, 225, 315], annulus: [0, 60, 120, 180, 240, 300], circle: [] };

/** Return the layout's lines, light on a dark casing so that they show on any image. */
export function renderGridOverlay(transform, layoutName = "etdrs") {
  const { radiiMm, aspectRatio = 1 } = DEFINITIONS.layouts[layoutName];
  const ellipses = radiiMm.map((radius) => {
    const arc = `A${radius * aspectRatio},${radius} 0 0 0 0,`;
    return `M0,${-radius}${arc}${radius}${arc}${-radius}`;
  });
  const spokes = SPOKE_DEGREES[layoutName].map((degrees) => {
    const [x, y] = [Math.cos, Math.sin].map((project) => project((degrees * Math.PI) / 180));
    const toPoint = (radius) =>
      [x, y].map((component) => (component * radius) / Math.hypot(x / aspectRatio, y));
    return `M${toPoint(radiiMm[0])}L${toPoint(radiiMm.at(-1))}`;
  });
  const d = [...ellipses, ...spokes].join("");
  return h("g", { class: "grid-lines", transform }, h("path", { d, class: "casing" }), h("path", { d }));
}
