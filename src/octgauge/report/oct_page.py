"""The report's data of a structural scan."""

from dataclasses import asdict
from typing import Any

import numpy as np

from octgauge.core.geometry import CircleGeometry, OctGeometry
from octgauge.core.results.oct import CircleProfile, OctResult
from octgauge.core.scan import OctScan
from octgauge.core.sectors import WHOLE_SCAN
from octgauge.core.segmentation import RETINA, STEPS_PER_PX, get_measured_layers
from octgauge.oct.measurement.raster import build_raster
from octgauge.oct.measurement.sector_grids import get_standard_bscans
from octgauge.report.images import encode_bscan_sheets
from octgauge.report.script_data import convert_to_columns, pack_array, pack_runs, round_number

FLUID_LESIONS = ("irf", "srf")
MAX_PROFILE_POINTS = 256
_MISSING_STEP = 0xFFFF


def build_oct_summary(scan: OctScan, result: OctResult) -> dict[str, Any]:
    """Return the scan's values in the cohort's list; None for a missing one."""
    rows = {(row.layer, row.sector): row for row in result.thickness}
    unit, scale = ("um", scan.spacing.axial_um) if scan.spacing.axial_um else ("px", 1.0)
    fluid = [
        row.volume_nl for row in result.lesions if row.sector == WHOLE_SCAN and row.lesion in FLUID_LESIONS
    ]
    values = {
        "severity": result.expected_error_px / result.poor_above_px,
        f"error_{unit}": result.expected_error_px * scale,
        f"retina_{unit}": getattr(rows.get((RETINA, WHOLE_SCAN)), f"thickness_{unit}", None),
        "centre_um": getattr(rows.get((RETINA, "C0")), "thickness_um", None),
        "rnfl_um": getattr(rows.get(("RNFL", "G")), "thickness_um", None),
        "fluid_nl": sum(fluid) if fluid else None,
    }
    numbers = {name: round_number(value) for name, value in values.items()}
    return {"bscans": len(scan.pixels), "pattern": scan.pattern, **numbers}


def build_oct_page(
    scan: OctScan, result: OctResult, *, with_images: bool
) -> tuple[dict[str, Any], list[bytes]]:
    """Return the data that the page loads when the scan is opened, and its JPEGs."""
    geometry, segmentation = scan.geometry, result.segmentation
    page: dict[str, Any] = {
        "shape": geometry.shape,
        "offset": (geometry.crop.left, geometry.crop.top) if geometry.crop else (0, 0),
        "spacing": asdict(geometry.spacing),
        "axialScale": float(segmentation.axial_scale),
        "limitPx": float(result.poor_above_px),
        "names": segmentation.names,
        "layers": get_measured_layers(segmentation.names),
        "lesionNames": segmentation.lesion_names,
        "bscans": convert_to_columns(result.bscans),
        "thickness": convert_to_columns(result.thickness),
        "lesions": convert_to_columns(result.lesions),
        "profile": result.profile and _describe_profile(result.profile),
        **_describe_layout(geometry, result),
    }
    if not with_images:
        return page, []
    sheets = encode_bscan_sheets(scan.pixels, segmentation)
    page |= {"frames": sheets.frames, "boundaries": _pack_boundaries(segmentation.boundaries)}
    expected_error = segmentation.expected_error
    is_uncertain = (
        np.zeros((1, 1, 1), bool) if expected_error is None else expected_error > result.poor_above_px
    )
    page["uncertainRuns"] = pack_runs(is_uncertain)
    if segmentation.excluded is not None:
        page["excluded"] = pack_array(segmentation.excluded)
    if segmentation.lesions is not None:
        page["lesionRuns"] = pack_runs(segmentation.lesions)
    return page, sheets.jpegs


def _pack_boundaries(boundaries: np.ndarray) -> dict[str, Any]:
    """Pack the boundaries exactly, unless they span over 4,095 rows."""
    low, high = (
        float(np.nan_to_num(reduce(boundaries, axis=None))) for reduce in (np.fmin.reduce, np.fmax.reduce)
    )
    steps_per_row = min(STEPS_PER_PX, (_MISSING_STEP - 1) / max(high - low, 1))
    steps = np.fmin(np.rint((boundaries - low) * steps_per_row), _MISSING_STEP)
    return {"steps": pack_array(steps), "stepsPerRow": steps_per_row, "firstRow": low}


def _describe_layout(geometry: OctGeometry, result: OctResult) -> dict[str, Any]:
    """Describe where the samples and the sectors lie, at full precision: the editor measures with this."""
    if isinstance(geometry, CircleGeometry):
        bscans = get_standard_bscans(geometry)
        return {
            "circle": {
                "startDegrees": geometry.start_angle_deg,
                "direction": geometry.direction,
                "bscans": bscans,
            }
        }
    raster = build_raster(geometry)
    if raster is None:
        return {}
    layout: dict[str, Any] = {"raster": {"endpoints": raster.endpoints.tolist()}}
    if placement := result.placement:
        layout["grid"] = {
            "source": placement.source,
            "centre": list(map(float, placement.centre_mm)),
            "isDisc": bool(placement.is_disc),
            "fovea": result.fovea_mm and list(result.fovea_mm),
            "foveaOffsetMm": round_number(result.fovea_offset_mm),
        }
    return layout


def _describe_profile(profile: CircleProfile) -> dict[str, Any]:
    stride = -(-len(profile.degrees) // MAX_PROFILE_POINTS)
    points = np.stack([profile.degrees, profile.thickness_px, profile.expected_error_px], axis=1, dtype=float)
    return {
        "layer": profile.layer,
        "isOriented": profile.is_oriented,
        "points": points[::stride].round(2).tolist(),
    }
