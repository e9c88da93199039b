"""Parse a column of numbers, with a decimal point or a decimal comma."""

import math
import re
from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING

import numpy as np

from octgauge.core.errors import TableError
from octgauge.tabular.cells import NUMBER_PATTERN, is_blank

if TYPE_CHECKING:
    import pandas as pd

_FULLWIDTH_TO_ASCII = {code + 0xFEE0: code for code in range(0x21, 0x7F)}  # as East Asian keyboards type
_POSSIBLE_THOUSANDS = re.compile(r"[+-]?[1-9]\d{0,2}[.,]\d{3}")


def parse_number_column(frame: "pd.DataFrame", column: str) -> np.ndarray:
    """Apply `parse_numbers` to one column of a DataFrame from `read_sheet`."""
    cells = dict(zip(frame.index.tolist(), frame[column].tolist(), strict=True))
    context = (cell for _, cells in frame.items() for cell in cells.tolist() if isinstance(cell, str))
    return parse_numbers(cells, column, frame.attrs.get("source", "The sheet"), context)


def parse_numbers(
    cells: Mapping[int, str], column: str, source: str, context: Iterable[str] = ()
) -> np.ndarray:
    """Parse one column as floats. A blank cell is NaN.

    Parameters
    ----------
    cells
        The column's text by line number.
    column, source
        The column's heading and the file's name, for error messages.
    context
        Other cells of the sheet. Their decimal marks show whether 1,200 may mean twelve hundred.

    Raises
    ------
    TableError
        Naming the line of a cell that is no number, or is ambiguous.
    """
    marks = _find_decimal_marks(cells.values())
    if not marks and any(map(_POSSIBLE_THOUSANDS.fullmatch, cells.values())):
        marks = _find_decimal_marks(context) or {"." for text in cells.values() if "." in text}
    values = np.full(len(cells), np.nan)
    for index, (line, text) in enumerate(cells.items()):
        if is_blank(text):
            continue
        number = text.translate(_FULLWIDTH_TO_ASCII).replace("\N{MINUS SIGN}", "-").removeprefix("'")
        prefix = f"{source}, line {line}: {column} is {text[:40]!r}"
        if not NUMBER_PATTERN.fullmatch(number) or not math.isfinite(
            value := float(number.replace(",", "."))
        ):
            raise TableError(f"{prefix}, which is not a number.")
        if marks and _POSSIBLE_THOUSANDS.fullmatch(number) and number[-4] not in marks:
            raise TableError(
                f"{prefix}, but other numbers have another decimal mark. Use one mark, none for thousands."
            )
        values[index] = value
    return values


def _find_decimal_marks(cells: Iterable[str]) -> set[str]:
    """Return the marks that occur where they cannot be thousands separators."""
    marks: set[str] = set()
    for text in cells:
        mark = "." if "." in text else "," if "," in text else ""
        if (
            mark
            and mark not in marks
            and NUMBER_PATTERN.fullmatch(text)
            and not _POSSIBLE_THOUSANDS.fullmatch(text)
        ):
            marks.add(mark)
    return marks
