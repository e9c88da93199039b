"""Parse an Excel workbook into rows, with the values that Excel displays."""

import io
import re
import warnings
import zipfile
from functools import cache
from typing import Any

import openpyxl
from openpyxl.utils.cell import range_boundaries

from octgauge.core.errors import TableError
from octgauge.tabular.cells import format_typed_cell
from octgauge.tabular.row import Row

# openpyxl's streaming reader exposes neither of these.
_MERGED_RANGE = re.compile(rb'<(?:\w+:)?mergeCell ref="([A-Z]+\d+:[A-Z]+\d+)"')
_UNCALCULATED_FORMULA = re.compile(
    rb'<c r="[A-Z]+(\d+)"(?![^>]*t="str")[^>]*><f>[^<]*</f>(?:<v ?/>|<v></v>)?</c>'
)
_NO_VALUE = "a formula has no saved result. Open the workbook in a spreadsheet program and save it again"
_FORMAT_TOKEN = re.compile(r'"([^"]*)"|\\(.)|(.)')
_MAX_ROW_COUNT = 2**20  # Excel's own limit


class WorksheetLine(int):
    """A row number that is unique within a workbook, and prints with its worksheet."""

    def __str__(self) -> str:
        worksheet_index, row_index = divmod(self - 1, _MAX_ROW_COUNT)
        return f"{row_index + 1} of worksheet {worksheet_index + 1}"

    __repr__ = __str__


def parse_workbook(data: bytes, source: str, max_bytes: int) -> list[list[Row]]:
    """Return the rows of each visible worksheet.

    Parameters
    ----------
    data
        The content of an .xlsx file.
    source
        The file's name, for error messages.
    max_bytes
        The limit on the unpacked size.
    """
    try:
        archive = zipfile.ZipFile(io.BytesIO(data))
        if sum(member.file_size for member in archive.infolist()) > max_bytes:
            raise TableError(f"{source} unpacks to over {max_bytes >> 20} MB, too large for a sheet.")
        with warnings.catch_warnings(action="ignore"):  # about unsupported styles and extensions
            workbook = openpyxl.load_workbook(io.BytesIO(data), read_only=True, data_only=True)
            return [
                _parse_worksheet(worksheet, archive.read(worksheet._worksheet_path), index)
                for index, worksheet in enumerate(workbook.worksheets)
                if worksheet.sheet_state == "visible"
            ]
    except TableError:
        raise
    except Exception as error:  # openpyxl has no exception type for a damaged workbook
        raise TableError(f"{source} is not a readable workbook. Save it again as .xlsx or CSV.") from error


def _parse_worksheet(worksheet: Any, xml: bytes, index: int) -> list[Row]:
    worksheet.reset_dimensions()  # some programs record a wrong extent
    grid = [[_format_cell(cell) for cell in cells] for cells in worksheet.iter_rows()]
    for reference in _MERGED_RANGE.findall(xml):
        _fill_merged_range(grid, reference.decode())
    uncalculated = set(map(int, _UNCALCULATED_FORMULA.findall(xml)))
    return [
        Row(
            WorksheetLine(index * _MAX_ROW_COUNT + line) if index else line,
            cells,
            _NO_VALUE if line in uncalculated else "",
        )
        for line, cells in enumerate(grid, 1)
    ]


def _fill_merged_range(grid: list[list[str]], reference: str) -> None:
    """Copy a merged cell's value down its first column. It belongs to no other heading."""
    column, first_row, _, last_row = range_boundaries(reference)
    if first_row > len(grid) or column > len(grid[first_row - 1]):
        return
    for cells in grid[first_row:last_row]:
        if any(cells):
            cells += [""] * (column - len(cells))
            cells[column - 1] = grid[first_row - 1][column - 1]


def _format_cell(cell: Any) -> str:
    value = cell.value
    is_whole = type(value) in (int, float) and 0 <= value < 1e15 and value == int(value)
    if not is_whole or (parts := _parse_id_format(cell.number_format)) is None:
        return format_typed_cell(value)
    digits = f"{int(value):0{len(parts) - 1}d}"
    surplus = len(digits) - (len(parts) - 1)  # the first placeholder takes any further digits
    groups = [digits[: surplus + 1], *digits[surplus + 1 :], ""]
    return "".join(literal + group for literal, group in zip(parts, groups, strict=True))


@cache
def _parse_id_format(number_format: str) -> tuple[str, ...] | None:
    """Split a format for identifiers, such as 000 or "P"00-00, at its digit placeholders; else None."""
    parts = [""]
    for quoted, escaped, plain in _FORMAT_TOKEN.findall(number_format.partition(";")[0]):
        if plain == "0":
            parts.append("")
        elif plain and plain in ".,%#?@E[*_":
            return None
        else:
            parts[-1] += quoted + escaped + plain
    # A suffix without a prefix is a unit, as in 00" mm".
    return tuple(parts) if len(parts) > 1 and (parts[0] or not parts[-1]) else None
