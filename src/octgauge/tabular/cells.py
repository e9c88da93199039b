"""The text of a single cell: headings, missing values and formula escaping."""

import re
import unicodedata
from datetime import datetime, time

# How R, pandas, Stata, SPSS, SQL, spreadsheets and people write a missing value, in lower case.
MISSING_VALUES = frozenset(
    {
        "",
        "na",
        "n/a",
        "n.a.",
        "n.a",
        "#n/a",
        "#n/v",
        "#nv",
        "<na>",
        "nan",
        "nat",
        "null",
        "#null!",
        "\\n",
        "none",
    }
    | {"missing", "unknown", ".", "?", "-", "--", "\N{EN DASH}", "\N{EM DASH}"}
)
NUMBER_PATTERN = re.compile(r"[+-]?(\d+[.,]?\d*|[.,]\d+)([eE][+-]?\d+)?")
# What a spreadsheet evaluates as a formula. Leading apostrophes match too, so that escaping is reversible.
FORMULA_PATTERN = re.compile(r"'*\s*[=+\-@]")


def is_blank(text: str) -> bool:
    """Whether a stripped cell is empty or spells a missing value."""
    return text.casefold() in MISSING_VALUES


def normalize_heading(heading: str) -> str:
    """Remove a heading's case, spacing and punctuation."""
    return re.sub(r"[\W_]", "", unicodedata.normalize("NFKC", heading).casefold().replace("μ", "u"))


def unescape_cell(cell: str) -> str:
    """Remove a cell's padding, and the apostrophe that escapes a formula."""
    cell = cell.strip()
    return cell[1:].strip() if cell.startswith("'") and FORMULA_PATTERN.match(cell) else cell


def format_typed_cell(value: object) -> str:
    """Format a value of a workbook or DataFrame as a user would type it."""
    if isinstance(value, datetime) and value.time() == time():
        return value.date().isoformat()
    if isinstance(value, float):
        return f"{value:.15g}"
    return "" if value is None else str(value)
