"""The counts of a paper's exclusion flow. Every input is counted under exactly one reason."""

import pandas as pd

from octgauge.adjudication.study import Study
from octgauge.core.modality import Modality
from octgauge.core.reasons import Reason
from octgauge.tabular.schema import LIST_SEPARATOR


def build_exclusion_flow(study: Study) -> pd.DataFrame:
    """Return `flow.csv`: found = skipped + error + duplicate + measured; measured = excluded + included.

    A row's participants and eyes are those with a scan in it, so they do not add up. The row `lost` has those
    without any included scan.
    """
    files, inclusion = study.tables.files, study.inclusion
    scans = study.design.join(inclusion[["decision", "corrected"]])
    refused = files[files.scan_id == ""]
    first_reasons = refused.reasons.map(lambda reasons: reasons.split(LIST_SEPARATOR)[0])
    rows: list[dict[str, object]] = [{"step": "found", "scans": len(files)}]
    for (verdict, reason), group in refused.groupby([refused.verdict, first_reasons]):
        rows.append({"step": verdict, "reason": reason, "scans": len(group)})
    rows.append({"step": "duplicate", "scans": len(files) - len(refused) - len(scans)})

    measured, included = _count_scans(scans), _count_scans(scans[inclusion.included == 1])
    rows.append({"step": "measured", **measured})
    for reason in inclusion.exclusion_reason[inclusion.included == 0].value_counts().index:
        counts = _count_scans(scans[inclusion.exclusion_reason == reason])
        rows.append({"step": "excluded", "reason": reason, **counts})
    rows.append({"step": "included", **included})
    count_columns = ["scans", *(modality.value for modality in Modality), "reviewed"]
    if measured["participants"]:
        count_columns += ["participants", "eyes"]
        rows.append({"step": "lost"} | {name: measured[name] - included[name] for name in count_columns[-2:]})
    if measured["corrected"]:
        count_columns.append("corrected")
    table = pd.DataFrame(rows, columns=["step", "reason", *count_columns])
    return table.astype(dict.fromkeys(count_columns, "Int64") | {"reason": object}).fillna({"reason": ""})


def list_flow_reasons(flow: pd.DataFrame, *steps: str) -> list[tuple[str, int]]:
    """Return the label and scan count of each row of these steps that has scans."""
    rows = flow[flow.step.isin(steps) & (flow.scans > 0)]
    return [(_get_reason_label(row.reason or row.step), row.scans) for row in rows.itertuples()]


def _get_reason_label(code: str) -> str:
    try:
        label = Reason(code).label
    except ValueError:  # a reason of `review` itself
        label = code.replace("_", " ")
    return label if label[:2].isupper() else label[0].lower() + label[1:]


def _count_scans(scans: pd.DataFrame) -> dict[str, int]:
    identified = scans[scans.participant != ""]
    return {
        "scans": len(scans),
        **{modality.value: int((scans.modality == modality).sum()) for modality in Modality},
        "reviewed": int((scans.decision != "").sum()),
        "participants": identified.participant.nunique(),
        "eyes": len(identified[identified.laterality != ""].drop_duplicates(["participant", "laterality"])),
        "corrected": int(scans.corrected.sum()),
    }
