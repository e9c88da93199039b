"""The sentences on devices and protocols. They describe all measured scans, before exclusions."""

from collections.abc import Iterator

import pandas as pd

from octgauge.adjudication.outputs.phrases import format_count, format_frequencies, format_list, format_range
from octgauge.adjudication.study import Study
from octgauge.adjudication.study_design import compute_widths_mm
from octgauge.core.geometry import Anatomy, Pattern
from octgauge.core.modality import Modality
from octgauge.tabular.schema import LIST_SEPARATOR

_MAX_LISTED_COUNTS = 4  # more distinct B-scan counts are given as a range
_PATTERN_NOUNS: dict[str, str] = {
    Pattern.RASTER: "volume",
    Pattern.LINE: "line scan",
    Pattern.CIRCLE: "circle scan",
    Pattern.RADIAL: "radial scan",
}
_ANATOMY_ADJECTIVES: dict[str, str] = {
    Anatomy.MACULA: "macular ",
    Anatomy.DISC: "optic disc ",
    Anatomy.WIDE: "wide-field ",
}


def describe_acquisition(study: Study) -> Iterator[str]:
    """Yield the sentences on devices, on structural protocols and on angiography protocols."""
    scans, design = study.scans, study.design
    devices = design[design.device != ""].groupby("device").device_label.agg(["first", "size"])
    if len(devices):
        counts = devices.sort_values("size", ascending=False, kind="stable").itertuples(index=False)
        unknown_count = (design.device == "").sum()
        unknown = f"; the device was not recorded for {format_count(unknown_count, 'scan')}"
        yield f"Scans were acquired with {format_frequencies(counts)}{unknown if unknown_count else ''}."

    structural, angiograms = (scans[scans.modality == modality] for modality in (Modality.OCT, Modality.OCTA))
    if len(structural):
        protocols = (_describe_oct_protocol(group) for _, group in structural.groupby(["pattern", "anatomy"]))
        yield f"Structural OCT comprised {format_list(protocols)}."
    if len(angiograms):
        slabs = angiograms.slabs.str.split(LIST_SEPARATOR).explode().unique()
        details = [*_describe_values(angiograms.field_mm, "field width", "mm", 1)]
        details += [f"slabs: {format_list(named)}"] if (named := [s for s in slabs if s != "unknown"]) else []
        yield f"OCT angiography comprised {format_count(len(angiograms), 'scan')}{_format_details(details)}."
    if count := scans.spacing_source.str.contains("axial_length").sum():
        yield f"The lateral scale was corrected for axial length in {format_count(count, 'scan')}."
    if count := (structural.axial_um.isna().sum() + angiograms.field_mm.isna().sum()):
        yield f"The scale was unknown in {format_count(count, 'scan')}, measured in pixels only."


def _describe_oct_protocol(scans: pd.DataFrame) -> str:
    pattern, anatomy = scans.pattern.iloc[0], scans.anatomy.iloc[0]
    noun = _ANATOMY_ADJECTIVES.get(anatomy, "") + _PATTERN_NOUNS.get(pattern, "other scan")
    details = []
    if (scans.bscans > 1).any():
        counts = sorted(scans.bscans.unique())
        is_listed = len(counts) <= _MAX_LISTED_COUNTS
        listed = " or ".join(f"{count:.0f}" for count in counts) if is_listed else format_range(scans.bscans)
        details.append(f"{listed} B-scans")
    details.append(f"{format_range(scans['columns'])} columns per B-scan")
    length = "circumference" if pattern == Pattern.CIRCLE else "B-scan length"
    details += _describe_values(compute_widths_mm(scans), length, "mm", 1)
    details += _describe_values(scans.bscan_um, "B-scan spacing", "µm", 0)
    details += _describe_values(scans.axial_um, "axial pixel size", "µm", 2)
    return format_count(len(scans), noun) + _format_details(details)


def _describe_values(values: pd.Series, name: str, unit: str, decimals: int) -> Iterator[str]:
    if values.notna().any():
        yield f"{name} {format_range(values, decimals)} {unit}{' where known' * values.hasnans}"


def _format_details(details: list[str]) -> str:
    return f" ({'; '.join(details)})" if details else ""
