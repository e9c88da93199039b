"""The rows of one slab: every measure in every sector, with its verdict and reasons."""

import math
from dataclasses import replace
from typing import Any

import numpy as np

from octgauge.core.angio_segmentation import AngioSegmentation, Grading, SlabSegmentation
from octgauge.core.geometry import Anatomy, AngioGeometry
from octgauge.core.quality import Verdict
from octgauge.core.reasons import Reason
from octgauge.core.results.octa import SlabResult
from octgauge.core.results.octa_rows import VesselRow
from octgauge.core.sectors import WHOLE_SCAN
from octgauge.octa.measurement.faz import build_faz_fields, measure_faz
from octgauge.octa.measurement.grid import GridPlacement
from octgauge.octa.measurement.sector_means import GRID_SIZE, SectorMeans, average_sectors, build_planes
from octgauge.octa.measurement.vessels import estimate_fd300, estimate_sector_measures
from octgauge.octa.outlines import rasterize_marks
from octgauge.octa.quality.errors import (
    SEVERE_ARTIFACT_ERROR,
    WHOLE_IMAGE_ARTIFACTS,
    Estimate,
    has_flow_signal,
)
from octgauge.octa.quality.grades import MAX_GRADE, select_significant_marks

MIN_MARKED_FRACTION = 0.05  # of a sector, for an artifact to be named as a reason
# Each measure's column, with the prefix and the unit suffix of its error, limit and verdict columns.
_COLUMN_AFFIXES = {
    "vessel_density": ("", ""),
    "vessel_length_density": ("length_density_", ""),
    "capillary_density": ("capillary_density_", ""),
    "vessel_diameter_um": ("vessel_diameter_", "_um"),
    "tortuosity": ("tortuosity_", ""),
    "fd300": ("fd300_", ""),
}


def measure_slab(
    geometry: AngioGeometry,
    segmentation: AngioSegmentation,
    slab: SlabSegmentation,
    placement: GridPlacement | None,
    area_mask: np.ndarray | None,
) -> SlabResult:
    """Measure one of `segmentation.slabs`."""
    size_mm = geometry.get_size_mm(slab.image_shape)
    centre = placement.centre if placement else (0.5, 0.5)
    faz_segmentation = None if geometry.anatomy is Anatomy.DISC else slab.faz
    faz, whole_scan_fields = None, {}
    if faz_segmentation is not None:
        outline = faz_segmentation.outline
        faz = None if outline is None else measure_faz(outline, slab.image_shape, size_mm)
        whole_scan_fields = build_faz_fields(faz_segmentation, faz)
    blank_row = VesselRow(slab=slab.slab, sector=WHOLE_SCAN, method=segmentation.vessel_method)
    if slab.vessel_map is None or not has_flow_signal(slab.density_error_map):
        row = replace(blank_row, verdict=Verdict.UNGRADED, **whole_scan_fields)
        if slab.vessel_map is not None:
            row = replace(row, verdict=Verdict.POOR, reasons=(Reason.NO_FLOW_SIGNAL,))
        return SlabResult(slab.slab, (row,), faz, np.zeros(slab.image_shape, np.uint8), centre)

    planes = build_planes(slab, slab.vessel_map)
    is_severe = any(segmentation.grading.grades[name] == MAX_GRADE for name in WHOLE_IMAGE_ARTIFACTS)
    if is_severe and "image_error" in planes:
        planes["image_error"] = np.maximum(planes["image_error"], SEVERE_ARTIFACT_ERROR)
    pixel_mm = math.sqrt(math.prod(size_mm) / slab.vessel_map.size) if size_mm else math.nan
    artifact_planes = _rasterize_artifacts(segmentation.grading, slab.slab)
    rows = []
    for name, sector in average_sectors(planes | artifact_planes, size_mm, placement, area_mask).items():
        estimates = estimate_sector_measures(sector, pixel_mm)
        fields: dict[str, Any] = {"grid": placement.source if placement else None}
        if name == WHOLE_SCAN:
            estimates["fd300"] = estimate_fd300(faz_segmentation, planes, size_mm)
            fields = whole_scan_fields
        for column, estimate in estimates.items():
            quality = _restrict_to_calibration(estimate, segmentation).get_quality_fields(
                *_COLUMN_AFFIXES[column]
            )
            fields = fields | {column: estimate.value} | quality
        if fields["verdict"] in (Verdict.SUFFICIENT, Verdict.POOR):
            fields["reasons"] = _list_reasons(sector, list(artifact_planes))
        skeleton_density = sector.means["skeleton"]
        rows.append(
            replace(
                blank_row, sector=name, skeleton_density=skeleton_density, coverage=sector.coverage, **fields
            )
        )
    return SlabResult(slab.slab, tuple(rows), faz, slab.vessel_map, centre)


def _restrict_to_calibration(estimate: Estimate, segmentation: AngioSegmentation) -> Estimate:
    """A threshold, or a model without an error map, has no expected error: it is `ungraded` at best."""
    if estimate.verdict is Verdict.UNGRADED:
        is_poor = segmentation.grading.verdict is Verdict.POOR
    elif estimate.verdict is not None and segmentation.vessel_method != "network":
        is_poor = estimate.verdict is Verdict.POOR
    else:
        return estimate
    return Estimate(value=estimate.value, verdict=Verdict.POOR if is_poor else Verdict.UNGRADED)


def _rasterize_artifacts(grading: Grading, slab: str) -> dict[str, np.ndarray]:
    marks = select_significant_marks(grading, slab)
    return {
        name: rasterize_marks(
            (mark for mark in marks if mark.artifact == name), (GRID_SIZE, GRID_SIZE)
        ).astype(np.float32)
        for name in dict.fromkeys(mark.artifact for mark in marks)
    }


def _list_reasons(sector: SectorMeans, artifacts: list[str]) -> tuple[Reason, ...]:
    reasons = [Reason(name) for name in artifacts if sector.means[name] >= MIN_MARKED_FRACTION]
    if sector.placement_errors["perfused"] > sector.means.get("image_error", math.inf):
        reasons.append(Reason.OFF_CENTRE)
    return tuple(reasons) or (Reason.UNCERTAIN_VESSELS,)
