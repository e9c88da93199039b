// A structural scan's numbers: the map or profile, the sector chart, and the tables of layers and lesions.

import { h } from "#lib/dom.js";
import { formatNumber, formatPercent } from "#lib/format.js";
import { renderFundusMap } from "#viewers/fundus-map.js";
import { LESION_STYLES } from "#viewers/palette.js";
import { renderProfileChart } from "#viewers/profile-chart.js";
import { renderButton, renderMeasurementTable } from "#views/elements.js";
import {
  GRID_DESCRIPTIONS,
  hasSectorChart,
  renderSectorChart,
  renderSectorSelect,
} from "#views/sector-chart.js";

const LESION_DIGITS = { nl: 1, "mm²": 3, px: 0 };

function describeGrid({ data: { grid }, measurements }) {
  if (measurements.isGridMoved) return GRID_DESCRIPTIONS.manual;
  if (grid.isDisc) return `${GRID_DESCRIPTIONS[grid.source]} The sectors lie on a circle of 3.46 mm.`;
  const offset = Number.isFinite(grid.foveaOffsetMm)
    ? `The fovea is ${formatNumber(grid.foveaOffsetMm, 2)} mm from the centre of the acquisition.`
    : "The fovea was not located with confidence.";
  return `${GRID_DESCRIPTIONS[grid.source]} ${offset}`;
}

function renderCharts(report, name, rows) {
  const { session, display } = report;
  const { data, measurements } = session;
  const layouts = ["etdrs", "annulus", "circle"].filter((candidate) => hasSectorChart(candidate, rows));
  const layout = layouts.includes(display.layout) ? display.layout : layouts[0];
  const hasMap = Boolean(measurements.raster && measurements.boundaries);
  const label = LESION_STYLES[name]?.label ?? name;
  const renderLayoutButton = (candidate) =>
    renderButton(
      candidate === "etdrs" ? "ETDRS" : "Annulus",
      null,
      () => report.updateDisplay({ layout: candidate }),
      { isPressed: candidate === layout },
    );
  const profile = data.profile?.layer === name && renderProfileChart(report);
  if (!hasMap && !layout && !profile) return null;
  return h(
    "section",
    { id: "charts" },
    h(
      "div",
      { class: "spread baseline" },
      h("h3", null, `${label}, ${rows[0].unit}`),
      layouts.length > 1 && h("span", { class: "segmented screen-only" }, layouts.map(renderLayoutButton)),
    ),
    profile,
    h(
      "div",
      { class: "pair" },
      hasMap && renderFundusMap(report, name, layout),
      layout && renderSectorChart(report, layout, rows, rows[0].unit === "µm" ? 0 : 1),
    ),
    data.grid && h("p", { id: "grid-placement", class: "hint" }, describeGrid(session)),
    hasMap &&
      session.scan.missing?.includes("bscan_order") &&
      h("p", { class: "hint" }, "The map may be upside down."),
  );
}

export function renderThicknessPanel(report) {
  const { data, measurements } = report.session;
  const [thicknesses, lesions] = [measurements.listThicknesses(), measurements.listLesions()];
  const allRows = [...thicknesses, ...lesions];
  if (!allRows.length) return null;
  const isPeripapillary = hasSectorChart("circle", thicknesses);
  const preferred = [report.display[isPeripapillary ? "circleLayer" : "layer"], isPeripapillary && "RNFL"];
  const selected = preferred.find((name) => allRows.some((row) => row.name === name)) ?? allRows[0].name;
  const [sector, sectorSelect] = renderSectorSelect(report, allRows);
  const toTableRow = (row) => ({
    ...row,
    isSelected: row.name === selected && Boolean(data.raster || data.circle),
    onSelect: () => report.updateDisplay({ [isPeripapillary ? "circleLayer" : "layer"]: row.name }),
  });
  const layerRows = thicknesses
    .filter((row) => row.sector === sector)
    .map((row) => ({ ...toTableRow(row), label: row.name, digits: 1, extra: formatNumber(row.volume, 2) }));
  const lesionRows = lesions
    .filter((row) => row.sector === sector)
    .map((row) => {
      const { label, colour } = LESION_STYLES[row.name] ?? { label: row.name };
      return {
        ...toTableRow(row),
        label: h("span", { class: "swatch", style: `--colour: ${colour}` }, label),
        digits: LESION_DIGITS[row.unit],
      };
    });
  const coverage = layerRows[0]?.coverage;
  return [
    renderCharts(
      report,
      selected,
      allRows.filter((row) => row.name === selected),
    ),
    h(
      "section",
      null,
      h("div", { class: "spread baseline" }, h("h3", null, "Measurements"), sectorSelect),
      layerRows.length > 0 &&
        renderMeasurementTable(
          report,
          "layers",
          ["Layer", measurements.unit, layerRows.some((row) => row.extra) && "mm³"],
          layerRows,
        ),
      coverage < 0.95 &&
        h("p", { class: "hint" }, `Boundaries cover ${formatPercent(coverage)} of this area.`),
      lesionRows.length > 0 &&
        renderMeasurementTable(report, "lesions", ["Lesion", lesionRows[0].unit], lesionRows),
    ),
  ];
}
