// Sector values as a chart in the examiner's view, in which an ETDRS field can be rejected.

import { h } from "#lib/dom.js";
import { formatNumber, formatPercent, joinFacts } from "#lib/format.js";
import { convertPolarToPoint } from "#measurement/sectors.js";
import { DEFINITIONS } from "#state/definitions.js";
import { toggleSector } from "#state/review-commands.js";

export const GRID_DESCRIPTIONS = {
  fovea: "The grid is centred on the fovea.",
  disc: "The grid is centred on the optic disc.",
  device: "The grid is where the device put it.",
  scan: "The grid is at the scan's centre.",
  sheet: "The grid is where the metadata sheet puts it.",
  manual: "The grid is where you put it.",
};
const VERDICT_SYMBOLS = { sufficient: "▲", poor: "■" };
const { etdrs, annulus, circle } = DEFINITIONS.layouts;
const QUADRANT_START_DEGREES = { T: -45, S: 45, N: 135, I: 225 };

// Each sector as [name, inner radius, outer radius, start, end], with angles from temporal through superior.
// The charts are not to scale, so that each ring has room for a number.
const CHARTS = {
  etdrs: etdrs.cells.map((name) => {
    const [ring, start] = [Number(name[1]), QUADRANT_START_DEGREES[name[0]]];
    return ring ? [name, [23, 57][ring - 1], [57, 91][ring - 1], start, start + 90] : [name, 0, 23];
  }),
  annulus: [
    ["annulus", 0, 32],
    ...annulus.cells.map((name, cell) => [name, 32, 91, 60 * cell, 60 * cell + 60]),
  ],
  circle: [
    ["G", 0, 32],
    ...circle.cells.map((name, cell) => [name, 32, 91, ...circle.borders.slice(cell, cell + 2)]),
  ],
};

function describeShape([, inner, outer, start, end], eye) {
  if (!inner) return { centre: [0, 0], path: `M${outer},0A${outer},${outer} 0 1 1 ${outer},-0.01Z` };
  const sweep = eye === "OS" ? 0 : 1;
  const toPoint = (radius, degrees) => convertPolarToPoint(radius, degrees, eye);
  const outerArc = `${toPoint(outer, start)}A${outer},${outer} 0 0 ${sweep} ${toPoint(outer, end)}`;
  const innerArc = `${toPoint(inner, end)}A${inner},${inner} 0 0 ${1 - sweep} ${toPoint(inner, start)}`;
  return { centre: toPoint((inner + outer) / 2, (start + end) / 2), path: `M${outerArc}L${innerArc}Z` };
}

function describeRow(
  { sector, value, unit = "", error, limit, verdict, coverage, isChanged },
  digits,
  isBlind,
) {
  const formatValue = (label, number) =>
    Number.isFinite(number) && `${label} ${formatNumber(number, digits + 1)} ${unit}`;
  const quality = isBlind ? [] : [verdict, formatValue("expected error", error), formatValue("limit", limit)];
  return joinFacts(
    formatValue(sector, value) || sector,
    isChanged && "corrected",
    quality,
    coverage < 0.995 && `${formatPercent(coverage)} covered`,
  );
}

/** Whether any of `rows` belongs to the chart of this layout. */
export const hasSectorChart = (layout, rows) =>
  rows.some(({ sector }) => CHARTS[layout].some(([name]) => name === sector));

/** @param rows {sector, value, error, limit, verdict, isChanged} of one measure */
export function renderSectorChart(report, layout, rows, digits) {
  const canReject = layout === "etdrs";
  const renderSector = (geometry) => {
    const [sector] = geometry;
    const {
      centre: [x, y],
      path,
    } = describeShape(geometry, report.current.scan.eye);
    const row = rows.find((candidate) => candidate.sector === sector);
    if (!row) return h("path", { d: path, class: "unknown" });
    const verdict = report.isBlind ? null : row.verdict;
    const classes = [
      verdict,
      row.isChanged && "changed",
      report.review.fields.includes(sector) && "rejected",
    ];
    return h(
      "g",
      {
        class: classes,
        "data-sector": sector,
        onclick: canReject ? () => toggleSector(report, sector) : null,
      },
      h("title", null, describeRow(row, digits, report.isBlind)),
      h("path", { d: path }),
      h("text", { x, y: y - 4, class: "label" }, sector.replace("annulus_", ""), VERDICT_SYMBOLS[verdict]),
      h("text", { x, y: y + 9, class: "value" }, formatNumber(row.value, digits, "–")),
    );
  };
  return h(
    "figure",
    null,
    h(
      "svg",
      { class: ["sector-chart", layout], viewBox: "-92 -92 184 184" },
      CHARTS[layout].map(renderSector),
    ),
    canReject && h("figcaption", { class: "hint centred screen-only" }, "Click a field to reject it"),
  );
}

const SECTOR_LABELS = {
  all: "Whole scan",
  inner: "Inner ring",
  outer: "Outer ring",
  etdrs: "6 mm disc",
  annulus: "Annulus",
  G: "G, whole circle",
};

/** Return the sector that the tables show, and the control that chooses it among those of `rows`. */
export function renderSectorSelect(report, rows) {
  const sectors = [...new Set(rows.map(({ sector }) => sector))];
  const sector = [report.display.sector, "G"].find((candidate) => sectors.includes(candidate)) ?? sectors[0];
  const onchange = ({ target }) => {
    report.updateDisplay({ sector: target.value });
    target.blur();
  };
  const renderOption = (name) =>
    h("option", { value: name }, SECTOR_LABELS[name] ?? name.replace("annulus_", "Annulus "));
  return [
    sector,
    sectors.length > 1 &&
      h(
        "select",
        { id: "sector", "aria-label": "Sector", value: sector, onchange },
        sectors.map(renderOption),
      ),
  ];
}
