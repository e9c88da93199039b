// One eye: its visits, the trend of each measure, the difference map and matching B-scans.

import { renderTrend } from "#changes/charts.js";
import { renderChange, renderHeadings, renderStatus } from "#changes/cohort-view.js";
import { renderScanImage } from "#changes/scan-image.js";
import { describeMeasure } from "#changes/state.js";
import { getPointerFractions, h } from "#lib/dom.js";
import { formatNumber, formatPercent, joinFacts } from "#lib/format.js";

const MAIN_MEASURE =
  /^(retina_\w+_um|retina_all_px|RNFL_(G|T|TS|NS|N|NI|TI)_um|GCIPL_annulus_um)$|_etdrs_(nl|volume_mm3)$|_(all|inner)_density$|faz_area/;

function renderVisits(report) {
  const { pairs, pairIndex } = report.current;
  const { pair } = report;
  const renderButton = (visit, index) =>
    h(
      "button",
      { type: "button", "aria-pressed": index === pairIndex, onclick: () => report.selectPair(index) },
      joinFacts(visit.label, visit.days !== null && `day ${visit.days}`),
      visit.status !== "compared" && renderStatus(visit.status),
    );
  const shift = pair.shift_x_mm !== null && Math.hypot(pair.shift_x_mm, pair.shift_y_mm ?? 0);
  const registration = joinFacts(
    `Against ${pair.baselineLabel}`,
    shift !== false && `shifted by ${formatNumber(shift, 2)} mm`,
    pair.rotation_deg !== null && `rotated by ${formatNumber(Math.abs(pair.rotation_deg), 1)}°`,
    pair.overlap !== null && `${formatPercent(pair.overlap)} of the area in common`,
  );
  return h(
    "section",
    { class: "card" },
    h("div", { class: "heading-row" }, h("h1", null, report.current.name), h("a", { href: "#" }, "All eyes")),
    h("div", { class: "visits" }, pairs.map(renderButton)),
    h("p", { class: "muted" }, registration),
    pair.message && h("p", { class: "notice" }, pair.message),
  );
}

function renderDifferenceMap(report) {
  const { map } = report.pair;
  const [width, height] = map.size;
  const [[x1, y1], [x2, y2]] = map.bscanLines[report.current.bscan].map(([x, y]) => [x * width, y * height]);
  const selectNearestBScan = (event) => {
    const [x, y] = getPointerFractions(event);
    const distances = map.bscanLines.map(([[ax, ay], [bx, by]]) =>
      Math.abs((bx - ax) * (y - ay) - (by - ay) * (x - ax)),
    );
    report.current.bscan = distances.indexOf(Math.min(...distances));
  };
  return h(
    "figure",
    { class: "card" },
    h("h2", null, "Change of retinal thickness"),
    h(
      "svg",
      {
        class: "difference-map",
        viewBox: `0 0 ${width} ${height}`,
        role: "img",
        "aria-label": "Difference map",
        onclick: selectNearestBScan,
      },
      h("image", { href: map.image, width, height }),
      map.outlines.map((points) =>
        h("polygon", { points: points.map(([x, y]) => `${x + 0.5},${y + 0.5}`).join(" ") }),
      ),
      h("line", { x1, y1, x2, y2 }),
    ),
    h(
      "div",
      { class: "map-scale" },
      `−${map.range}`,
      h("span"),
      `+${map.range} ${map.unit.replace("um", "µm")}`,
    ),
    h(
      "figcaption",
      null,
      "Outlined areas changed significantly. Gray is not in both scans. Click to choose a B-scan.",
    ),
  );
}

