"""Markdown tables for the manual."""

from collections.abc import Iterable, Sequence
from itertools import chain


def print_table(headings: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Print a Markdown table, each row as soon as it is computed."""
    for row in chain([headings, ["---", *["--:"] * (len(headings) - 1)]], rows):
        cells = (
            f"{cell:,.{2 if cell < 100 else 0}f}" if isinstance(cell, float) else str(cell) for cell in row
        )
        print("| " + " | ".join(cells) + " |", flush=True)
    print(flush=True)
