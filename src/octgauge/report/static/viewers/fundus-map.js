// The map of a layer's thickness or a lesion's height, with the grid, the fovea and the B-scan on screen.

import { getPointerFractions, h } from "#lib/dom.js";
import { DEFINITIONS } from "#state/definitions.js";
import { renderGridOverlay } from "#viewers/grid-overlay.js";
import { VIRIDIS_GRADIENT, writeViridis } from "#viewers/palette.js";
import { handleDrag } from "#viewers/stage.js";

// Fixed scales, so that a colour means the same thickness in every scan. A swollen retina gets a wider one.
const RANGES_UM = { retina: [200, 450], GCC: [0, 180], RNFL: [0, 150], GCIPL: [0, 120], ONL: [0, 150] };
const DEFAULT_RANGE_UM = [0, 80];
const LESION_RANGE_UM = [0, 200];
// The thickest point lies about this far above the thickest sector's mean.
const PEAK_RATIO = 1.15;
const DISC_RNFL_RANGE_UM = [0, 250];
const DRAWN_MAPS = new WeakMap();

function getRange({ data }, name) {
  const layerRange = name === "RNFL" && data.grid?.isDisc ? DISC_RNFL_RANGE_UM : RANGES_UM[name];
  const [low, high] = data.layers[name] ? (layerRange ?? DEFAULT_RANGE_UM) : LESION_RANGE_UM;
  const means = data.thickness.filter(({ layer }) => layer === name).map((row) => row.thickness_um || 0);
  const widening = Math.max(Math.ceil((2 * PEAK_RATIO * Math.max(...means)) / high) / 2, 1);
  const scale = data.spacing.axial_um ? 1 : data.axialScale / DEFINITIONS.nominalAxialUm;
  return [low, widening * high].map((value) => Math.round(value * scale));
}

function drawMap(canvas, map, [low, high], isZeroBlank) {
  if (DRAWN_MAPS.get(canvas) === map) return;
  DRAWN_MAPS.set(canvas, map);
  const image = new ImageData(map.width, map.height);
  map.values.forEach((value, index) => {
    if (!Number.isNaN(value) && !(isZeroBlank && value === 0))
      writeViridis(image.data, 4 * index, (value - low) / (high - low));
  });
  [canvas.width, canvas.height] = [map.width, map.height];
  canvas.getContext("2d").putImageData(image, 0, 0);
}

export function renderFundusMap(report, name, layout) {
  const { session } = report;
  const { data, measurements } = session;
  const { raster, gridCentre } = measurements;
  const range = getRange(session, name);
  const isLesion = !data.layers[name];
  const [[x1, y1], [x2, y2]] = raster.endpoints[session.bscan];
  const followPointer = (event) =>
    session.pointAtFundus(
      getPointerFractions(event).map((fraction, axis) => raster.origin[axis] + fraction * raster.size[axis]),
    );
  const fovea = data.grid?.fovea;
  return h(
    "figure",
    null,
    h(
      "div",
      {
        class: ["map", session.tool === "grid" && "editing"],
        style: `--aspect: ${raster.size[0] / raster.size[1]}`,
        ...handleDrag(report, () => followPointer),
      },
      h("canvas", { ref: (canvas) => drawMap(canvas, measurements.getMap(name), range, isLesion) }),
      h(
        "svg",
        {
          class: "overlay",
          viewBox: [...raster.origin, ...raster.size].join(" "),
          preserveAspectRatio: "none",
        },
        gridCentre && renderGridOverlay(`translate(${gridCentre.join(" ")})`, layout),
        h("line", { x1, y1, x2, y2, class: "position" }),
        fovea &&
          h(
            "circle",
            { class: "fovea", cx: fovea[0], cy: fovea[1], r: raster.size[0] / 70 },
            h("title", null, "Fovea"),
          ),
      ),
    ),
    h("div", { class: "colour-bar", style: `background: ${VIRIDIS_GRADIENT}` }),
    h(
      "figcaption",
      { class: "spread hint" },
      h("span", null, range[0] > 0 && "≤", range[0]),
      h("span", null, `${isLesion ? "height" : "thickness"}, ${measurements.unit}`),
      h("span", null, `≥${range[1]}`),
    ),
  );
}
