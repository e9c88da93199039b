"""Merge incoming entries into the stored ones, and record each entry that is superseded."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from enum import StrEnum

from octgauge.adjudication.entries.entry import Entry, EntryKey, ReviewEntry
from octgauge.core.errors import SettingsError, TableError
from octgauge.results.review_schema import normalize_reviewer_name


class Change(StrEnum):
    """What a merge did to a stored entry."""

    REPLACED = "replaced"
    WITHDRAWN = "withdrawn"
    RENAMED = "renamed"


@dataclass(frozen=True)
class MergeCounts:
    """How many entries a merge added or superseded, and how many incoming ones were older than the stored."""

    added: int = 0
    replaced: int = 0
    withdrawn: int = 0
    renamed: int = 0
    outdated: int = 0


@dataclass(frozen=True)
class MergeResult:
    """One entry for each subject and reviewer, in a fixed order, with one spelling of each name."""

    entries: Sequence[Entry]
    superseded: Sequence[tuple[Entry, Change]]
    events: Counter[tuple[type[Entry], str]]
    adjudicator: str | None

    def count_changes(self, entry_type: type[Entry]) -> MergeCounts:
        """Return the counts for `ReviewEntry` or `CorrectionEntry`."""
        return MergeCounts(**{event: n for (kind, event), n in self.events.items() if kind is entry_type})


def merge_entries(
    stored: Sequence[Entry],
    incoming: Sequence[Entry] = (),
    *,
    adjudicator: str | None = None,
    renames: Mapping[str, str] | None = None,
) -> MergeResult:
    """Replace each stored entry by its reviewer's incoming one, unless the stored one is later.

    Parameters
    ----------
    stored, incoming
        The entries of earlier merges, and those of this merge's files.
    adjudicator
        A reviewer's name. By default, that of earlier merges.
    renames
        New names by old name, applied after `incoming`.

    Raises
    ------
    TableError
        If two incoming entries of one reviewer contradict each other, and neither is later.
    SettingsError
        If `adjudicator` or an old name is not that of a reviewer.
    """
    state = _MergeState({entry.key: entry for entry in stored})
    state.add_entries(_select_latest(incoming))
    # The first spelling of a name is kept.
    spellings = {entry.reviewer_key: entry.reviewer for entry in reversed((*stored, *incoming))}
    for old_name, new_name in (renames or {}).items():
        state.rename_reviewer(old_name, new_name)
        spellings[normalize_reviewer_name(new_name)] = new_name

    if adjudicator is not None:
        adjudicator_key = state.require_reviewer(adjudicator, "adjudicator")
    else:
        former = next((entry.reviewer_key for entry in (*stored, *incoming) if entry.adjudicates), None)
        adjudicator_key = state.find_current_name(former) if former else ""
    entries = [
        replace(entry, reviewer=spellings[reviewer_key], adjudicates=reviewer_key == adjudicator_key)
        for (_, reviewer_key), entry in sorted(state.entries.items(), key=lambda item: item[0])
    ]
    return MergeResult(entries, state.superseded, state.events, spellings.get(adjudicator_key))


def _select_latest(entries: Iterable[Entry]) -> list[Entry]:
    """Return each reviewer's latest entry on each subject."""
    latest: dict[EntryKey, Entry] = {}
    for entry in entries:
        earlier = latest.setdefault(entry.key, entry)
        if entry is earlier or earlier.is_later_than(entry):
            continue
        if not entry.is_later_than(earlier):
            if _get_judgement(entry) != _get_judgement(earlier):
                raise TableError(
                    f"{entry.reviewer} has two different entries for {entry.scan_id}, and reviewed_at does "
                    f"not say which is later ({earlier.location}; {entry.location}). Remove one, or give "
                    "each reviewer a name of their own."
                )
            if isinstance(entry, ReviewEntry) and not entry.note:
                continue
        latest[entry.key] = entry
    return list(latest.values())


def _get_judgement(entry: Entry) -> object:
    return entry.judgement if isinstance(entry, ReviewEntry) else entry.content


def _list_former_keys(entry: Entry) -> list[EntryKey]:
    names = dict.fromkeys(map(normalize_reviewer_name, entry.renamed_from))
    return [(entry.subject, name) for name in names if name != entry.reviewer_key]


