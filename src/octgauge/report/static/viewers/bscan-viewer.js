// A B-scan with its boundaries and lesions, the editor's toolbar, and the strip of all B-scans.

import { findRuns, groupBy } from "#lib/arrays.js";
import { getPointerFractions, h } from "#lib/dom.js";
import { formatNumber, joinFacts } from "#lib/format.js";
import { clamp } from "#lib/math.js";
import { getReasonLabel } from "#state/definitions.js";
import { interpolateCorrections, showNextUncertainStretch } from "#state/review-commands.js";
import { getBoundaryColour, LESION_STYLES } from "#viewers/palette.js";
import {
  handleDrag,
  renderEditToolbar,
  renderMissingImages,
  renderStage,
  renderViewControls,
} from "#viewers/stage.js";
import { renderButton, renderVerdict } from "#views/elements.js";

const TOOLS = {
  draw: ["Draw", "C", "Redraw a stretch of the chosen boundary"],
  erase: ["Restore", "V", "Drag over your line to restore the model's"],
  grid: ["Grid", "M", "Move the grid's centre, on the map or in the B-scan"],
  dismiss: [
    "Dismiss",
    "D",
    "Click a false lesion; with Shift, through all its B-scans. Click again to restore it.",
  ],
};
const MARKER_OFFSET_PX = 4;

function traceLine(line, isIncluded) {
  const traceRun = ([first, last]) =>
    `M${Array.from(line.subarray(first, last + 1), (y, step) => `${first + step + 0.5},${y}`).join("L")}`;
  return findRuns(line.length, (column) => !Number.isNaN(line[column]) && isIncluded(column))
    .map(traceRun)
    .join("");
}

function renderBoundary({ session, isBlind }, boundaries, name, boundary) {
  const { bscan } = session;
  const [line, automatic] = [
    boundaries.getLine(bscan, boundary),
    boundaries.getAutomaticLine(bscan, boundary),
  ];
  const drawn = boundaries.getDrawnMask(bscan, boundary);
  const uncertain = new Uint8Array(line.length);
  for (const run of isBlind ? [] : session.getUncertainRuns(bscan)) {
    if (run.boundary === boundary) uncertain.fill(1, run.start, run.stop);
  }
  const isDimmed = session.isEditingBoundary && session.boundary !== boundary;
  return h(
    "g",
    { stroke: getBoundaryColour(boundary), class: [isDimmed && "dimmed"], "data-boundary": name },
    h("path", { class: "certain", d: traceLine(line, (column) => !drawn[column] && !uncertain[column]) }),
    h("path", { class: "uncertain", d: traceLine(line, (column) => !drawn[column] && uncertain[column]) }),
    h("path", { class: "replaced", d: traceLine(automatic, (column) => automatic[column] !== line[column]) }),
    h("path", { class: "drawn", d: traceLine(line, (column) => drawn[column]) }),
  );
}

function renderLesions(lesions, bscan) {
  const groups = groupBy(lesions.getRuns(bscan), (run) => [
    lesions.dismissed.has(run) ? "dismissed" : lesions.names[run.label - 1],
  ]);
  const traceRun = ({ row, start, stop }) => `M${start},${row}H${stop}v1H${start}z`;
  return h(
    "g",
    { class: "lesions" },
    [...groups].map(([name, runs]) =>
      h("path", {
        "data-lesion": name,
        fill: LESION_STYLES[name]?.colour ?? "#8797a7",
        d: runs.map(traceRun).join(""),
      }),
    ),
  );
}

/** Bars along the top edge mark the columns that are uncertain or have no boundaries. */
function renderColumnMarkers({ session, isBlind }, boundaries) {
  const { bscan, viewport, focusedStretch } = session;
  const [, top, , height] = viewport.box;
  const y = top + MARKER_OFFSET_PX / viewport.scale[1];
  const lines = boundaries.names.map((_, boundary) => boundaries.getLine(bscan, boundary));
  const gaps = findRuns(boundaries.columnCount, (column) =>
    lines.every((line) => Number.isNaN(line[column])),
  );
  const stretches = isBlind
    ? []
    : session.findUncertainStretches(bscan).map(({ first, last }) => [first, last]);
  const renderBars = (className, runs) =>
    runs.length > 0 &&
    h("path", { class: className, d: runs.map(([first, last]) => `M${first},${y}H${last + 1}`).join("") });
  return [
    renderBars("stretch", stretches),
    renderBars("unmeasured", gaps),
    !isBlind &&
      focusedStretch?.bscan === bscan &&
      h("path", {
        class: "focus",
        d: [focusedStretch.first, focusedStretch.last + 1].map((x) => `M${x},${top}v${height}`).join(""),
      }),
  ];
}

function renderGridMarker({ bscan, tool, data }, { raster, gridCentre }) {
  const [centreBscan, column] = tool === "grid" ? raster.findSample(gridCentre) : [];
  return (
    Math.round(centreBscan) === bscan &&
    h("path", { class: "focus", d: `M${column + 0.5},0v${data.shape[1]}` })
  );
}

