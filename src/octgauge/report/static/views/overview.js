// The cohort: the list of scans beside its summary, the refused files and the duplicates.

import { groupBy } from "#lib/arrays.js";
import { h } from "#lib/dom.js";
import { formatCount, formatInteger } from "#lib/format.js";
import { DEFINITIONS, getReasonAdvice, getReasonLabel } from "#state/definitions.js";
import { renderCohortSummary } from "#views/cohort-summary.js";
import { renderMetadataAdvice, renderVerdict } from "#views/elements.js";
import { renderScanList } from "#views/scan-list.js";

const MAX_FILE_ROWS = 200;

const renderFileTable = (rows, getCells) => [
  h(
    "table",
    { class: "files" },
    h(
      "tbody",
      null,
      rows.slice(0, MAX_FILE_ROWS).map((row) =>
        h(
          "tr",
          null,
          getCells(row).map((cell) => h("td", null, cell)),
        ),
      ),
    ),
  ),
  rows.length > MAX_FILE_ROWS &&
    h("p", { class: "muted" }, `${rows.length - MAX_FILE_ROWS} more are in scans.csv.`),
];

function renderRefusedFiles({ refusedFiles }) {
  return [...groupBy(refusedFiles, (row) => [row.reasons[0] ?? row.verdict])].map(([reason, rows]) =>
    h(
      "section",
      { class: "group" },
      h(
        "h3",
        null,
        renderVerdict(rows[0].verdict, `${getReasonLabel(reason)}: ${formatCount(rows.length, "file")}`),
      ),
      h("p", { class: "muted" }, getReasonAdvice(reason)),
      rows[0].path && renderFileTable(rows, (row) => [row.path, row.message]),
    ),
  );
}

const renderDuplicates = ({ duplicates }) =>
  duplicates.length > 0 && [
    h("h3", null, "Files with the same pixels are measured and counted once"),
    renderFileTable(duplicates, (copies) => [
      [h("a", { href: `#${copies[0].id}` }, copies[0].id), `, ${formatCount(copies.length, "file")}`],
      copies.map((row) => h("div", null, row.path)),
    ]),
  ];

const renderMissingMetadata = ({ byMissingMetadata }) =>
  byMissingMetadata.size > 0 &&
  h(
    "div",
    { id: "missing-metadata", class: "notice" },
    [...byMissingMetadata].map(([code, scans]) =>
      h("div", null, h("b", null, `${formatCount(scans.length, "scan")}: `), renderMetadataAdvice(code)),
    ),
  );

export function renderOverview(report) {
  const { cohort, selection } = report;
  const tabs = {
    scans: ["Scans", cohort.scans],
    refused: ["Refused files", cohort.refusedFiles],
    duplicates: ["Duplicates", cohort.duplicates],
  };
  const currentTab =
    [selection.criteria.tab, "scans", "refused"].find((tab) => tabs[tab][1].length) ?? "scans";
  const renderTab = ([tab, [label, rows]]) =>
    h(
      "button",
      {
        class: "tab",
        "aria-pressed": tab === currentTab,
        disabled: !rows.length,
        onclick: () => selection.updateCriteria({ tab }),
      },
      `${label} (${formatInteger(rows.length)})`,
    );
  // The lists that are not on screen are still printed.
  const renderList = (tab, content) =>
    h("div", { id: `list-${tab}`, class: ["list", tab !== currentTab && "print-only"] }, content);
  return h(
    "main",
    { id: "overview", key: "overview" },
    h(
      "aside",
      { class: "summary" },
      renderCohortSummary(report),
      h(
        "footer",
        { class: "hint" },
        `octgauge ${DEFINITIONS.version}. Research software, not a medical device.`,
      ),
    ),
    h(
      "section",
      { class: "lists" },
      h("div", { id: "lists", class: "tabs screen-only" }, Object.entries(tabs).map(renderTab)),
      renderList("scans", [renderMissingMetadata(cohort), renderScanList(report)]),
      renderList("refused", renderRefusedFiles(cohort)),
      renderList("duplicates", renderDuplicates(cohort)),
    ),
  );
}
