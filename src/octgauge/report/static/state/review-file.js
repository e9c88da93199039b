// review.csv, which holds a reviewer's reviews and corrections, and the other files that list scans.

import { groupBy } from "#lib/arrays.js";
import { FileFormatError, formatCsv, parseCsv } from "#lib/csv.js";
import { DEFINITIONS, isBlank, normalizeReviewerName, SCHEMA } from "#state/definitions.js";
import { getCorrectionKey, hasJudgement } from "#state/workspace.js";

const ALL_COLUMNS = [...new Set([...SCHEMA.reviewColumns, ...SCHEMA.correctionColumns])];
// R writes NA into their empty cells. In a note, that is text.
const TEXT_COLUMNS = ["reviewer", "boundary", "slab", "segment", "reviewed_at", "renamed_from"];
const ISO_TIME = /^\d{4}-\d\d-\d\d(?:[T ]\d\d:\d\d(?::\d\d(?:\.\d+)?)?(Z|[+-]\d\d:\d\d)?)?$/;

const sortByScanId = (entries) => [...entries].sort(([first], [second]) => (first < second ? -1 : 1));

/** Return the reviewer's work as one table. It has the correction columns only if there are corrections. */
export function formatReviewFile({ reviewer, reviews, corrections }) {
  const buildCommonCells = (scanId, { time, timeText, renamedFrom }) => ({
    scan_id: scanId,
    reviewer,
    reviewed_at: time || timeText,
    renamed_from: renamedFrom?.join("\n"),
  });
  const reviewRows = sortByScanId(reviews).map(([scanId, review]) => ({
    ...buildCommonCells(scanId, review),
    ...review.grades,
    decision: review.decision,
    note: review.note,
    rejected_fields: review.fields.join(" "),
    blind: Number(review.blind),
    audit: Number(review.audit),
  }));
  const correctionRows = sortByScanId(corrections).flatMap(([scanId, units]) =>
    units.flatMap((unit) => {
      const row = {
        ...buildCommonCells(scanId, unit),
        boundary: unit.boundary,
        bscan: unit.bscan,
        slab: unit.slab,
      };
      // A row without a point withdraws the unit.
      if (!unit.segments.length) return [row];
      return unit.segments.flatMap((points, segment) => points.map(([x, y]) => ({ ...row, segment, x, y })));
    }),
  );
  return formatCsv(correctionRows.length ? ALL_COLUMNS : SCHEMA.reviewColumns, [
    ...reviewRows,
    ...correctionRows,
  ]);
}

const normalizeHeading = (text) =>
  text
    .normalize("NFKC")
    .toLowerCase()
    .replace(/[^\p{L}\p{N}]/gu, "");
const normalizeKeyword = (text) => text.normalize("NFKC").trim().toLowerCase().replace(/\.+$/, "");
const COLUMN_BY_HEADING = new Map(
  [...Object.entries(SCHEMA.headingAliases), ...ALL_COLUMNS.map((column) => [column, column])].map(
    ([heading, column]) => [normalizeHeading(heading), column],
  ),
);

function refuseCell(row, column, expected) {
  throw new FileFormatError(
    `line ${row.line}: ${column} is "${row[column]?.slice(0, 40) ?? ""}", not ${expected}.`,
  );
}

