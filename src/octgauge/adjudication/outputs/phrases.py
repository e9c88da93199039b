"""English phrases for counts, lists and ranges."""

from collections.abc import Iterable
from typing import TYPE_CHECKING

if TYPE_CHECKING:  # the summary of `check` uses this module, and must not import pandas
    import pandas as pd


def format_count(count: int, noun: str) -> str:
    """Return a count with its noun, such as `1,200 scans`."""
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def format_subject(count: int, noun: str) -> str:
    """Return a count with its noun and the past tense of `be`, such as `1 scan was`."""
    return f"{format_count(count, noun)} {'was' if count == 1 else 'were'}"


def format_list(items: Iterable[str]) -> str:
    """Return `a, b and c`."""
    *leading, last = items
    return f"{', '.join(leading)} and {last}" if leading else last


def format_frequencies(counts: Iterable[tuple[str, int]]) -> str:
    """Return `a (n = 2) and b (n = 1)`."""
    return format_list(f"{label} (n = {count:,})" for label, count in counts)


def format_range(values: "pd.Series", decimals: int = 0) -> str:
    """Return `1.5 to 2.0`, or one number if the ends round to the same. NaN is ignored."""
    return " to ".join(dict.fromkeys(f"{value:.{decimals}f}" for value in (values.min(), values.max())))