function renderScanImages(report) {
  const { pair, current } = report;
  const indices = pair.map ? [current.bscan, pair.map.bscanPairs[current.bscan]] : [null, null];
  const selectBScan = ({ target }) => {
    current.bscan = Number(target.value);
  };
  const renderSide = (label, side) =>
    h(
      "figure",
      null,
      indices[side] === -1
        ? h("p", { class: "muted" }, "This B-scan is outside the follow-up.")
        : renderScanImage(current.scans[side], indices[side]),
      h(
        "figcaption",
        null,
        h("a", { href: `index.html#${pair.scanIds[side]}` }, label),
        indices[side] !== null && indices[side] >= 0 && `, B-scan ${indices[side]}`,
      ),
    );
  return h(
    "section",
    { class: "card" },
    h(
      "div",
      { class: "heading-row" },
      h("h2", null, pair.map ? "Matching B-scans" : "The two scans"),
      pair.map &&
        h("input", {
          type: "range",
          "aria-label": "B-scan",
          min: 0,
          max: pair.map.bscanPairs.length - 1,
          value: current.bscan,
          oninput: selectBScan,
        }),
    ),
    h("div", { class: "columns" }, [pair.baselineLabel, pair.label].map(renderSide)),
  );
}

function renderMeasures(report) {
  const { pair, current } = report;
  const words = report.measureSearch
    .toLowerCase()
    .split(/[\s_]+/)
    .filter(Boolean);
  const isListed = ({ measure }) =>
    words.length
      ? words.every((word) => measure.toLowerCase().includes(word))
      : report.showsAllMeasures || MAIN_MEASURE.test(measure);
  const renderRow = (row) => {
    const { label, unit, digits } = describeMeasure(row.measure);
    const selectMeasure = () => {
      current.measure = row.measure;
    };
    return h(
      "tr",
      {
        class: [row.measure === current.measure && "selected"],
        "data-measure": row.measure,
        onclick: selectMeasure,
      },
      h(
        "td",
        null,
        h("button", { type: "button", class: "link" }, label),
        h("span", { class: "muted" }, ` ${unit}`),
      ),
      [row.baseline, row.value].map((value) => h("td", { class: "number" }, formatNumber(value, digits))),
      h("td", { class: "number" }, renderChange(row)),
      h("td", { class: "number" }, formatNumber(row.threshold, digits)),
      h("td", null, h("span", { class: ["verdict", row.verdict] }, row.verdict)),
      h("td", null, renderTrend(current.pairs, row.measure, { isSparkline: true })),
    );
  };
  return h(
    "section",
    { class: "card" },
    h(
      "div",
      { class: "heading-row" },
      h("h2", null, "Measures, in the baseline's grid"),
      h(
        "label",
        null,
        h("input", {
          type: "checkbox",
          checked: report.showsAllMeasures,
          onchange: ({ target }) => Object.assign(report, { showsAllMeasures: target.checked }),
        }),
        " All measures",
      ),
      h("input", {
        type: "search",
        placeholder: "Layer, sector or lesion",
        "aria-label": "Search measures",
        value: report.measureSearch,
        oninput: ({ target }) => Object.assign(report, { measureSearch: target.value }),
      }),
    ),
    h(
      "table",
      { id: "measures" },
      h(
        "thead",
        null,
        renderHeadings([
          "Measure",
          `#${pair.baselineLabel}`,
          `#${pair.label}`,
          "#Change",
          "#Threshold",
          "Verdict",
          "Trend",
        ]),
      ),
      h("tbody", null, [...pair.changes.values()].filter(isListed).map(renderRow)),
    ),
  );
}

export function renderEye(report) {
  const { pair, current } = report;
  const trend = current.measure && renderTrend(current.pairs, current.measure);
  const caption =
    "The band holds the change of 95% of stable eyes. Filled points lie beyond it; gray ones were not tested.";
  return [
    renderVisits(report),
    h(
      "div",
      { class: "columns" },
      trend &&
        h(
          "figure",
          { class: "card" },
          h("h2", null, `Trend of ${describeMeasure(current.measure).label}`),
          trend,
          h("figcaption", null, caption),
        ),
      pair.map && renderDifferenceMap(report),
    ),
    pair.scanIds[1] && renderScanImages(report),
    pair.changes.size > 0 && renderMeasures(report),
  ];
}
