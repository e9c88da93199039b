// Auditing a random sample of the scans that were called good.

import { computeProportionInterval, hashText } from "#lib/math.js";

/** Return {scanIds, seed}. The same size and seed give every reviewer the same scans. */
export function drawAuditSample(cohort, size, seed) {
  const keyed = (cohort.byVerdict.get("good") ?? []).map(({ id }) => [hashText(`${seed} ${id}`), id]);
  keyed.sort(([first], [second]) => first - second);
  return { scanIds: keyed.slice(0, size).map(([, id]) => id), seed };
}

/** Return the counts of the reviewer's audit with the 95% interval of its failure rate; null without one. */
export function summarizeAudit(cohort, workspace) {
  const audited = [...workspace.reviews].filter(
    ([scanId, { audit, decision }]) => audit && decision && cohort.getScan(scanId)?.verdict === "good",
  );
  if (!audited.length && !workspace.audit) return null;
  const rejectedCount = audited.filter(([, { decision }]) => decision === "reject").length;
  return {
    sampleSize: workspace.audit?.scanIds.length ?? audited.length,
    decidedCount: audited.length,
    rejectedCount,
    interval: computeProportionInterval(rejectedCount, audited.length),
  };
}
