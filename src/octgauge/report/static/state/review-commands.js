// What a reviewer can do to the open scan.

import { formatCount } from "#lib/format.js";
import { SCHEMA } from "#state/definitions.js";

// A note that is begun this soon after a decision is about the decided scan, not about the next one.
const NOTE_DELAY_MS = 4000;

/** Change the review of the open scan. A scan that is still loading has not been seen, and is left alone. */
export function updateReview(report, changes) {
  const { current, workspace, selection } = report;
  if (!current.isLoaded && !("note" in changes)) return false;
  const { audit } = selection.criteria.list ?? {};
  // The sample may have been drawn before this reviewer typed their name.
  if (audit && JSON.stringify(audit) !== JSON.stringify(workspace.audit)) workspace.setAudit(audit);
  workspace.updateReview(current.scan.id, changes);
  return true;
}

export function decideAndAdvance(report, decision) {
  const { scan } = report.current;
  if (!updateReview(report, { decision })) return;
  if (report.moveInQueue(1)) {
    const { current } = report;
    current.justDecided = scan;
    setTimeout(() => {
      current.justDecided = null;
      report.onChange();
    }, NOTE_DELAY_MS);
    return;
  }
  const undecided = report.selection.queue.filter(({ id }) => !report.workspace.getReview(id).decision);
  const remainder = undecided.length
    ? `; ${formatCount(undecided.length, "scan")} in it still undecided`
    : "";
  report.showToast(`End of the list${remainder}. Press S to save review.csv.`);
}

/** Put the scan that a new note is about on screen. */
export function beginNote(report) {
  const { scan, justDecided } = report.current;
  if (!justDecided) return;
  report.navigateTo(justDecided);
  report.current.scanAfterNote = scan;
}

export function finishNote(report) {
  if (report.current?.scanAfterNote) report.navigateTo(report.current.scanAfterNote);
}

export const clearReview = (report) => updateReview(report, { decision: "", fields: [], grades: {} });

export function toggleSector(report, sector) {
  const { fields } = report.review;
  if (!report.session?.sectors.includes(sector)) report.showToast(`This scan has no field ${sector}.`);
  else
    updateReview(report, {
      fields: SCHEMA.sectors.filter((other) => fields.includes(other) !== (other === sector)),
    });
}

/** An undefined `grade` withdraws the reviewer's. */
export function setGrade(report, artifact, grade) {
  const grades = Object.entries({ ...report.review.grades, [artifact]: grade });
  updateReview(report, { grades: Object.fromEntries(grades.filter(([, value]) => value !== undefined)) });
}

export function stepGrade(report, artifact) {
  const { grades } = report.current.scan;
  if (!grades || !artifact) return;
  const shown = report.review.grades[artifact] ?? (report.isBlind ? null : grades[artifact]) ?? 0;
  setGrade(report, artifact, (shown + 1) % (SCHEMA.maxGrade + 1));
}

/** With the automatic grades hidden, the others are confirmed as 0. What the model did not grade stays open. */
export function confirmGrades(report) {
  const graded = Object.entries(report.current.scan.grades ?? {}).filter(([, grade]) => grade !== null);
  const shown = graded.map(([artifact, grade]) => [artifact, report.isBlind ? 0 : grade]);
  if (shown.length)
    updateReview(report, { grades: { ...Object.fromEntries(shown), ...report.review.grades } });
}

/** Choose a tool of the editor, or put it down if it is the chosen one. */
export function toggleTool(report, tool) {
  const { session } = report;
  if (!session?.tools.includes(tool)) return;
  report.cancelGesture();
  session.tool = session.tool === tool ? null : tool;
}

/** @param {"undo" | "redo"} direction */
export function stepHistory(report, direction) {
  report.cancelGesture();
  const [correction] = report.session?.editor[direction]() ?? [];
  if (correction) report.session.showCorrection(correction);
}

export function interpolateCorrections(report) {
  const { session } = report;
  if (!session?.isEditingBoundary) return;
  if (session.interpolationRange) session.interpolateRange();
  else
    report.showToast("Correct this boundary in two B-scans, then interpolate from either or between them.");
}

export function showNextUncertainStretch(report, direction) {
  if (report.isBlind || report.current.scan.modality !== "oct" || !report.session) return;
  if (!report.session.showNextUncertainStretch(direction)) report.showToast("No uncertain stretch is left.");
}
