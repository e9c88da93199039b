"""The sentences on software, models, boundary definitions, grids and quality criteria."""

from collections.abc import Collection, Iterator

import pandas as pd

from octgauge import __version__
from octgauge.adjudication.outputs.measurements import Measurements
from octgauge.adjudication.outputs.phrases import (
    format_count,
    format_frequencies,
    format_list,
    format_subject,
)
from octgauge.adjudication.study import Study
from octgauge.core.grid_centre import GridCentre
from octgauge.core.modality import Modality
from octgauge.core.quality import Verdict
from octgauge.core.sectors import ANNULUS_ASPECT_RATIO, ANNULUS_RADII_MM, CIRCLE_SECTORS, ETDRS_SECTORS
from octgauge.core.segmentation import BOUNDARY_NAMES, get_measured_layers
from octgauge.oct.quality.verdicts import BASE_LIMIT_UM, RELATIVE_LIMIT
from octgauge.octa.quality.grades import ARTIFACTS, MAX_ACCEPTABLE_SUM, MAX_GRADE
from octgauge.results.segmentation_file import (
    SegmentationFileError,
    get_segmentation_name,
    load_documented_arrays,
)

_HASH_LENGTH = 12
_MODEL_DESCRIPTIONS = {
    "layers": ("layer model", Modality.OCT),
    "artifacts": ("artifact grader", Modality.OCTA),
    "vessels": ("vessel model", Modality.OCTA),
}
_BOUNDARY_TERMS = {
    "ILM": "the inner limiting membrane",
    "RNFL-GCL": "the outer edge of the nerve fibre layer",
    "IPL-INL": "the outer edge of the inner plexiform layer",
    "INL-OPL": "the outer edge of the inner nuclear layer",
    "OPL": "the outer edge of the outer plexiform layer",
    "IS-OS": "the junction of the inner and outer segments",
    "IBRPE": "the inner edge of the pigment epithelium",
    "OBRPE": "Bruch's membrane",
}
_LESION_TERMS = {
    "irf": "intraretinal fluid",
    "srf": "subretinal fluid",
    "shrm": "subretinal hyperreflective material",
    "sub_rpe": "the space under an elevated pigment epithelium",
}
_CENTRE_TERMS: dict[str, str] = {
    GridCentre.FOVEA: "the detected fovea",
    GridCentre.DEVICE: "the device's centre",
    GridCentre.SCAN: "the scan's centre",
    GridCentre.DISC: "the detected optic disc",
    GridCentre.SHEET: "a centre given in the metadata",
    GridCentre.MANUAL: "a centre set by a reviewer",
}
_VESSEL_METHOD_TERMS = {
    "network": "the vessel model",
    "otsu": "Otsu's threshold",
    "local-mean": "a local mean threshold",
}


def describe_analysis(study: Study, measurements: Measurements) -> Iterator[str]:
    """Yield the sentences on how the included scans were measured and graded."""
    included = study.scans[study.inclusion.included == 1]
    yield from _describe_software(study)
    yield from _describe_layers(study, included, measurements.included_keys.get("layer", ()))
    if lesions := measurements.included_keys.get("lesion"):
        terms = (_LESION_TERMS.get(name, name) for name in lesions)
        yield f"The layer model also segmented {format_list(terms)}."
    if "slab" in measurements.included_keys and (
        method := _VESSEL_METHOD_TERMS.get(_get_setting(study, "vessel_method"))
    ):
        yield f"Vessel density is the perfused fraction of the area, as segmented by {method}."
    yield from _describe_grids(included, measurements.included_keys.get("sector", ()))
    yield from _describe_quality_criteria(study)
    if count := measurements.withheld_counts[included.index].sum():
        yield f"In included scans, {format_subject(count, 'single value')} withheld as poor."


def _get_setting(study: Study, name: str) -> str:
    return study.tables.run_info.get("settings", {}).get(name) or ""


