"""The answer of a crash test as text. The terminal and the report's first screen show the same one."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

BLANK = "-"


@dataclass(frozen=True, kw_only=True)
class Overview:
    """One model's `answer`, and a row per family in the order of how soon it breaks.

    `statuses` has a value per row: `failed`, `passed` or `untested`.
    """

    model: str
    answer: str
    context: str
    headings: Sequence[str]
    rows: Sequence[Sequence[str]]
    statuses: Sequence[str]


def format_number(value: float, format_spec: str = "g") -> str:
    return BLANK if math.isnan(value) else format(value, format_spec)


def format_overviews(overviews: Sequence[Overview]) -> str:
    """Return the overviews as plain text with aligned columns."""
    blocks = []
    for overview in overviews:
        rows = [overview.headings, *overview.rows]
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        lines = ["  " + "  ".join(map(str.ljust, row, widths)).rstrip() for row in rows]
        blocks.append("\n".join([overview.answer, overview.context, *lines]))
    return "\n\n".join(blocks)