const toNumber = (text) => Number(text.replace(/^'/, "").replace("\u2212", "-").replace(",", "."));

function parseNumber(row, column) {
  if (isBlank(row[column])) return undefined;
  const value = toNumber(row[column]);
  return Number.isFinite(value) ? value : refuseCell(row, column, "a number");
}

function lookUpKeyword(spellings, text) {
  const keyword = normalizeKeyword(text);
  return Object.hasOwn(spellings, keyword) ? spellings[keyword] : undefined;
}

function parseFlag(row, column) {
  if (isBlank(row[column])) return false;
  const flag = lookUpKeyword(SCHEMA.flagSpellings, row[column]) ?? [false, true][toNumber(row[column])];
  return flag ?? refuseCell(row, column, "1 or 0");
}

/** A time that is not ISO 8601 is kept as text for `octgauge review` to read, and counts as earliest here. */
function parseProvenance(row) {
  const text = row.reviewed_at;
  const match = ISO_TIME.exec(text);
  const date = match && new Date(text.replace(" ", "T") + (match[1] || text.length === 10 ? "" : "Z"));
  const renamedFrom = row.renamed_from ? row.renamed_from.split(/\r?\n/) : undefined;
  return date?.getTime()
    ? { time: date.toISOString(), renamedFrom }
    : { time: "", timeText: text, renamedFrom };
}

function parseReview(row) {
  const decision = isBlank(row.decision) ? "" : lookUpKeyword(SCHEMA.decisionSpellings, row.decision);
  const fields = isBlank(row.rejected_fields) ? [] : (row.rejected_fields.toUpperCase().match(/\w+/g) ?? []);
  if (fields.some((field) => !SCHEMA.sectors.includes(field)))
    refuseCell(row, "rejected_fields", "ETDRS fields");
  const grades = {};
  for (const artifact of SCHEMA.artifacts) {
    const grade = parseNumber(row, artifact);
    if (grade === undefined) continue;
    if (!Number.isInteger(grade) || grade < 0 || grade > SCHEMA.maxGrade)
      refuseCell(row, artifact, "a grade");
    grades[artifact] = grade;
  }
  return {
    decision: decision ?? refuseCell(row, "decision", "accept or reject"),
    note: row.note ?? "",
    fields: SCHEMA.sectors.filter((sector) => fields.includes(sector)),
    grades,
    blind: parseFlag(row, "blind"),
    audit: parseFlag(row, "audit"),
    ...parseProvenance(row),
  };
}

function parseCorrections(rows) {
  const parseTarget = (row) => ({
    boundary: lookUpTarget(row.boundary),
    bscan: parseNumber(row, "bscan"),
    slab: row.slab || undefined,
  });
  return [...groupBy(rows, (row) => [getCorrectionKey(parseTarget(row))]).values()].map((unitRows) => {
    const pointRows = unitRows.filter((row) => !isBlank(row.x));
    const segments = [...groupBy(pointRows, (row) => [row.segment]).values()].map((segmentRows) =>
      segmentRows.map((row) => [parseNumber(row, "x"), parseNumber(row, "y")]),
    );
    return { ...parseTarget(unitRows[0]), segments, ...parseProvenance(unitRows.at(-1)) };
  });
}

function lookUpTarget(text) {
  const names = [...Object.values(SCHEMA.correctionTargets), ...DEFINITIONS.boundaryNames];
  return names.find((name) => normalizeHeading(name) === normalizeHeading(text)) ?? text;
}

const hasReview = (row) => !isBlank(row.note) || hasJudgement(parseReview(row));

function parseWork(name, rows) {
  const correctionRows = rows.filter((row) => row.boundary);
  const reviews = rows
    .filter((row) => !row.boundary || hasReview(row))
    .map((row) => [row.scan_id, parseReview(row)]);
  const corrections = [...groupBy(correctionRows, (row) => [row.scan_id])].map(([scanId, scanRows]) => [
    scanId,
    parseCorrections(scanRows),
  ]);
  return { name, reviews, corrections, scanIds: [...new Set(rows.map((row) => row.scan_id))] };
}

function groupWorkByReviewer(rows) {
  for (const row of rows) {
    for (const column of TEXT_COLUMNS) if (isBlank(row[column])) row[column] = "";
    if (!new RegExp(`^${SCHEMA.scanIdPattern}$`).test(row.scan_id)) refuseCell(row, "scan_id", "a scan ID");
  }
  const hasContent = (row) => row.reviewer || row.boundary || hasReview(row);
  const groups = groupBy(rows.filter(hasContent), (row) => [normalizeReviewerName(row.reviewer)]);
  const unnamedRows = groups.get("");
  if (unnamedRows && groups.size > 2)
    refuseCell(unnamedRows[0], "reviewer", "one of the file's several names");
  // Rows without a reviewer belong to the only one that the file names.
  const rowGroups = unnamedRows ? [[...groups.values()].flat()] : [...groups.values()];
  return rowGroups.map((group) => parseWork(group.find((row) => row.reviewer)?.reviewer ?? "", group));
}

/**
 * Read a file that the user opened.
 *
 * @returns {{scanIds: string[], works: object[], disputes: object}} every scan ID in the text; for a review
 *   file each reviewer's {name, scanIds, reviews, corrections}; for disagreements.csv each scan's items
 * @throws {FileFormatError} if a value cannot be read, so that no row is dropped silently
 */
export function parseOpenedFile(text) {
  if (text.startsWith("PK"))
    throw new FileFormatError("the report opens CSV files. Save the workbook as CSV.");
  const scanIds = [...new Set(text.toLowerCase().match(new RegExp(SCHEMA.scanIdPattern, "g")))];
  const getColumn = (heading) => COLUMN_BY_HEADING.get(normalizeHeading(heading)) ?? heading;
  const { columns = [], rows = [] } = parseCsv(text, "scan_id", getColumn) ?? {};
  for (const row of rows) row.scan_id = row.scan_id.toLowerCase();
  const disputes = {};
  if (columns.includes("item")) {
    for (const row of rows) disputes[row.scan_id] = [...(disputes[row.scan_id] ?? []), row.item];
  }
  // measurements.csv has a decision column too, but holds nobody's reviews.
  const isReviewFile =
    ["decision", "boundary"].some((column) => columns.includes(column)) && !columns.includes("included");
  if (isReviewFile && text.includes("\ufffd")) {
    throw new FileFormatError("its accents would be lost. Save it as CSV UTF-8, and open it again.");
  }
  return { scanIds, disputes, works: isReviewFile ? groupWorkByReviewer(rows) : [] };
}
