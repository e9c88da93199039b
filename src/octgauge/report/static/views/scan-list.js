// The sortable list of scans with its filters, a page at a time.

import { h, SKIP_RENDER } from "#lib/dom.js";
import { formatCount, formatNumber } from "#lib/format.js";
import { describeScanKind, isOutlier } from "#state/cohort.js";
import { getReasonLabel } from "#state/definitions.js";
import { NO_FILTERS, ROWS_PER_PAGE } from "#state/selection.js";
import { renderDecision, renderScanName, renderVerdict } from "#views/elements.js";

const FILTER_OPTIONS = {
  modality: { "": "Both modalities", oct: "OCT", octa: "Angiography" },
  decision: {
    "": "Reviewed or not",
    open: "Not yet reviewed",
    accept: "Accepted",
    reject: "Rejected",
    corrected: "Corrected",
  },
};

function describeMeasureColumn(measure) {
  const render = (scan) => {
    const value = scan[measure.key];
    const attributes =
      value != null && isOutlier(measure, value) ? { class: "outlier", title: "Outlier" } : null;
    return h("span", attributes, formatNumber(value, measure.digits));
  };
  return { ...measure, className: "number", render };
}

function listColumns({ selection, workspace, isBlind }) {
  const columns = [
    {
      key: "name",
      title: "Scan",
      className: "name",
      render: (scan) => h("a", { href: `#${scan.id}`, title: scan.path }, renderScanName(scan)),
    },
    { key: "verdict", title: "Verdict", revealsVerdict: true, render: (scan) => renderVerdict(scan.verdict) },
    { key: "decision", title: "Review", render: (scan) => renderDecision(workspace, scan) },
    {
      key: "reasons",
      title: "Reasons",
      className: "reasons",
      revealsVerdict: true,
      render: (scan) => scan.reasons.map(getReasonLabel).join(", "),
    },
    { key: "kind", title: "Kind", render: describeScanKind },
    { key: "eye", title: "Eye", render: (scan) => scan.eye },
    ...selection.measures.map(describeMeasureColumn),
  ];
  return columns.filter(({ revealsVerdict }) => !(isBlind && revealsVerdict));
}

function renderColumnHeading(selection, { key, title, className }) {
  const { sort, descending } = selection.criteria;
  const onclick = () =>
    selection.updateCriteria({ sort: key, descending: sort === key ? !descending : className === "number" });
  const order = sort === key ? (descending ? "descending" : "ascending") : null;
  return h("th", { class: className, "aria-sort": order }, h("button", { class: "plain", onclick }, title));
}

function renderFilters(report) {
  const { selection, cohort } = report;
  const { criteria, queue } = selection;
  const renderSelect = ([filter, options]) =>
    h(
      "select",
      {
        id: `filter-${filter}`,
        "aria-label": filter,
        value: criteria[filter],
        onchange: ({ target }) => selection.updateCriteria({ [filter]: target.value }),
      },
      Object.entries(options).map(([value, label]) => h("option", { value }, label)),
    );
  const labels = {
    verdict: criteria.verdict,
    reason: getReasonLabel(criteria.reason),
    range: criteria.range?.label,
    list: criteria.list?.label,
  };
  const renderChip = ([filter, label]) =>
    label &&
    h(
      "button",
      {
        class: "chip",
        title: "Remove this filter",
        onclick: () => selection.updateCriteria({ [filter]: NO_FILTERS[filter] }),
      },
      `${label} ✕`,
    );
  return h(
    "div",
    { class: "toolbar filters screen-only" },
    h("input", {
      id: "search",
      type: "search",
      placeholder: "Search files, IDs, notes",
      "aria-label": "Search",
      value: criteria.search,
      oninput: ({ target }) => selection.updateCriteria({ search: target.value }),
    }),
    Object.entries(FILTER_OPTIONS).map(renderSelect),
    h("span", { id: "chips" }, Object.entries(labels).map(renderChip)),
    h(
      "button",
      {
        id: "show-audit",
        class: "push",
        disabled: !cohort.byVerdict.has("good"),
        onclick: () => (report.dialog = { type: "audit" }),
      },
      "Audit…",
    ),
    h(
      "button",
      { id: "start", class: "primary", disabled: !queue.length, onclick: () => report.startReviewing() },
      `Review ${formatCount(queue.length, "scan")}`,
    ),
  );
}

/** Restore the scroll position of a list that has just been shown again, and bring the last scan into view. */
function restoreScrollPosition(selection, element) {
  if (element.dataset.restored) return;
  element.dataset.restored = "true";
  element.scrollTop = selection.scrollTop;
  element.querySelector("tr.current")?.scrollIntoView({ block: "nearest" });
}

export function renderScanList(report) {
  const { selection } = report;
  const { queue, criteria } = selection;
  const columns = listColumns(report);
  const first = criteria.offset < queue.length ? criteria.offset : 0;
  const scans = queue.slice(first, first + ROWS_PER_PAGE);
  const renderRow = (scan) => {
    const onclick = (event) => {
      if (event.ctrlKey || event.metaKey) return;
      event.preventDefault();
      report.navigateTo(scan);
    };
    return h(
      "tr",
      { "data-id": scan.id, class: [scan === report.lastScan && "current"], onclick },
      columns.map(({ className, render }) => h("td", { class: className }, render(scan))),
    );
  };
  const renderPageButton = (label, offset) =>
    h(
      "button",
      { disabled: offset < 0 || offset >= queue.length, onclick: () => selection.setOffset(offset) },
      label,
    );
  const onscroll = ({ target }) => {
    selection.scrollTop = target.scrollTop;
    return SKIP_RENDER;
  };
  return [
    renderFilters(report),
    h(
      "div",
      { id: "scan-list", key: first, onscroll, ref: (element) => restoreScrollPosition(selection, element) },
      h(
        "table",
        { id: "scans" },
        h(
          "thead",
          null,
          h(
            "tr",
            null,
            columns.map((column) => renderColumnHeading(selection, column)),
          ),
        ),
        h("tbody", null, scans.map(renderRow)),
      ),
    ),
    h(
      "div",
      { id: "pager", class: "toolbar" },
      h(
        "span",
        { class: "muted" },
        scans.length
          ? `${first + 1} to ${first + scans.length} of ${formatCount(queue.length, "scan")}`
          : "No scan matches.",
      ),
      queue.length > ROWS_PER_PAGE && [
        renderPageButton("Previous", first - ROWS_PER_PAGE),
        renderPageButton("Next", first + ROWS_PER_PAGE),
      ],
    ),
  ];
}
