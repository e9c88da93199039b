"""A row of a file, before its header is known."""

from typing import NamedTuple


class Row(NamedTuple):
    """`line` is the row's first line number. `problem` says why `cells` cannot be trusted, if they cannot."""

    line: int
    cells: list[str]
    problem: str = ""
