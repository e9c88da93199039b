"""Name the reviewer of a file that names nobody, so that two such files never replace each other."""

import hashlib
import os
import re
from collections import defaultdict
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import replace
from itertools import chain, count
from pathlib import Path

from octgauge.adjudication.entries.entry import Entry
from octgauge.core.errors import TableError
from octgauge.results.review_schema import normalize_reviewer_name

# File names that everybody's file may have, with the suffixes that browsers add to a repeated download.
_GENERIC_STEM = re.compile(r"(reviews?|decisions|corrections)[\W\d_]*", re.IGNORECASE)


def assign_reviewer(
    entries: Sequence[Entry], file: Path | None, known_entries: Iterable[Entry], reviewer: str | None = None
) -> list[Entry]:
    """Attribute the entries of a file without names to `reviewer`, or else to a name taken from the file.

    A file that was merged before keeps its reviewer. Any other file gets its stem as a name, with a number if
    that name belongs to another file.

    Parameters
    ----------
    entries
        The entries of `file`.
    file
        None for a DataFrame, which needs `reviewer`.
    known_entries
        The stored entries, and those of the files that precede this one.
    """
    if file is None:
        if not reviewer:
            raise TableError("The DataFrame names no reviewer. Add a column reviewer, or pass reviewer=NAME.")
        return [replace(entry, reviewer=reviewer) for entry in entries]
    # A digest, because the path may name a participant.
    file_id = "f" + hashlib.sha256(os.fsencode(file.resolve())).hexdigest()[:16]
    name = reviewer or _choose_name(entries, file.stem.strip(), file_id, known_entries)
    return [replace(entry, reviewer=name, file_id=file_id) for entry in entries]


def _choose_name(entries: Sequence[Entry], stem: str, file_id: str, known_entries: Iterable[Entry]) -> str:
    entries_by_reviewer: dict[str, list[Entry]] = defaultdict(list)
    for entry in known_entries:
        entries_by_reviewer[entry.reviewer_key].append(entry)
    contents = _index_contents(entries)

    def is_revision_of(earlier: Sequence[Entry]) -> bool:
        # Under a generic name, a changed entry may come from another person's file at the same path.
        return not _GENERIC_STEM.fullmatch(stem) or all(
            contents.get(entry.subject) == entry.content for entry in earlier
        )

    for known in entries_by_reviewer.values():
        if (earlier := [entry for entry in known if entry.file_id == file_id]) and is_revision_of(earlier):
            return earlier[0].reviewer

    def is_available(name: str) -> bool:
        known = entries_by_reviewer.get(normalize_reviewer_name(name), [])
        if any(entry.file_id for entry in known):
            return _index_contents(known) == contents  # a copy of that file is no second opinion
        return not known or (name == stem and is_revision_of(known))

    return next(filter(is_available, chain([stem], (f"{stem} {number}" for number in count(2)))))


def _index_contents(entries: Iterable[Entry]) -> dict[Hashable, object]:
    return {entry.subject: entry.content for entry in entries}
