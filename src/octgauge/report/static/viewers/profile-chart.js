// The TSNIT chart: the RNFL's thickness around the optic disc, with its expected error and the sectors.

import { createRange, findRuns } from "#lib/arrays.js";
import { h } from "#lib/dom.js";
import { DEFINITIONS } from "#state/definitions.js";

const [WIDTH, HEIGHT] = [360, 120];
const TICK_COUNT = 5;
const { cells, borders } = DEFINITIONS.layouts.circle;

function renderSectorAxis() {
  const edges = [0, ...borders.slice(1), 360];
  return createRange(edges.length - 1).map((index) => [
    index > 0 && h("path", { class: "rule", d: `M${edges[index]},0V${HEIGHT}` }),
    h(
      "text",
      { x: (edges[index] + edges[index + 1]) / 2, y: HEIGHT + 12, "text-anchor": "middle" },
      cells[index % cells.length],
    ),
  ]);
}

export function renderProfileChart({ session: { data, measurements }, isBlind }) {
  const { layer, points, isOriented } = data.profile;
  const [angles, automatic, errors] = [0, 1, 2].map((field) => points.map((point) => point[field]));
  const corrected = measurements.sampleProfile(layer, angles);
  const highest = Math.max(...automatic.filter(Number.isFinite), 1) * measurements.scale;
  // 250 micrometres hold a healthy profile, so that thinning shows at a glance.
  const minTickStep = measurements.unit === "px" ? 10 : 50;
  const tickStep = minTickStep * Math.ceil(highest / TICK_COUNT / minTickStep);
  const toY = (value) => HEIGHT * (1 - value / (TICK_COUNT * tickStep));
  const toPoint = (index, rows) => `${angles[index]},${toY(rows * measurements.scale).toFixed(1)}`;
  const traceRuns = (values, trace) =>
    findRuns(values.length, (index) => Number.isFinite(values[index]))
      .map(
        ([first, last]) => `M${trace(createRange(last - first + 1).map((step) => first + step)).join("L")}`,
      )
      .join("");
  const traceLine = (values) =>
    traceRuns(values, (indices) => indices.map((index) => toPoint(index, values[index])));
  const traceBand = (indices) => [
    ...indices.map((index) => toPoint(index, automatic[index] + errors[index])),
    ...indices.toReversed().map((index) => toPoint(index, Math.max(automatic[index] - errors[index], 0))),
  ];
  const renderTick = (tick) => [
    h("path", { class: "rule", d: `M0,${toY(tick * tickStep)}H${WIDTH}` }),
    h("text", { x: -4, y: toY(tick * tickStep) + 3, "text-anchor": "end" }, tick * tickStep),
  ];
  return h(
    "figure",
    { id: "profile" },
    h(
      "svg",
      {
        class: "profile-chart",
        viewBox: `-24 -6 ${WIDTH + 26} ${HEIGHT + 22}`,
        role: "img",
        "aria-label": `${layer} around the optic disc`,
      },
      createRange(TICK_COUNT + 1).map(renderTick),
      isOriented && renderSectorAxis(),
      !isBlind &&
        !corrected &&
        h("path", {
          class: "band",
          d: traceRuns(
            errors.map((error, index) => error + automatic[index]),
            traceBand,
          ),
        }),
      h("path", { class: corrected ? "replaced" : "curve", d: traceLine(automatic) }),
      corrected && h("path", { class: "curve changed", d: traceLine(corrected) }),
    ),
    !isOriented && h("figcaption", { class: "hint" }, "The profile's orientation is not known."),
  );
}
