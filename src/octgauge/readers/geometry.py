"""Build a scan's geometry from its header: the rules that hold for every format."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from octgauge.core.geometry import (
    Anatomy,
    BscanOrder,
    OctGeometry,
    Pattern,
    Point,
    RasterGeometry,
    Spacing,
    create_oct_geometry,
)
from octgauge.core.scan import OctScan, compute_volume_id
from octgauge.readers.frames import LazyFrames
from octgauge.readers.header import OctHeader
from octgauge.readers.intensity import to_display_uint8

# Devices sample every 1-8 micrometres in depth and every 3-60 laterally. The ranges admit resized exports,
# but not a placeholder of 1 mm or a confusion of millimetres and micrometres.
AXIAL_RANGE_UM = (0.5, 50.0)
LATERAL_RANGE_UM = (0.5, 250.0)
BSCAN_RANGE_UM = (0.5, 3000.0)
FIELD_RANGE_MM = (0.5, 30.0)
_MAX_PARALLEL_SINE = 0.035  # two degrees
_MIN_BSCAN_GAP_MM = 0.0005
_LENGTH_TOLERANCE = 0.1
_NOMINAL_LENGTH_MM = 6
_MAX_DEVICE_QUALITY = 100
_STANDARD_CIRCLE_MM = 3.46
_MAX_DISC_SCAN_MM = 10.0  # a wider scan of the disc includes the fovea


def build_oct_scan(
    stored: np.ndarray | LazyFrames,
    header: OctHeader,
    *,
    pixels: np.ndarray | None = None,
    scan_id: str | None = None,
) -> OctScan:
    """Build a scan from a file's samples and header.

    Parameters
    ----------
    stored
        B-scans x rows x columns, as the file stores them. They determine the scan's ID.
    header
        What the file states.
    pixels
        The display intensities, if `to_display_uint8(stored)` does not give them.
    scan_id
        Replaces the ID of `stored`.
    """
    if pixels is None:
        pixels = to_display_uint8(stored.to_array() if isinstance(stored, LazyFrames) else stored)
    quality = header.device_quality
    if quality is not None:
        is_valid = np.abs(quality) <= _MAX_DEVICE_QUALITY
        quality = np.where(is_valid, quality, np.nan).astype(np.float32) if is_valid.any() else None
    geometry = build_oct_geometry(pixels.shape, header)
    return OctScan(
        scan_id or compute_volume_id(stored),
        pixels,
        geometry,
        header.device,
        quality,
        header.acquisition_date,
    )


def build_oct_geometry(shape: tuple[int, ...], header: OctHeader) -> OctGeometry:
    """Validate a header's spacing and positions, and derive the pattern and orientation from them.

    Parameters
    ----------
    shape
        B-scans, rows and columns.
    header
        What the file states. Implausible values become unknown.
    """
    bscan_count, _, column_count = shape
    spacing = validate_spacing(header.spacing, bscan_count, column_count)
    positions = header.positions if header.positions is not None and header.positions.any() else None
    pattern, fields = header.pattern or Pattern.RASTER, dict[str, Any]()
    if pattern is Pattern.CIRCLE:
        fields = _get_circle_fields(header, bscan_count)
    elif positions is not None:
        pattern, gap_um, fields = _interpret_positions(header, positions, spacing, column_count)
        spacing = replace(spacing, bscan_um=gap_um)
    elif pattern is Pattern.RASTER:
        pattern, fields = _orient_raster(header, shape, spacing)
    if bscan_count == 1 and pattern is not Pattern.CIRCLE:
        pattern = Pattern.LINE
    geometry = create_oct_geometry(
        shape,
        pattern,
        pattern_known=header.pattern is not None or positions is not None,
        spacing=spacing if pattern is Pattern.RASTER else replace(spacing, bscan_um=None),
        spacing_source="" if spacing.axial_um is None else header.spacing_source,
        laterality=header.laterality,
        anatomy=_validate_anatomy(header.anatomy, pattern, (spacing.lateral_um or 0) * column_count / 1000),
        lateral_deg=header.lateral_deg,
        **(fields if pattern in (Pattern.RASTER, Pattern.CIRCLE) else {}),
    )
    if isinstance(geometry, RasterGeometry):
        geometry = _add_device_centre(geometry, header.device_centre_index)
    return scale_relative_positions(geometry)


def select_standard_circles(diameters_mm: Sequence[float] | np.ndarray) -> tuple[int, ...]:
    """Return the indices of those circles whose diameter is closest to the standard 3.46 mm."""
    diameters = np.nan_to_num(np.asarray(diameters_mm, float), posinf=0, neginf=0)
    closest = diameters[np.abs(diameters - _STANDARD_CIRCLE_MM).argmin()]
    return tuple(np.flatnonzero(np.isclose(diameters, closest, rtol=0.02)).tolist())


def scale_relative_positions(geometry: OctGeometry) -> OctGeometry:
    """Convert positions from column widths to millimetres, if the lateral spacing is known."""
    lateral_um = geometry.spacing.lateral_um
    if not isinstance(geometry, RasterGeometry) or geometry.positions_px is None or lateral_um is None:
        return geometry
    positions_mm = geometry.positions_px * (lateral_um / 1000)
    return replace(
        geometry,
        spacing=replace(geometry.spacing, bscan_um=_classify_lines(positions_mm)[1]),
        positions_mm=positions_mm,
        positions_px=None,
        device_centre_mm=scale_point(geometry.device_centre_px, lateral_um / 1000),
        device_centre_px=None,
    )


def scale_point(point: Point | None, factor: float) -> Point | None:
    """Multiply both coordinates of an optional point by `factor`."""
    return point and (point[0] * factor, point[1] * factor)


def keep_in_range(value: float | None, limits: tuple[float, float]) -> float | None:
    """Return `value` if it lies within `limits`, else None."""
    return float(value) if value is not None and limits[0] <= value <= limits[1] else None


def validate_spacing(spacing: Spacing, bscan_count: int, column_count: int) -> Spacing:
    """Replace each implausible value of `spacing` with None."""
    axial_um = keep_in_range(spacing.axial_um, AXIAL_RANGE_UM)
    # An implausible axial spacing, or 1 x 1, marks all three values as placeholders.
    if (axial_um is None and spacing.axial_um is not None) or axial_um == spacing.lateral_um == 1:
        return Spacing()
    max_field_um = FIELD_RANGE_MM[1] * 1000
    max_lateral_um = min(LATERAL_RANGE_UM[1], max_field_um / column_count)
    max_bscan_um = min(BSCAN_RANGE_UM[1], max_field_um / max(bscan_count - 1, 1))
    return Spacing(
        axial_um,
        keep_in_range(spacing.lateral_um, (LATERAL_RANGE_UM[0], max_lateral_um)),
        keep_in_range(spacing.bscan_um, (BSCAN_RANGE_UM[0], max_bscan_um)),
    )


def _validate_anatomy(anatomy: Anatomy, pattern: Pattern, width_mm: float) -> Anatomy:
    is_wide = anatomy is Anatomy.DISC and pattern is Pattern.RASTER and width_mm > _MAX_DISC_SCAN_MM
    return Anatomy.WIDE if is_wide else anatomy


def _get_circle_fields(header: OctHeader, bscan_count: int) -> dict[str, Any]:
    start_angle_deg, direction = header.circle_start or (0.0, 1)
    is_subset = header.standard_bscans is not None and len(header.standard_bscans) < bscan_count
    return {
        "start_angle_known": header.circle_start is not None,
        "start_angle_deg": start_angle_deg,
        "direction": direction,
        "standard_bscans": header.standard_bscans if is_subset else None,
    }


def _orient_raster(
    header: OctHeader, shape: tuple[int, ...], spacing: Spacing
) -> tuple[Pattern, dict[str, Any]]:
    """Return the pattern and the RasterGeometry fields of parallel B-scans that have no positions."""
    direction_x, direction_y = header.column_direction
    fields: dict[str, Any] = {
        "bscan_order": header.bscan_order or BscanOrder.SUPERIOR_FIRST,
        "vertical_orientation_known": header.vertical_orientation_known
        and bool(direction_y or header.bscan_order),
        "horizontal_orientation_known": header.horizontal_orientation_known and bool(direction_x),
    }
    if direction_x == 1:
        return Pattern.RASTER, fields
    default = RasterGeometry(
        shape=(shape[0], shape[1], shape[2]), spacing=spacing, bscan_order=fields["bscan_order"]
    )
    if not default.is_to_scale:
        return (Pattern.OTHER if direction_y else Pattern.RASTER), fields | {
            "horizontal_orientation_known": False
        }
    endpoints = default.compute_endpoints()[:, :: direction_x + direction_y]
    return Pattern.RASTER, fields | {"positions_mm": endpoints[..., ::-1] if direction_y else endpoints}


def _add_device_centre(raster: RasterGeometry, index: tuple[float, float] | None) -> RasterGeometry:
    """Convert a (B-scan, column) index. A disc scan gets no centre, since its grid is not on the fovea."""
    if raster.anatomy is Anatomy.DISC:
        return replace(raster, device_centre_mm=None, device_centre_px=None)
    if index is None or not (0 <= index[0] <= raster.shape[0] - 1 and 0 <= index[1] <= raster.shape[2] - 1):
        return raster
    if raster.positions_px is not None:
        unscaled = replace(raster, positions_mm=raster.positions_px)
        return replace(raster, device_centre_px=unscaled.locate_sample(*index))
    return replace(raster, device_centre_mm=raster.locate_sample(*index)) if raster.is_to_scale else raster


def _interpret_positions(
    header: OctHeader, positions: np.ndarray, spacing: Spacing, column_count: int
) -> tuple[Pattern, float | None, dict[str, Any]]:
    """Return the pattern, the B-scan gap in micrometres, and the position fields of a RasterGeometry."""
    # If the file contradicts itself, neither the location nor the order of its B-scans is known.
    inconsistent = Pattern.OTHER, None, dict[str, Any]()
    if not (np.abs(positions) < 1e6).all():
        return inconsistent
    centre = header.device_centre
    lower, upper = positions.min(axis=(0, 1)), positions.max(axis=(0, 1))
    if centre is not None and not ((lower <= centre) & (centre <= upper)).all():
        centre = None
    fields: dict[str, Any] = {
        "vertical_orientation_known": header.vertical_orientation_known,
        "horizontal_orientation_known": header.horizontal_orientation_known,
    }
    if not header.positions_are_relative:
        if not _are_positions_plausible(positions, spacing.lateral_um, column_count):
            return inconsistent
        return *_classify_lines(positions), fields | {"positions_mm": positions, "device_centre_mm": centre}
    length = np.median(np.linalg.norm(positions[:, 1] - positions[:, 0], axis=1))
    if length < 1e-6:
        return inconsistent
    # The pattern is scale-invariant, so a nominal B-scan length serves to classify it.
    nominal_mm = positions * (_NOMINAL_LENGTH_MM / length)
    if not _are_positions_plausible(nominal_mm, None, column_count):
        return inconsistent
    scale = float(column_count / length)
    fields |= {"positions_px": positions * scale, "device_centre_px": scale_point(centre, scale)}
    return _classify_lines(nominal_mm)[0], None, fields


def _are_positions_plausible(positions_mm: np.ndarray, lateral_um: float | None, column_count: int) -> bool:
    if not (np.abs(positions_mm) < 1000).all():
        return False
    lengths_mm = np.linalg.norm(positions_mm[:, 1] - positions_mm[:, 0], axis=1)
    extent_mm = np.ptp(positions_mm.reshape(-1, 2), axis=0).max()
    if lengths_mm.min() < FIELD_RANGE_MM[0] or extent_mm > FIELD_RANGE_MM[1]:
        return False
    implied_lateral_um = np.median(lengths_mm) * 1000 / column_count
    return lateral_um is None or abs(implied_lateral_um / lateral_um - 1) < _LENGTH_TOLERANCE


def _classify_lines(positions_mm: np.ndarray) -> tuple[Pattern, float | None]:
    """Return the pattern of straight B-scans and, for a raster, their typical gap in micrometres."""
    if len(positions_mm) == 1:
        return Pattern.LINE, None
    directions = positions_mm[:, 1] - positions_mm[:, 0]
    lengths = np.linalg.norm(directions, axis=1)
    normal = np.array([-directions[0, 1], directions[0, 0]]) / lengths[0]
    midpoints = positions_mm.mean(axis=1)
    if (np.abs(directions @ normal) / lengths).max() > _MAX_PARALLEL_SINE:
        share_midpoint = np.ptp(midpoints, axis=0).max() < 0.05 * lengths.min()
        return (Pattern.RADIAL if share_midpoint else Pattern.OTHER), None
    gaps = np.diff(np.sort(midpoints @ normal))
    if gaps.min() < _MIN_BSCAN_GAP_MM:  # repeats of one line
        return Pattern.OTHER, None
    is_uniform = np.ptp(gaps) < 0.1 * gaps.mean()  # then the mean cancels the rounding of positions
    return Pattern.RASTER, float(gaps.mean() if is_uniform else np.median(gaps)) * 1000
