// An angiogram's numbers: the FAZ and the vessel metrics of the slab on screen.

import { h } from "#lib/dom.js";
import { getReasonAdvice, getReasonLabel } from "#state/definitions.js";
import { renderMeasurementTable } from "#views/elements.js";
import {
  GRID_DESCRIPTIONS,
  hasSectorChart,
  renderSectorChart,
  renderSectorSelect,
} from "#views/sector-chart.js";

// Columns of vessels.csv. `prefix` and `suffix` give the names of a measure's error, limit and verdict.
const VESSEL_MEASURES = [
  { name: "vessel_density", label: "Density", prefix: "", digits: 3 },
  { name: "capillary_density", label: "Capillary density", prefix: "capillary_density_", digits: 3 },
  { name: "vessel_length_density", label: "Length, /mm", prefix: "length_density_", digits: 1 },
  { name: "vessel_diameter_um", label: "Diameter, µm", prefix: "vessel_diameter_", suffix: "_um", digits: 1 },
  { name: "tortuosity", label: "Tortuosity", prefix: "tortuosity_", digits: 3 },
];
const FD300 = { name: "fd300", label: "FD-300", prefix: "fd300_", digits: 3 };
const FAZ_MEASURES_MM = [
  { name: "faz_area_mm2", label: "Area, mm²", prefix: "faz_", suffix: "_mm2", digits: 3 },
  { name: "faz_perimeter_mm", label: "Perimeter, mm", prefix: "faz_perimeter_", suffix: "_mm", digits: 2 },
];
const FAZ_MEASURES_PX = [
  { name: "faz_area_px", label: "Area, px", prefix: "faz_", suffix: "_px", digits: 0 },
  { name: "faz_perimeter_px", label: "Perimeter, px", digits: 0 },
];
const FAZ_CIRCULARITY = {
  name: "faz_circularity",
  label: "Circularity",
  prefix: "faz_circularity_",
  digits: 2,
};

function selectMeasure(row, { prefix, suffix = "", ...measure }) {
  const [error, limit] = ["expected_error", "limit"].map((field) => row[prefix + field + suffix]);
  return {
    ...measure,
    sector: row.sector,
    value: row[measure.name],
    error,
    limit,
    verdict: row[`${prefix}verdict`],
  };
}

const renderReasons = (reasons) =>
  reasons.map((reason) =>
    h("p", { class: "muted" }, h("b", null, `${getReasonLabel(reason)}. `), getReasonAdvice(reason)),
  );

function renderFaz(report) {
  const { slab, drawnFaz, scan } = report.session;
  const [wholeScan] = slab.densities;
  const measures = [...(scan.field_mm ? FAZ_MEASURES_MM : FAZ_MEASURES_PX), FAZ_CIRCULARITY, FD300];
  const rows = measures
    .map((measure) => ({ ...selectMeasure(drawnFaz ?? wholeScan, measure), isChanged: Boolean(drawnFaz) }))
    .filter(({ value }) => Number.isFinite(value));
  // A withheld FAZ has no numbers that its reasons could bias, so they are shown to a blind reader too.
  const showsReasons = !drawnFaz && (!report.isBlind || !rows.length);
  return h(
    "section",
    { id: "faz" },
    rows.length > 0
      ? renderMeasurementTable(report, "faz-table", ["FAZ", ""], rows)
      : h("h3", null, wholeScan.faz_verdict ? "FAZ: withheld" : "FAZ: not measured on this slab"),
    showsReasons && renderReasons(wholeScan.faz_reasons),
    drawnFaz &&
      h(
        "p",
        { class: "hint" },
        "octgauge review computes your outline's other measures, and centres an automatic grid on it.",
      ),
  );
}

export function renderVesselPanel(report) {
  const { slab, data, movedGridCentre } = report.session;
  const measures = VESSEL_MEASURES.filter(({ name }) =>
    slab.densities.some((row) => Number.isFinite(row[name])),
  );
  const [sector, sectorSelect] = renderSectorSelect(report, slab.densities);
  const sectorRow = slab.densities.find((row) => row.sector === sector);
  const selected = measures.find(({ name }) => name === report.display.vesselMeasure) ?? measures[0];
  const movedDensities = movedGridCentre && report.session.estimateMovedDensities();
  const getValues = (row, measure) => {
    if (!movedDensities || row.sector === "all") return selectMeasure(row, measure);
    const value = measure.name === "vessel_density" ? movedDensities.get(row.sector) : Number.NaN;
    return { ...measure, sector: row.sector, value, isChanged: true };
  };
  const hasChart = selected && hasSectorChart("etdrs", slab.densities);
  const toTableRow = (measure) => ({
    ...getValues(sectorRow, measure),
    ...(hasChart && {
      isSelected: measure === selected,
      onSelect: () => report.updateDisplay({ vesselMeasure: measure.name }),
    }),
  });
  return [
    renderFaz(report),
    h(
      "section",
      null,
      h(
        "div",
        { class: "spread baseline" },
        h("h3", null, slab.name === "unknown" ? "Vessels" : `Vessels: ${slab.name}`),
        sectorSelect,
      ),
      selected
        ? renderMeasurementTable(report, "vessels", ["", ""], measures.map(toTableRow))
        : h("p", { class: "muted" }, "Not measured on this slab."),
      !report.isBlind &&
        sectorRow.reasons.length > 0 &&
        h("p", { class: "hint" }, sectorRow.reasons.map(getReasonLabel).join(", ")),
      hasChart &&
        h(
          "div",
          { class: "pair" },
          renderSectorChart(
            report,
            "etdrs",
            slab.densities.map((row) => getValues(row, selected)),
            Math.min(selected.digits, 2),
          ),
          h(
            "figure",
            { id: "grid-placement", class: "hint" },
            movedGridCentre
              ? `${GRID_DESCRIPTIONS.manual} The densities are a preview; octgauge review computes all sector values.`
              : GRID_DESCRIPTIONS[data.gridSource],
          ),
        ),
    ),
  ];
}