function renderImage(report) {
  const { session } = report;
  const { data, bscan, measurements } = session;
  const { boundaries, lesions } = measurements;
  const [sheet, sheetRow, top, rowCount] = data.frames[bscan];
  const size = [data.shape[2], rowCount];
  const picture = {
    image: data.images[sheet],
    source: [0, sheetRow, ...size],
    destination: [0, top, ...size],
  };
  return renderStage(report, picture, [
    lesions && renderLesions(lesions, bscan),
    data.names.map((name, boundary) => renderBoundary(report, boundaries, name, boundary)),
    renderColumnMarkers(report, boundaries),
    renderGridMarker(session, measurements),
  ]);
}

function renderCaption(report) {
  const { session, isBlind } = report;
  const { data, bscan, measurements } = session;
  const row = data.bscans[bscan];
  const formatFact = (label, value, digits, unit = "") =>
    Number.isFinite(value) && `${label} ${formatNumber(value, digits)} ${unit}`.trim();
  const automatic = [
    formatFact("expected error", row.expected_error_px * measurements.scale, 1, measurements.unit),
    ...row.reasons.map(getReasonLabel),
  ];
  const text = joinFacts(
    isBlind ? [] : automatic,
    formatFact("SNR", row.snr_db, 1, "dB"),
    formatFact("device's score", row.device_quality, 0),
  );
  return h(
    "div",
    { class: "toolbar caption" },
    data.shape[0] > 1 &&
      h(
        "b",
        { id: "bscan-number", title: "Numbered from 0, as in bscans.csv" },
        `B-scan ${bscan} of 0–${data.shape[0] - 1}`,
      ),
    h("span", { class: "clip grow", title: text }, !isBlind && [renderVerdict(row.verdict), " · "], text),
    data.boundaries && renderViewControls(report, "Alternate between the retina and the whole frame"),
  );
}

function renderStrip(report) {
  const { session, isBlind } = report;
  const { bscans, limitPx } = session.data;
  const corrected = new Set(session.measurements.boundaries?.listCorrectedBscans());
  const renderBar = ({ verdict, expected_error_px }, bscan) => {
    const fraction = isBlind
      ? 0.3
      : clamp(expected_error_px / (1.5 * limitPx) || Number(verdict === "poor"), 0.12, 1);
    return h(
      "span",
      { class: [bscan === session.bscan && "current", corrected.has(bscan) && "corrected"] },
      h("i", { class: [!isBlind && verdict], style: `height: ${Math.round(100 * fraction)}%` }),
    );
  };
  const showBscanAtPointer = (event) =>
    session.showBscan(Math.floor(getPointerFractions(event)[0] * bscans.length));
  return h(
    "div",
    {
      class: "strip",
      title: "The B-scans; those that you corrected are underlined",
      ...handleDrag(report, () => showBscanAtPointer),
    },
    bscans.map(renderBar),
  );
}

function renderLegend({ session, isBlind }) {
  const { data, measurements } = session;
  const chooseBoundary = (boundary) => () =>
    Object.assign(session, { boundary, tool: session.isEditingBoundary ? session.tool : "draw" });
  const renderBoundaryKey = (name, boundary) =>
    renderButton(name, null, chooseBoundary(boundary), {
      class: "key",
      style: `--colour: ${getBoundaryColour(boundary)}`,
      title: `Redraw ${name} (${boundary + 1} while drawing)`,
      isPressed: session.isEditingBoundary && session.boundary === boundary,
    });
  const labels = new Set(measurements.lesions?.getRuns(session.bscan).map(({ label }) => label));
  const renderLesionKey = (name, index) =>
    labels.has(index + 1) &&
    h(
      "span",
      { class: "swatch", style: `--colour: ${LESION_STYLES[name]?.colour}` },
      LESION_STYLES[name]?.abbreviation ?? name,
    );
  return h(
    "div",
    { id: "legend", class: "toolbar" },
    data.names.map(renderBoundaryKey),
    h(
      "span",
      { class: "controls push" },
      data.lesionNames.map(renderLesionKey),
      measurements.boundaries.listCorrectedBscans().includes(session.bscan) &&
        h("span", { class: "key replaced" }, "model's"),
      !isBlind &&
        session.getUncertainRuns(session.bscan).length > 0 &&
        h("span", { class: "key stretch" }, "uncertain"),
    ),
  );
}

function renderBoundaryActions(report) {
  const { session, isBlind } = report;
  const range = session.isEditingBoundary && session.interpolationRange;
  return [
    session.isEditingBoundary &&
      session.data.shape[0] > 1 &&
      renderButton(
        range ? `Interpolate ${range.join("–")}` : "Interpolate",
        "I",
        () => interpolateCorrections(report),
        { id: "interpolate", title: "Fill in the B-scans between two corrected ones", disabled: !range },
      ),
    !isBlind &&
      session.data.uncertainRuns.length > 0 &&
      renderButton("Next uncertain", "X", () => showNextUncertainStretch(report, 1), {
        id: "next-uncertain",
      }),
  ];
}

export function renderBscanViewer(report) {
  const { data } = report.session;
  return [
    renderCaption(report),
    data.boundaries ? renderImage(report) : renderMissingImages(),
    data.shape[0] > 1 && renderStrip(report),
    data.boundaries && [
      renderLegend(report),
      renderEditToolbar(report, TOOLS, renderBoundaryActions(report)),
    ],
  ];
}
