// The list of the eyes that changed most, and the cohort's own repeatability.

import { renderBlandAltman } from "#changes/charts.js";
import { describeMeasure, STATUS_LABELS, toChange } from "#changes/state.js";
import { h } from "#lib/dom.js";
import { formatCount, formatInteger, formatNumber, formatPercent } from "#lib/format.js";

const MAX_LISTED_EYES = 200;

/** Show a change with its sign, emphasized if it is significant. */
export function renderChange({ measure, change, significant }) {
  const { unit, digits } = describeMeasure(measure);
  const text = `${change > 0 ? "+" : ""}${formatNumber(change, digits).replace("-", "−")} ${unit}`;
  return significant ? h("strong", { class: "significant" }, `${change > 0 ? "▲" : "▼"} ${text}`) : text;
}

export const renderStatus = (status) => h("span", { class: ["status", status] }, STATUS_LABELS[status]);

function renderChangeCells(fields) {
  const change = fields && toChange(fields);
  return [
    h("td", null, change && describeMeasure(change.measure).label),
    h("td", { class: "number" }, change && renderChange(change)),
  ];
}

function renderEyeRow(eye) {
  return h(
    "tr",
    { key: eye.index, onclick: () => location.assign(`#eye-${eye.index}`) },
    h("td", null, h("a", { href: `#eye-${eye.index}` }, eye.name)),
    h("td", { class: "number" }, eye.visitCount),
    renderChangeCells(eye.headline),
    renderChangeCells(eye.largest),
    h("td", { class: "number" }, formatNumber(eye.ratio, 1)),
    h("td", null, eye.flags.map(renderStatus)),
  );
}

function renderRepeatability(row) {
  const { label, unit, digits } = describeMeasure(row.measure);
  const formatValue = (value) => `${formatNumber(value, digits + 1)} ${unit}`;
  const facts = [
    ["Pairs of takes", formatInteger(row.pairs)],
    ["Within-eye SD", formatValue(row.within_eye_sd)],
    ["Coefficient of repeatability (dashed)", formatValue(row.coefficient_of_repeatability)],
    ["octgauge's mean threshold (band)", formatValue(row.mean_threshold)],
    ["Retakes beyond their threshold", formatPercent(row.fraction_significant)],
    ["ICC", formatNumber(row.icc, 3, "needs two eyes")],
  ];
  return h(
    "section",
    { class: "card" },
    h("h2", null, `Repeatability of ${label} in this cohort`),
    h(
      "div",
      { class: "columns" },
      renderBlandAltman(row),
      h(
        "table",
        null,
        facts.map(([name, value]) => h("tr", null, h("td", null, name), h("td", { class: "number" }, value))),
      ),
    ),
  );
}

export function renderCohort(report) {
  const eyes = report.listEyes();
  const headings = [
    "Eye",
    "#Visits",
    "Main measure",
    "#Latest change",
    "Largest against its noise",
    "#Change",
    "#× threshold",
    "Flags",
  ];
  const setSearch = ({ target }) => {
    report.search = target.value;
  };
  return [
    h(
      "section",
      { class: "card counts" },
      Object.entries(STATUS_LABELS).map(
        ([status]) =>
          report.cohort.counts[status] > 0 &&
          h(
            "span",
            null,
            h("strong", null, formatInteger(report.cohort.counts[status])),
            " ",
            renderStatus(status),
          ),
      ),
      h("span", { class: "muted" }, "follow-up visits"),
    ),
    h(
      "section",
      { class: "card" },
      h(
        "div",
        { class: "heading-row" },
        h("h2", null, "Eyes that changed most"),
        h("input", {
          type: "search",
          placeholder: "Participant, eye or flag",
          "aria-label": "Search eyes",
          value: report.search,
          oninput: setSearch,
        }),
      ),
      h(
        "table",
        { id: "eyes" },
        h("thead", null, renderHeadings(headings)),
        h("tbody", null, eyes.slice(0, MAX_LISTED_EYES).map(renderEyeRow)),
      ),
      eyes.length > MAX_LISTED_EYES &&
        h(
          "p",
          { class: "muted" },
          `The first ${MAX_LISTED_EYES} of ${formatCount(eyes.length, "eye")}. Search for the others.`,
        ),
      h(
        "p",
        { class: "muted" },
        "▲ and ▼ mark a change beyond its threshold. Noise alone exceeds each threshold in 1 of 20 stable eyes, so the largest of an eye's many measures often lies just above 1.",
      ),
    ),
    report.cohort.repeatability.map(renderRepeatability),
  ];
}

/** A heading that starts with # stands over numbers. */
export function renderHeadings(headings) {
  return h(
    "tr",
    null,
    headings.map((text) => h("th", { class: [text.startsWith("#") && "number"] }, text.replace(/^#/, ""))),
  );
}
