// The open scan's verdict, with its reasons, advice and notices.

import { h } from "#lib/dom.js";
import { formatNumber } from "#lib/format.js";
import { getReasonAdvice, getReasonLabel } from "#state/definitions.js";
import { renderMetadataAdvice, renderVerdict } from "#views/elements.js";

function describeBasis({ error_um, error_px, p_poor }) {
  if (error_um != null) return `expected error ${formatNumber(error_um, 1)} µm`;
  if (error_px != null) return `expected error ${formatNumber(error_px, 1)} px`;
  return p_poor != null && `probability of poor ${formatNumber(p_poor, 2)}`;
}

/** A volume's verdict can be worse than its mean error suggests, so the poor parts are named. */
function renderPoorParts({ bscans = [], thickness = [] } = {}) {
  const poorCount = bscans.filter(({ verdict }) => verdict === "poor").length;
  const sectors = thickness
    .filter(
      ({ layer, sector, verdict }) => layer === "retina" && /^[A-Z]\d$/.test(sector) && verdict === "poor",
    )
    .map(({ sector }) => sector);
  const parts = [
    bscans.length > 1 && poorCount > 0 && `${poorCount} of ${bscans.length} B-scans`,
    sectors.length > 0 && `${sectors.length > 1 ? "fields" : "field"} ${sectors.join(" ")}`,
  ].filter(Boolean);
  return parts.length > 0 && h("p", { class: "muted" }, `Poor: ${parts.join("; ")}.`);
}

const renderAutomaticFindings = (scan, data) => [
  h(
    "div",
    { class: "spread baseline" },
    h("span", { class: "lead" }, renderVerdict(scan.verdict)),
    h("span", { class: "muted" }, describeBasis(scan)),
  ),
  renderPoorParts(data),
  scan.verdict === "ungraded" &&
    h("p", null, "The model gives no uncertainty, so only you can judge this scan."),
  // A good scan needs no retake, whatever was noted about it.
  scan.reasons.map((reason) =>
    h(
      "p",
      null,
      h("b", null, `${getReasonLabel(reason)}. `),
      scan.verdict !== "good" && getReasonAdvice(reason),
    ),
  ),
];

export function renderFindings({ current: { scan }, session, selection, workspace, isBlind }) {
  const disputes = selection.criteria.list?.disputes?.[scan.id];
  const blindNote = workspace.canReadBlind(scan.id)
    ? ""
    : " You have seen it before, so a judgement made now is not recorded as blind.";
  return h(
    "div",
    { id: "findings" },
    disputes &&
      h("p", { class: "notice" }, h("b", null, "In dispute: "), disputes.map(getReasonLabel).join(", ")),
    isBlind
      ? h("p", { class: "muted" }, `The automatic verdict is hidden.${blindNote}`)
      : renderAutomaticFindings(scan, session?.data),
    scan.missing?.map((code) => h("p", { class: "notice" }, renderMetadataAdvice(code))),
  );
}
