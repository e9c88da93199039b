// Counts, the audit and the distribution of each measure. Every figure is also a filter.

import { createRange } from "#lib/arrays.js";
import { h } from "#lib/dom.js";
import { formatCount, formatInteger, formatNumber, formatPercent } from "#lib/format.js";
import { summarizeAudit } from "#state/audit.js";
import { HISTOGRAM_BIN_COUNT } from "#state/cohort.js";
import { DEFINITIONS, getReasonLabel } from "#state/definitions.js";
import { NO_FILTERS } from "#state/selection.js";
import { renderVerdict } from "#views/elements.js";

const renderCountBar = (label, count, maxCount, { class: className, ...attributes }) =>
  h(
    "button",
    { class: ["count", className], ...attributes },
    label,
    h("i", { style: `width: ${(100 * count) / maxCount}%` }),
    h("b", null, formatInteger(count)),
  );

function getFilterAttributes({ selection }, filter, value) {
  const isActive = selection.criteria[filter] === value;
  return {
    "aria-pressed": isActive,
    onclick: () => selection.updateCriteria({ tab: "scans", [filter]: isActive ? "" : value }),
  };
}

function renderVerdictCounts(report) {
  const { cohort, selection, workspace } = report;
  const maxCount = Math.max(...[...cohort.byVerdict.values()].map((rows) => rows.length));
  const renderBar = (verdict, attributes) =>
    cohort.byVerdict.has(verdict) &&
    renderCountBar(renderVerdict(verdict), cohort.byVerdict.get(verdict).length, maxCount, {
      class: verdict,
      ...attributes,
    });
  const countDecisions = (expected) =>
    [...workspace.reviews.values()].filter(({ decision }) => decision === expected).length;
  const [octCount, angiogramCount] = ["oct", "octa"].map(
    (modality) => cohort.byModality.get(modality)?.length ?? 0,
  );
  return h(
    "section",
    { id: "verdicts" },
    h("h2", null, formatCount(cohort.scans.length, "scan")),
    !report.isBlind &&
      ["good", "sufficient", "poor", "ungraded"].map((verdict) =>
        renderBar(verdict, getFilterAttributes(report, "verdict", verdict)),
      ),
    ["skipped", "error"].map((verdict) =>
      renderBar(verdict, { onclick: () => selection.updateCriteria({ tab: "refused" }) }),
    ),
    h(
      "p",
      { class: "hint" },
      `${formatInteger(octCount)} OCT, ${formatCount(angiogramCount, "angiogram")}. `,
      `You accepted ${countDecisions("accept")} and rejected ${countDecisions("reject")}.`,
    ),
  );
}

function renderReasonCounts(report) {
  const groups = [...report.cohort.byReason].sort(([, a], [, b]) => b.length - a.length);
  const renderBar = ([reason, scans]) =>
    renderCountBar(h("span", { class: "clip" }, getReasonLabel(reason)), scans.length, groups[0][1].length, {
      title: DEFINITIONS.reasons[reason]?.advice,
      ...getFilterAttributes(report, "reason", reason),
    });
  return (
    groups.length > 0 && h("section", { id: "reasons" }, h("h3", null, "Reasons"), groups.map(renderBar))
  );
}

function renderAuditResult({ cohort, workspace }) {
  const audit = summarizeAudit(cohort, workspace);
  if (!audit) return null;
  const { sampleSize, decidedCount, rejectedCount, interval } = audit;
  return h(
    "section",
    { id: "audit-result" },
    h("h3", null, "Your audit of good scans"),
    decidedCount > 0 &&
      h(
        "p",
        null,
        h("b", null, `${rejectedCount} of ${decidedCount} rejected`),
        `: ${formatPercent(rejectedCount / decidedCount)} (95% interval ${interval.map(formatPercent).join(" to ")})`,
      ),
    decidedCount < sampleSize &&
      h(
        "p",
        { class: "hint" },
        `${sampleSize - decidedCount} of the sample of ${sampleSize} still to decide.`,
      ),
  );
}

function renderHistogram({ selection }, measure) {
  const { key, title, digits, values, bins, fences, low, high, outlierCount } = measure;
  const selectRange = (range) => () =>
    selection.updateCriteria({
      ...NO_FILTERS,
      tab: "scans",
      range: { key, ...range },
      sort: key,
      descending: true,
    });
  const maxCount = Math.max(...[...bins.values()].map((bin) => bin.length));
  const renderBin = (index) => {
    const bin = bins.get(index);
    if (!bin) return h("span");
    const label = `${title}: ${formatNumber(bin[0], digits)} to ${formatNumber(bin.at(-1), digits)}`;
    const onclick = selectRange({ label, low: bin[0], high: bin.at(-1), outside: false });
    return h(
      "button",
      { title: `${label} (${formatCount(bin.length, "scan")})`, tabindex: -1, onclick },
      h("i", { style: `height: max(3px, ${(100 * bin.length) / maxCount}%)` }),
    );
  };
  const selectOutliers = selectRange({
    label: `${title}: outliers`,
    low: fences[0],
    high: fences[1],
    outside: true,
  });
  return h(
    "figure",
    { class: "histogram", "data-measure": key },
    h(
      "figcaption",
      { class: "spread" },
      h(
        "span",
        null,
        h("b", null, title),
        h("span", { class: "muted" }, ` n = ${formatInteger(values.length)}`),
      ),
      outlierCount > 0 &&
        h(
          "button",
          { class: "link outliers", onclick: selectOutliers },
          formatCount(outlierCount, "outlier"),
        ),
    ),
    h("div", { class: "bins" }, createRange(HISTOGRAM_BIN_COUNT).map(renderBin)),
    h(
      "div",
      { class: "spread hint" },
      h("span", null, low > values[0] && "≤", formatNumber(low, digits)),
      h("span", null, `median ${formatNumber(measure.median, digits)}`),
      h("span", null, high < values.at(-1) && "≥", formatNumber(high, digits)),
    ),
  );
}

export function renderCohortSummary(report) {
  const measures = report.cohort.measures.filter(({ revealsVerdict }) => !(report.isBlind && revealsVerdict));
  return [
    renderVerdictCounts(report),
    renderAuditResult(report),
    !report.isBlind && renderReasonCounts(report),
    measures.length > 0 &&
      h(
        "section",
        { id: "histograms" },
        measures.map((measure) => renderHistogram(report, measure)),
      ),
  ];
}
