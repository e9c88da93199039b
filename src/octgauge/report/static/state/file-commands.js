// Saving and opening files, and changing who is reviewing. Opening a file never changes that by itself.

import { FileFormatError } from "#lib/csv.js";
import { downloadCsv, readText } from "#lib/files.js";
import { formatCount } from "#lib/format.js";
import { isBlank } from "#state/definitions.js";
import { formatReviewFile, parseOpenedFile } from "#state/review-file.js";

export function saveReviewFile(report) {
  const { workspace } = report;
  if (!workspace.reviews.size && !workspace.corrections.size) {
    report.showToast("There is nothing to save yet: accept, reject or correct a scan first.");
    return;
  }
  downloadCsv("review.csv", formatReviewFile(workspace));
  workspace.markSaved();
}

/** Continue as the person with this name, and offer to treat the change as a renaming. */
export function changeReviewer(report, name) {
  const { workspace } = report;
  const formerName = workspace.reviewer;
  if (!name || name === formerName) return;
  if (isBlank(name)) {
    report.showToast(`Tables read "${name}" as a missing value. Type a longer form of your name.`);
    return;
  }
  report.switchReviewer(name);
  const former = workspace.listOtherReviewers().find((other) => other.name === formerName);
  if (!former) return;
  const message = `You are ${name}. The work on ${formatCount(former.scanCount, "scan")} stays with ${formerName}.`;
  report.showToast(message, { label: "It is mine: rename it", run: () => adoptWork(report, formerName) });
}

export function adoptWork(report, formerName) {
  report.workspace.adoptWork(formerName);
  report.selection.refreshQueue(report.current?.scan);
  report.showToast(
    `The work of ${formerName} is now ${report.workspace.reviewer}'s. Save review.csv to record that.`,
  );
}

/** Take a file's work into the current reviewer's. */
export function resumeWork(report, { reviews, corrections, scanIds }) {
  const { workspace } = report;
  const outdated = reviews.filter(([scanId, review]) => !workspace.importReview(scanId, review));
  for (const [scanId, units] of corrections) workspace.importCorrections(scanId, units);
  report.selection.refreshQueue(report.current?.scan);
  const kept = outdated.length
    ? ` For ${outdated.length} of them, this browser has later work, which is kept.`
    : "";
  report.showToast(
    `Resumed the work of ${workspace.reviewer} on ${formatCount(scanIds.length, "scan")}.${kept}`,
  );
}

/** Make the scans of a list the queue. The open scan is left, since it may not be among them. */
export function showList(report, list) {
  report.navigateTo(null);
  report.selection.showList(list);
}

/** Start reading a colleague's scans under `name`, without their answers or the automatic verdicts. */
export function readBlind(report, name, list) {
  showList(report, list);
  report.switchReviewer(name);
  report.setBlind(true);
  report.startReviewing();
}

export async function openFile(report, file) {
  let content;
  try {
    content = parseOpenedFile(await readText(file));
  } catch (error) {
    if (!(error instanceof FileFormatError)) throw error;
    report.dialog = { type: "error", message: `Nothing was opened. ${file.name}: ${error.message}` };
    return;
  }
  const { works, disputes } = content;
  const scanIds = content.scanIds.filter((scanId) => report.cohort.getScan(scanId));
  const list = { label: `Listed in ${file.name}`, scanIds, disputes };
  const ownWork = works.find(({ name }) => report.workspace.isCurrentReviewer(name));
  if (!scanIds.length) report.showToast("This file names no scan of this report.");
  else if (ownWork && works.length === 1) resumeWork(report, ownWork);
  else if (works.length) report.dialog = { type: "reviewFile", fileName: file.name, works, list };
  else {
    showList(report, list);
    report.showToast(`Showing the ${formatCount(scanIds.length, "scan")} that this file lists.`);
  }
}
