"""The sentences on reviews, exclusions and corrections. No reviewer is named."""

from collections.abc import Iterator

import pandas as pd

from octgauge.adjudication.outputs.agreement import AUTOMATIC_RATER
from octgauge.adjudication.outputs.audit import Audit
from octgauge.adjudication.outputs.flow import list_flow_reasons
from octgauge.adjudication.outputs.phrases import (
    format_count,
    format_frequencies,
    format_list,
    format_range,
    format_subject,
)
from octgauge.adjudication.resolution import DECISION
from octgauge.adjudication.study import Study
from octgauge.core.quality import USABLE_VERDICTS, Verdict


def describe_selection(
    study: Study, flow: pd.DataFrame, agreement: pd.DataFrame, audit: Audit | None
) -> Iterator[str]:
    """Yield the sentences on who reviewed what, what was excluded, and what was corrected."""
    yield from _describe_reviews(study, agreement)
    if audit:
        yield (
            f"In a random audit of {format_count(audit.scans, 'good scan')}, {audit.failed:,} "
            f"{'was' if audit.failed == 1 else 'were'} rejected or disputed "
            f"(95% confidence interval {audit.ci_low:.1%} to {audit.ci_high:.1%})."
        )
    yield from _describe_exclusions(study, flow)
    yield from _describe_corrections(study)


def _describe_reviews(study: Study, agreement: pd.DataFrame) -> Iterator[str]:
    entries = [entry for review in study.reviews.values() for entry in review.entries if entry.decision]
    if not entries:
        return
    reviewer_count, scan_count = len({e.reviewer for e in entries}), len({e.scan_id for e in entries})
    blind_count = sum(entry.blind for entry in entries)
    masking = (
        f", with the automatic verdict hidden for {blind_count:,} of {format_count(len(entries), 'decision')}"
    )
    yield (
        f"{format_subject(scan_count, 'scan')} accepted or rejected by "
        f"{format_count(reviewer_count, 'reviewer')}{masking if blind_count else ''}."
    )
    if multiple_count := sum(
        len(r.items[DECISION].answers) > 1 for r in study.reviews.values() if r.decision
    ):
        kappas = agreement.kappa[(agreement["item"] == DECISION) & (agreement.second != AUTOMATIC_RATER)]
        kappa = f" (Cohen's kappa {format_range(kappas, 2)})" if kappas.notna().any() else ""
        yield f"{format_subject(multiple_count, 'scan')} read by more than one reviewer{kappa}."
    resolvers = study.inclusion.settled_by.map({"adjudicator": "an adjudicator", "majority": "majority"})
    if resolvers.notna().any():
        yield f"Disagreements were resolved by {format_frequencies(resolvers.value_counts().items())}."


def _describe_exclusions(study: Study, flow: pd.DataFrame) -> Iterator[str]:
    steps, inclusion = flow.drop_duplicates("step").set_index("step"), study.inclusion
    if reasons := list_flow_reasons(flow, Verdict.SKIPPED, Verdict.ERROR, "duplicate"):
        count = sum(count for _, count in reasons)
        yield (
            f"Of {format_count(steps.scans['found'], 'input')}, {count:,} gave no measurement: "
            f"{format_frequencies(reasons)}."
        )
    if reasons := list_flow_reasons(flow, "excluded"):
        excluded = format_subject(sum(count for _, count in reasons), "scan")
        yield (
            f"Of {format_count(len(inclusion), 'measured scan')}, {excluded} excluded: "
            f"{format_frequencies(reasons)}."
        )
    included, is_included = steps.loc["included"], inclusion.included == 1
    is_known = study.design.loc[is_included, ["participant", "laterality"]] != ""
    counts = [format_count(included.scans, "scan")]
    # Counts of only some of the scans would read as those of all.
    if is_included.any() and is_known.participant.all():
        counts += [format_count(included.eyes, "eye")] if is_known.laterality.all() else []
        counts += [format_count(included.participants, "participant")]
    yield f"The analysis included {' of '.join(counts)}."
    if count := (is_included & (study.scans.verdict == Verdict.POOR)).sum():
        yield f"Of these, {format_subject(count, 'scan')} graded poor but accepted by a reviewer."
    if count := (is_included & (inclusion.rejected_fields != "")).sum():
        yield f"Reviewers rejected single sectors of {format_count(count, 'included scan')}."


def _describe_corrections(study: Study) -> Iterator[str]:
    included_ids = study.inclusion.index[(study.inclusion.corrected == 1) & (study.inclusion.included == 1)]
    if included_ids.empty:
        yield "No included scan was corrected by hand."
        return
    corrections = [study.get_corrections(scan_id) for scan_id in included_ids]
    counts = {
        ("boundaries were redrawn in", "B-scan"): sum(
            len({b.bscan for b in c.boundaries}) for c in corrections
        ),
        ("the grid was moved in", "scan"): sum(c.grid_centre is not None for c in corrections),
        ("lesions were dismissed in", "scan"): sum(bool(c.dismissed_lesions) for c in corrections),
        ("the foveal avascular zone was redrawn in", "scan"): sum(bool(c.faz_outlines) for c in corrections),
    }
    details = (f"{phrase} {format_count(count, noun)}" for (phrase, noun), count in counts.items() if count)
    reviewers = {
        name for scan_id in included_ids for name in study.corrected_scans[scan_id].resolved.reviewers
    }
    yield (
        f"{format_subject(len(included_ids), 'included scan')} corrected by hand by "
        f"{format_count(len(reviewers), 'reviewer')} and measured again: {format_list(details)}."
    )
    was_poor = study.tables.scans.verdict[included_ids] == Verdict.POOR
    if count := (was_poor & study.scans.verdict[included_ids].isin(USABLE_VERDICTS)).sum():
        yield f"This made {format_count(count, 'poor scan')} usable."