@dataclass
class _MergeState:
    entries: dict[EntryKey, Entry]
    superseded: list[tuple[Entry, Change]] = field(default_factory=list)
    events: Counter[tuple[type[Entry], str]] = field(default_factory=Counter)

    def add_entries(self, incoming: Sequence[Entry]) -> None:
        successors = {key: entry for entry in self.entries.values() for key in _list_former_keys(entry)}
        # Renamed entries go last, so that they find their predecessors in whatever order the files came.
        for entry in sorted(incoming, key=lambda entry: len(entry.renamed_from)):
            successor = successors.get(entry.key)
            if (
                successor is not None
                and successor.key not in _list_former_keys(entry)
                and (successor.content == entry.content or successor.is_later_than(entry))
            ):
                # A file from before the rename must not bring the old name back as a second reviewer.
                self.events[type(entry), "outdated"] += successor.content != entry.content
            else:
                self._add_entry(entry)

    def rename_reviewer(self, old_name: str, new_name: str) -> None:
        old_key = self.require_reviewer(old_name, "rename")
        if not new_name.strip():
            raise SettingsError(f"rename has no new name for {old_name}. Write OLD=NEW.")
        if old_key != normalize_reviewer_name(new_name):
            for entry in [entry for entry in self.entries.values() if entry.reviewer_key == old_key]:
                former_names = (*entry.renamed_from, entry.reviewer)
                self._add_entry(replace(entry, reviewer=new_name, renamed_from=former_names))

    def require_reviewer(self, name: str, parameter: str) -> str:
        """Return the normalized `name`, which must be that of a reviewer."""
        names = {entry.reviewer_key: entry.reviewer for entry in self.entries.values()}
        if (key := normalize_reviewer_name(name)) not in names:
            listed = ", ".join(sorted(names.values())) or "none"
            raise SettingsError(f"{parameter} is {name}, who has no review. The reviewers are: {listed}.")
        return key

    def find_current_name(self, reviewer_key: str) -> str:
        """Return the normalized name that a reviewer has after any rename of all their entries."""
        if any(name == reviewer_key for _, name in self.entries):
            return reviewer_key
        successors = (
            entry.reviewer_key
            for entry in self.entries.values()
            if (entry.subject, reviewer_key) in _list_former_keys(entry)
        )
        return next(successors, "")

    def _add_entry(self, entry: Entry) -> None:
        stored = self.entries.get(entry.key)
        # An entry made under a former name after this one is somebody's further work, and stays.
        predecessors = [
            self.entries.pop(key)
            for key in _list_former_keys(entry)
            if key in self.entries and not self.entries[key].is_later_than(entry)
        ]
        for predecessor in predecessors:
            self._record_superseded(predecessor, entry)
        if stored is None:
            self.entries[entry.key] = entry
            self.events[type(entry), "added"] += not (predecessors or entry.is_withdrawal)
            return

        former_names = tuple(dict.fromkeys((*stored.renamed_from, *entry.renamed_from)))
        if stored.content == entry.content:
            keeps_stored = entry.reviewed_at is None or stored.is_later_than(entry)
        elif keeps_stored := stored.is_later_than(entry):
            self.events[type(entry), "outdated"] += 1
        elif stored.is_withdrawal:
            self.events[type(entry), "added"] += not entry.is_withdrawal
        else:
            self._record_superseded(stored, entry)
        self.entries[entry.key] = replace(stored if keeps_stored else entry, renamed_from=former_names)

    def _record_superseded(self, entry: Entry, successor: Entry) -> None:
        if entry.is_withdrawal:
            return
        if entry.content == successor.content:
            change = Change.RENAMED
        else:
            change = Change.WITHDRAWN if _is_withdrawn_by(entry, successor) else Change.REPLACED
        self.superseded.append((entry, change))
        self.events[type(entry), change.value] += 1


def _is_withdrawn_by(entry: Entry, successor: Entry) -> bool:
    """A review whose judgement is cleared counts as withdrawn even if its note stays."""
    if isinstance(entry, ReviewEntry) and isinstance(successor, ReviewEntry) and any(entry.judgement):
        return not any(successor.judgement)
    return successor.is_withdrawal