def _describe_software(study: Study) -> Iterator[str]:
    run_info, modalities = study.tables.run_info, set(study.scans.modality)
    hashes = run_info.get("models", {})
    models = [
        f"{description} {hashes[task][:_HASH_LENGTH]}"
        for task, (description, modality) in _MODEL_DESCRIPTIONS.items()
        if modality in modalities and hashes.get(task)
    ]
    software = f"octgauge {run_info.get('version', '')}".strip()
    yield f"Images were analysed with {software}" + (
        f" (SHA-256 of the {format_list(models)})." if models else "."
    )


def _describe_layers(study: Study, included: pd.DataFrame, layers: Collection[str]) -> Iterator[str]:
    if not layers:
        return
    scan_id = included.index[included.modality == Modality.OCT][0]
    try:
        names = load_documented_arrays(study.tables.directory / get_segmentation_name(scan_id)).names
    except SegmentationFileError:  # the tables were copied without boundaries/
        names = tuple(_get_setting(study, "boundaries") or BOUNDARY_NAMES)
    spans = {layer: span for layer, span in get_measured_layers(names).items() if layer in layers}
    if not spans:
        return
    used_names = [name for index, name in enumerate(names) if any(index in span for span in spans.values())]
    terms = (f"{_BOUNDARY_TERMS[name]} ({name})" if name in _BOUNDARY_TERMS else name for name in used_names)
    yield f"The segmented boundaries were {format_list(terms)}."
    definitions = (f"{layer} ({names[upper]} to {names[lower]})" for layer, (upper, lower) in spans.items())
    yield f"Thickness was measured along the A-scan for {format_list(definitions)}."


def _describe_grids(included: pd.DataFrame, sectors: Collection[str]) -> Iterator[str]:
    grids = []
    if any(sector in sectors for sector in ETDRS_SECTORS):
        grids.append("the sectors of the ETDRS grid (diameters 1, 3 and 6 mm)")
    if any(sector.startswith("annulus") for sector in sectors):
        vertical, horizontal = (
            " to ".join(f"{radius * scale:.1f}" for radius in ANNULUS_RADII_MM)
            for scale in (1, ANNULUS_ASPECT_RATIO)
        )
        grids.append(f"an elliptical annulus (radii {vertical} mm vertically, {horizontal} mm horizontally)")
    if any(sector in sectors for sector in CIRCLE_SECTORS):
        grids.append("the sectors of the peripapillary circle")
    if grids:
        yield f"Values were averaged over {format_list(grids)}."
    centres = included.grid[included.modality == Modality.OCT].map(_CENTRE_TERMS).value_counts()
    if len(centres):
        yield f"In volumes, the grid was centred on {format_frequencies(centres.items())}."


def _describe_quality_criteria(study: Study) -> Iterator[str]:
    graded = study.scans[study.scans.verdict != Verdict.UNGRADED]
    if (graded.modality == Modality.OCT).any():
        yield (
            "Structural scans were graded automatically as good, sufficient or poor from the expected error "
            "of their segmentation."
        )
        # The limits are those of this release, which an earlier one may not have had.
        run_info = study.tables.run_info
        if run_info.get("version") == __version__ and run_info.get("format_version") != 1:
            yield (
                f"A thickness was poor if its expected error exceeded {BASE_LIMIT_UM:g} µm plus "
                f"{RELATIVE_LIMIT:.0%} of its value, or if its sector was not reliably segmented or placed; "
                "a scan was poor if its total thickness was."
            )
    if (graded.modality == Modality.OCTA).any():
        artifact_count = study.tables.angiograms[list(ARTIFACTS)].notna().any().sum()
        yield (
            f"Angiograms were graded automatically from 0 to {MAX_GRADE} for "
            f"{format_count(artifact_count, 'artifact')} of the AROMA scheme, and were poor with any grade "
            f"of {MAX_GRADE} or a sum above {MAX_ACCEPTABLE_SUM}."
        )
