// The open scan: the queue, the viewer with the decision bar, and the panel of findings and numbers.

import { h, SKIP_RENDER } from "#lib/dom.js";
import { formatCount, formatInteger, joinFacts } from "#lib/format.js";
import { describeScanKind, getScanName } from "#state/cohort.js";
import { SCHEMA } from "#state/definitions.js";
import { beginNote, clearReview, updateReview } from "#state/review-commands.js";
import { renderAngiogramViewer } from "#viewers/angiogram-viewer.js";
import { renderBscanViewer } from "#viewers/bscan-viewer.js";
import { renderButton, renderDecision, renderScanName, renderVerdict } from "#views/elements.js";
import { renderFindings } from "#views/findings.js";
import { renderGradeTable } from "#views/grade-table.js";
import { renderThicknessPanel } from "#views/thickness-panel.js";
import { renderVesselPanel } from "#views/vessel-panel.js";

const QUEUE_RADIUS = 30;

function scrollToCurrentEntry(list, scanId) {
  if (list.dataset.scanId === scanId) return;
  list.dataset.scanId = scanId;
  list.scrollTop = list.querySelector("[aria-current=true]").offsetTop - list.clientHeight / 3;
}

function renderQueue(report) {
  const { queue } = report.selection;
  const openScan = report.current.scan;
  const index = queue.indexOf(openScan);
  const renderEntry = (scan) =>
    h(
      "button",
      {
        class: "entry",
        "aria-current": scan === openScan,
        title: scan.path,
        tabindex: -1,
        onclick: () => report.navigateTo(scan),
      },
      h("div", null, renderScanName(scan)),
      h(
        "div",
        { class: "spread muted" },
        report.isBlind ? h("span", null, describeScanKind(scan)) : renderVerdict(scan.verdict),
        renderDecision(report.workspace, scan),
      ),
    );
  return h(
    "aside",
    { class: "queue screen-only" },
    h("h3", { id: "queue-title" }, `${formatInteger(index + 1)} of ${formatCount(queue.length, "scan")}`),
    h(
      "div",
      { id: "queue", ref: (list) => scrollToCurrentEntry(list, openScan.id) },
      queue.slice(Math.max(index - QUEUE_RADIUS, 0), index + QUEUE_RADIUS).map(renderEntry),
    ),
  );
}

function renderTitle({ current: { scan }, session, cohort }) {
  const spacing = Object.values(session?.data.spacing ?? {}).filter(Boolean);
  const copyCount = cohort.getCopies(scan.id).length;
  const facts = joinFacts(
    describeScanKind(scan),
    scan.pattern === "radial" && scan.pattern,
    scan.eye,
    scan.device,
    spacing.length && `${spacing.map((value) => Number(value.toFixed(2))).join(" × ")} µm`,
    copyCount > 1 && `in ${copyCount} files`,
    Object.entries(scan.metadata ?? {}).map(([name, value]) => value && `${name} ${value}`),
  );
  return h(
    "div",
    { id: "scan-title" },
    h(
      "div",
      { class: "spread" },
      h("h1", { title: scan.path }, renderScanName(scan)),
      scan.name && h("span", { class: "scan-id" }, scan.id),
    ),
    h("p", { class: "muted clip", title: facts }, facts),
  );
}

/** A click decides without advancing, so that neither a double click nor a note reaches the next scan. */
function renderDecisionBar(report) {
  const { current, review } = report;
  const renderDecisionButton = (decision, label, key) =>
    renderButton(label, key, () => updateReview(report, { decision }), {
      id: decision,
      isPressed: review.decision === decision,
    });
  const placeholder = current.justDecided
    ? `Note on ${getScanName(current.justDecided)}, just decided (N)`
    : "Note (N)";
  const renderMoveButton = (id, label, key, offset) =>
    renderButton(key, null, () => report.moveInQueue(offset), {
      id,
      "aria-label": label,
      title: label,
      disabled: !report.getNeighbour(offset),
      class: [offset > 0 && review.decision && "primary"],
    });
  return h(
    "div",
    { class: "decide screen-only" },
    renderMoveButton("previous", "Previous scan", "←", -1),
    renderDecisionButton("accept", "Accept", "A"),
    renderDecisionButton("reject", "Reject", "R"),
    h("input", {
      id: "note",
      "aria-label": "Note",
      autocomplete: "off",
      placeholder,
      // Set directly, because the scan can change while the field has the focus.
      ref: (input) => {
        if (input.value !== review.note) input.value = review.note;
      },
      onfocus: () => beginNote(report),
      oninput: ({ target }) => updateReview(report, { note: target.value }),
    }),
    renderButton("Clear", "U", () => clearReview(report), {
      id: "clear",
      title: "Clear your decision, grades and fields",
    }),
    renderMoveButton("next", "Next scan", "→", 1),
  );
}

function renderPrintedReview({ current, review, workspace }) {
  const facts = joinFacts(
    review.fields.length && `rejected fields ${review.fields.join(" ")}`,
    review.blind && "read blind",
    review.time && `${review.time.slice(0, 16).replace("T", " ")} UTC`,
  );
  return h(
    "div",
    { id: "printed-review", class: "print-only" },
    h(
      "p",
      null,
      h("b", null, `Review by ${workspace.reviewer}: `),
      !review.decision && "undecided ",
      renderDecision(workspace, current.scan),
      " ",
      facts,
    ),
    review.note && h("p", null, review.note),
  );
}

function renderViewer(report) {
  const { scan, isLoaded, session, isChoosingSector } = report.current;
  const renderContent = scan.modality === "octa" ? renderAngiogramViewer : renderBscanViewer;
  return h(
    "div",
    { id: "viewer" },
    session && renderContent(report),
    isLoaded &&
      !session &&
      h(
        "p",
        { class: "absent" },
        "This scan's files are missing from report/scans. Copy the whole report directory, or run check again.",
      ),
    isChoosingSector &&
      h(
        "div",
        { id: "sector-prompt", role: "status" },
        "Reject or restore a field: ",
        SCHEMA.sectors.map((sector, index) => [h("kbd", null, index + 1), ` ${sector} `]),
      ),
  );
}

export function renderScanPage(report) {
  const { current, session } = report;
  // Any click shows that the reviewer has turned to this scan, and ends a pending F.
  const onpointerdown = ({ target }) => {
    const wasPending = current.isChoosingSector || current.justDecided;
    Object.assign(current, {
      isChoosingSector: false,
      justDecided: target.id === "note" ? current.justDecided : null,
    });
    return wasPending ? undefined : SKIP_RENDER;
  };
  const renderNumbers = () =>
    current.scan.modality === "octa"
      ? [renderGradeTable(report), renderVesselPanel(report)]
      : renderThicknessPanel(report);
  return h(
    "main",
    { id: "scan", key: "scan", "data-id": current.isLoaded && current.scan.id, onpointerdown },
    renderQueue(report),
    h(
      "section",
      { class: "workbench" },
      renderTitle(report),
      renderViewer(report),
      renderDecisionBar(report),
      renderPrintedReview(report),
    ),
    h(
      "aside",
      { class: "panel" },
      renderFindings(report),
      h("div", { id: "numbers" }, session && renderNumbers()),
    ),
  );
}
