"""The counts of a run, and the closing notes that tell the user what is missing and how to supply it."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field

from octgauge.core.modality import Modality
from octgauge.metadata.missing import MissingMetadata
from octgauge.metadata.sheet import CohortMetadata
from octgauge.pipeline.scan_access import ScanOrigin
from octgauge.readers.discovery import find_stack_candidates
from octgauge.readers.source import ScanSource

_MAX_LISTED_LINES = 10


@dataclass
class CohortCounts:
    """Counts of scans, each once however many copies it has. `first_errors` holds paths and messages."""

    verdicts: Counter[str] = field(default_factory=Counter)
    modalities: Counter[str] = field(default_factory=Counter)
    missing_metadata: Counter[str] = field(default_factory=Counter)
    ignored_flags: Counter[str] = field(default_factory=Counter)
    duplicates: int = 0
    conflicting_duplicates: int = 0
    without_sheet_row: int = 0
    first_errors: list[tuple[str, str]] = field(default_factory=list)


def generate_notes(counts: CohortCounts, metadata: CohortMetadata) -> Iterator[str]:
    """Yield the notes on a cohort's metadata."""
    for missing in MissingMetadata:
        if count := counts.missing_metadata[missing]:
            yield (
                f"{missing.consequence} This applies to {count:,} of the scans. "
                f"Add {missing.flag}, or {missing.column} in the --metadata sheet."
            )
    for flag, count in sorted(counts.ignored_flags.items()):
        yield f"{flag} did not apply to {count:,} of the scans, whose files state another value."
    if count := counts.conflicting_duplicates:
        yield f"{count:,} of the duplicates are described differently from their original: see scans.csv."
    if metadata.has_sheet and (count := counts.without_sheet_row):
        yield f"The metadata sheet has no row for {count:,} of the scans. Their study columns are blank."
    if lines := metadata.unmatched_lines:
        listed = ", ".join(map(str, lines[:_MAX_LISTED_LINES]))
        ending = " and more" if len(lines) > _MAX_LISTED_LINES else ""
        yield f"These lines of the metadata sheet name none of the scans: {listed}{ending}."


def generate_stack_hint(sources: Sequence[ScanSource], origins: Iterable[ScanOrigin]) -> Iterator[str]:
    """Yield a note if B-scans that were measured one by one look like the frames of volumes."""
    directories = {origin.source.path.parent for origin in origins if origin.modality is Modality.OCT}
    if candidates := [path for path in find_stack_candidates(sources) if path.absolute() in directories]:
        yield (
            f"Numbered B-scans of one size were measured singly in {len(candidates):,} of the directories, "
            f"such as {candidates[0]}. If each directory is one volume, add --stack."
        )
