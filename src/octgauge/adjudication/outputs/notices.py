"""The lines with which a merge says what it changed and what deserves a look."""

from collections.abc import Iterator, Sequence
from dataclasses import asdict

from octgauge.adjudication.entries.entry import Entry
from octgauge.adjudication.entries.merging import MergeResult
from octgauge.adjudication.entries.store import STORED_TABLES
from octgauge.adjudication.outputs.measurements import POOR_SUFFIX, Measurements
from octgauge.adjudication.study import Study
from octgauge.core.quality import Verdict


def describe_merge(merge: MergeResult, incoming: Sequence[Entry]) -> Iterator[str]:
    """Yield, for reviews and for corrections, how many were added, replaced, withdrawn and renamed."""
    for table in STORED_TABLES:
        counts = asdict(merge.count_changes(table.entry_type))
        if outdated_count := counts.pop("outdated"):
            yield (
                f"{table.name.capitalize()} passed over because a later one by the same reviewer is merged "
                f"already: {outdated_count}."
            )
        if any(counts.values()) or any(isinstance(entry, table.entry_type) for entry in incoming):
            listed = ", ".join(f"{n} {change}" for change, n in counts.items() if n or change != "renamed")
            has_history = sum(counts.values()) > counts["added"]
            history = f" The earlier versions are in {table.history_file_name}." if has_history else ""
            yield f"{table.name.capitalize()} in this merge: {listed}.{history}"


def describe_study(
    study: Study, merge: MergeResult, incoming: Sequence[Entry], measurements: Measurements
) -> Iterator[str]:
    """Yield each warning whose count is not zero."""
    inclusion, design = study.inclusion, study.design
    incoming_keys = {entry.key for entry in incoming}
    entries = [entry for entry in merge.entries if not entry.is_withdrawal]
    is_included = inclusion.included == 1
    is_changed = ((inclusion.device_changed == 1) | (inclusion.protocol_changed == 1)).fillna(False)
    counts = {
        "Reviews and corrections kept from earlier merges (--fresh leaves them out)": sum(
            entry.key not in incoming_keys for entry in entries
        ),
        "Reviews and corrections of scans that are not in these results, kept for later": sum(
            entry.scan_id not in inclusion.index for entry in entries
        ),
        "Corrections that the present segmentation cannot take, kept but not applied": sum(
            scan.unfit_count for scan in study.corrected_scans.values()
        ),
        "Scans that are still poor after their corrections": (
            inclusion.corrected_verdict == Verdict.POOR
        ).sum(),
        "Scans graded poor by reviewers, but included because nobody rejected them": (
            (inclusion.reviewed_verdict == Verdict.POOR) & (inclusion.decision == "") & is_included
        ).sum(),
        f"Included scans with poor values, which are in the columns that end in {POOR_SUFFIX}": (
            (measurements.withheld_counts > 0) & is_included
        ).sum(),
        "Eyes whose device or protocol changed between visits (device_changed, protocol_changed)": len(
            design[is_changed].drop_duplicates(["participant", "laterality"])
        ),
        "Scans whose copies name different participants, visits or eyes (metadata_conflict)": (
            inclusion.metadata_conflict.sum()
        ),
        "Scans of an unknown eye, so not searched for retakes (give laterality in the metadata)": (
            (design.participant != "") & (design.visit != "") & (design.laterality == "")
        ).sum(),
    }
    return (f"{description}: {count}." for description, count in counts.items() if count)
