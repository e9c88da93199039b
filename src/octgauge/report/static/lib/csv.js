// CSV text, with the protection against formulas that the Python reader and writer use.

const FORMULA = /^'*\s*[=+\-@]/;
const SEPARATORS = [",", ";", "\t", "|"];
const HEADER_SEARCH_LINES = 30;

/** A file that cannot be opened. The message is for the user. */
export class FileFormatError extends Error {}

function formatCell(value) {
  const text = typeof value === "string" && FORMULA.test(value) ? `'${value}` : String(value ?? "");
  return /[",;\t\r\n]/.test(text) ? `"${text.replaceAll('"', '""')}"` : text;
}

/** Return CSV text with the given `columns` of `rows`, which are objects. */
export function formatCsv(columns, rows) {
  const lines = [columns, ...rows.map((row) => columns.map((column) => row[column]))];
  return lines.map((cells) => `${cells.map(formatCell).join(",")}\r\n`).join("");
}

function unescapeCell(text) {
  const cell = text.trim();
  return cell.startsWith("'") && FORMULA.test(cell) ? cell.slice(1).trim() : cell;
}

function* splitRows(text, separator) {
  const cellPattern = new RegExp(
    `(?: *"([^"]*(?:""[^"]*)*)" *|([^${separator}\\r\\n]*))([${separator}]|\\r\\n?|\\n|$)`,
    "gy",
  );
  let [line, row] = [1, { line: 1, cells: [] }];
  for (const [, quoted, plain, end] of text.matchAll(cellPattern)) {
    if (plain?.trimStart().startsWith('"')) throw new FileFormatError(`line ${line}: a quote is not closed.`);
    row.cells.push(unescapeCell(quoted?.replaceAll('""', '"') ?? plain));
    line += quoted?.match(/\n/g)?.length ?? 0;
    if (end === separator) continue;
    if (row.cells.some(Boolean)) yield row;
    row = { line: ++line, cells: [] };
  }
}

/**
 * Parse the table whose header has the column `requiredColumn`, skipping any title above it.
 *
 * @param {(heading: string) => string} getColumn the column name that a heading stands for
 * @returns {{columns: string[], rows: object[]} | null} each row has its `line`; null without such a header
 */
export function parseCsv(text, requiredColumn, getColumn) {
  const lines = text.split(/\r\n?|\n/, HEADER_SEARCH_LINES);
  const isHeader = (cells) => cells.length > 1 && cells.map(getColumn).includes(requiredColumn);
  const separator = SEPARATORS.find((candidate) => lines.some((line) => isHeader(line.split(candidate))));
  if (!separator) return null;
  const rows = [...splitRows(text, separator)];
  const headerIndex = rows.findIndex(({ cells }) => isHeader(cells));
  if (headerIndex < 0) return null;
  const columns = rows[headerIndex].cells.map(getColumn);
  const body = rows.slice(headerIndex + 1).filter(({ cells }) => !isHeader(cells));
  const toObject = ({ line, cells }) => {
    if (cells.slice(columns.length).some(Boolean)) {
      throw new FileFormatError(`line ${line}: more cells than headings.`);
    }
    return { ...Object.fromEntries(columns.map((column, index) => [column, cells[index] ?? ""])), line };
  };
  return { columns, rows: body.map(toObject) };
}
