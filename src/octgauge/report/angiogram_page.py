"""The report's data of an angiography acquisition."""

from collections.abc import Sequence
from typing import Any

import cv2
import numpy as np

from octgauge.core.angio_segmentation import ArtifactMark
from octgauge.core.pixels import resize_image
from octgauge.core.results.octa import AngioResult
from octgauge.core.scan import AngioScan, EnFaceContent
from octgauge.report.images import EN_FACE_QUALITY, encode_en_face_image, encode_map, redact_slab
from octgauge.report.script_data import DECIMALS, convert_to_columns, pack_array, round_number

MAX_OUTLINE_POINTS = 120
VESSEL_MAP_QUALITY = 50
DENSITY_MAP_SHAPE = (128, 128)  # enough for the editor's preview of sector densities
_DEVICE_FAZ_LABELS = {
    EnFaceContent.FAZ: "The device's FAZ outline",
    EnFaceContent.FAZ_MASK: "The device's FAZ mask",
}


def build_angiogram_summary(scan: AngioScan, result: AngioResult) -> dict[str, Any]:
    """Return the scan's values in the cohort's list, which are its first slab's; None for a missing one."""
    row = result.slabs[0].densities[0]
    values = {
        "severity": result.p_poor,
        "p_poor": result.p_poor,
        "field_mm": scan.field_mm,
        "density": row.vessel_density,
        **({"faz_mm2": row.faz_area_mm2} if scan.field_mm else {"faz_px": row.faz_area_px}),
    }
    return {"grades": dict(result.grades)} | {name: round_number(value) for name, value in values.items()}


def build_angiogram_page(
    scan: AngioScan, result: AngioResult, *, with_images: bool
) -> tuple[dict[str, Any], list[bytes]]:
    """Return the data that the page loads when the scan is opened, and the JPEGs that it names by index."""
    jpegs: list[bytes] = []

    def add_jpeg(jpeg: bytes) -> int:
        jpegs.append(jpeg)
        return len(jpegs) - 1

    slabs = []
    for slab in result.slabs:
        image = scan.slabs[slab.slab]
        marks = [mark for mark in result.marks if mark.slab == slab.slab]
        description = {
            "name": slab.slab,
            "shape": image.shape,
            "severity": _compute_severity(marks, result),
            "marks": [
                {"artifact": mark.artifact, "outline": _reduce_outline(mark.outline)} for mark in marks
            ],
            "fazOutline": slab.faz and _reduce_outline(slab.faz.outline),
            "gridCentre": list(map(float, slab.grid_centre)),
            "densities": convert_to_columns(slab.densities),
        }
        if with_images:
            image, vessel_map = redact_slab(image, slab.vessel_map)
            description["image"] = add_jpeg(encode_map(image, EN_FACE_QUALITY))
            if vessel_map.any():
                description["vesselMap"] = add_jpeg(encode_map(vessel_map, VESSEL_MAP_QUALITY))
                description["densityMap"] = result.grid and pack_array(
                    resize_image(vessel_map, DENSITY_MAP_SHAPE)
                )
        slabs.append(description)
    device_faz = [
        {"label": _DEVICE_FAZ_LABELS[content], "image": add_jpeg(encode_en_face_image(image))}
        for (_, content), image in scan.images.items()
        if with_images and content in _DEVICE_FAZ_LABELS
    ]
    return {"slabs": slabs, "gridSource": result.grid, "deviceFaz": device_faz}, jpegs


def _compute_severity(marks: Sequence[ArtifactMark], result: AngioResult) -> float:
    """Rank a slab by the highest grade among its marks, and then by their area."""
    area = sum(cv2.contourArea(np.array(mark.outline, np.float32)) for mark in marks)
    return max((result.grades[mark.artifact] or 0 for mark in marks), default=0) + round(
        area / (1 + area), DECIMALS
    )


def _reduce_outline(points: Any) -> list[list[float]]:
    return np.asarray(points, float)[:: len(points) // MAX_OUTLINE_POINTS + 1].round(DECIMALS).tolist()
