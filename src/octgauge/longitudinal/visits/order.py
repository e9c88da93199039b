"""The order of an eye's visits, from their dates or their labels."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date
from itertools import pairwise

from octgauge.core.errors import TableError

_DAYS_PER_UNIT = {
    **dict.fromkeys(("d", "day", "days"), 1.0),
    **dict.fromkeys(("w", "wk", "wks", "week", "weeks"), 7.0),
    **dict.fromkeys(("m", "mo", "mos", "mth", "month", "months"), 30.44),
    **dict.fromkeys(("y", "yr", "yrs", "year", "years"), 365.25),
}
_BASELINE = re.compile(
    r"\b(base ?line|bl|bsl|base|enrol+ment|randomi[sz]ation|initial|first|pre( ?op|treatment)?)\b"
)
_SCREENING = re.compile(r"\b(screen(ing)?|scr)\b")
_FINAL = re.compile(r"\b(final|last|exit|end|eos|eot|close ?out)\b")
_FOLLOW_UP = re.compile(r"\b(follow ?up|fu|post( ?op|treatment)?|second)\b")
_VISIT_WORDS = frozenset({"", "v", "visit", "t", "tp", "timepoint"})
_DATE_LIKE = re.compile(
    r"\d{1,4}[./-] ?\d{1,2}[./-] ?\d{1,4}|^(19|20)\d{6}$|[a-z]{3}.*\b(19|20)\d\d\b|\d[ -][a-z]{3}[ -]\d"
)
_SCREENING_STAGE, _BASELINE_STAGE, _NUMBERED_STAGE, _FINAL_STAGE = range(4)


@dataclass(frozen=True)
class Visit:
    """`label` is empty for a visit that is known only by its date."""

    label: str
    sheet_date: date | None = None
    acquisition_date: date | None = None


@dataclass(frozen=True, order=True)
class _LabelKey:
    stage: int
    numbers: tuple[float, ...] = ()
    scale: str = ""  # numbers of different scales, such as V2 and Month 3, cannot be compared


def is_date_label(label: str) -> bool:
    """Return whether a visit label is a date, which natural order would sort wrongly."""
    return bool(_DATE_LIKE.search(label.casefold()))


def is_baseline_label(label: str) -> bool:
    """Return whether a label names the reference visit."""
    key = _parse_label(label)
    return key is not None and key.stage == _BASELINE_STAGE


def sort_visits(visits: Sequence[Visit]) -> list[Visit]:
    """Order visits by the sheet's dates, else by their labels, else by the files' acquisition dates.

    Raises
    ------
    TableError
        If none of these gives every visit a position of its own. The message names the labels.
    """
    label_keys = [_parse_label(visit.label) for visit in visits]
    if len({key.scale for key in label_keys if key and key.stage == _NUMBERED_STAGE}) > 1:
        label_keys = [None] * len(visits)
    sheet_dates = [visit.sheet_date for visit in visits]
    candidates: tuple[list, ...] = (
        sheet_dates,
        [day and key and (day, key) for day, key in zip(sheet_dates, label_keys, strict=True)],
        label_keys,
        [visit.sheet_date or visit.acquisition_date for visit in visits],
    )
    for keys in candidates:
        if len(visits) == 1 or (None not in keys and all(a != b for a, b in pairwise(sorted(keys)))):
            return [visits[index] for index in sorted(range(len(visits)), key=keys.__getitem__)]
    labels = ", ".join(repr(visit.label) if visit.label else "one without a label" for visit in visits)
    raise TableError(
        f"The order of the visits {labels} cannot be told. Add a date column to the metadata sheet, or "
        "number the visits, and run check again."
    )


def count_days(first: Visit, second: Visit) -> int | None:
    """Return the days from `first` to `second`, by the same source of dates where both have it."""
    for start, end in (
        (first.sheet_date, second.sheet_date),
        (first.acquisition_date, second.acquisition_date),
        (first.sheet_date or first.acquisition_date, second.sheet_date or second.acquisition_date),
    ):
        if start and end:
            return (end - start).days
    return None


def _parse_label(label: str) -> _LabelKey | None:
    text = re.sub(r"(?<=\d),(?=\d)", ".", label.casefold())
    numbers = tuple(map(float, re.findall(r"(?:(?<![a-z\d.])-)?\d+(?:\.\d+)?", text)))
    words = " ".join(re.findall(r"[^\W\d_]+", text))
    if _SCREENING.search(words):
        return _LabelKey(_SCREENING_STAGE, numbers)
    if _BASELINE.search(words):
        return _LabelKey(_BASELINE_STAGE, numbers)
    if not numbers:
        if _FINAL.search(words):
            return _LabelKey(_FINAL_STAGE)
        return _LabelKey(_NUMBERED_STAGE, (), "follow-up") if _FOLLOW_UP.search(words) else None
    units = [_DAYS_PER_UNIT[word] for word in words.split() if word in _DAYS_PER_UNIT]
    if len(units) == len(numbers):
        return _LabelKey(_NUMBERED_STAGE, (sum(u * n for u, n in zip(units, numbers, strict=True)),), "days")
    first_word = words.partition(" ")[0]
    return _LabelKey(_NUMBERED_STAGE, numbers, "" if first_word in _VISIT_WORDS else first_word)
