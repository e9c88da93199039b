"""Correct lateral sizes for the eye's axial length (Bennett, Rudnicka and Edgar 1994)."""

from dataclasses import replace

from octgauge.core.geometry import AngioGeometry, OctGeometry, RasterGeometry, Spacing
from octgauge.readers.geometry import scale_point, scale_relative_positions

# Size on the retina is proportional to the axial length less the distance to the second principal point.
_PRINCIPAL_POINT_MM = 1.82
_UM_PER_DEGREE_PER_MM = 13.06
# The axial length for which each manufacturer's nominal field width holds.
_MODEL_EYE_MM = {"Optovue": 23.95, "Topcon": 24.39, "Heidelberg": 24.385}
_DEFAULT_MODEL_EYE_MM = 24.46  # Zeiss


def convert_degrees_to_um(degrees: float, axial_length_mm: float = _DEFAULT_MODEL_EYE_MM) -> float:
    """Convert a visual angle to a length on the retina."""
    return degrees * _UM_PER_DEGREE_PER_MM * (axial_length_mm - _PRINCIPAL_POINT_MM)


def correct_oct_magnification(geometry: OctGeometry, device: str, axial_length_mm: float) -> OctGeometry:
    """Scale a structural scan's lateral sizes, and not its depth, from the device's model eye to this eye."""
    spacing, source = geometry.spacing, append_source(geometry.spacing_source, "axial_length")
    if geometry.lateral_deg and spacing.lateral_um is None:
        spacing = replace(spacing, lateral_um=convert_degrees_to_um(geometry.lateral_deg, axial_length_mm))
        return scale_relative_positions(replace(geometry, spacing=spacing, spacing_source=source))
    factor = _compute_factor(device, geometry.spacing_source, axial_length_mm)
    if factor is None or (spacing.lateral_um is None and spacing.bscan_um is None):
        return geometry
    spacing = Spacing(
        spacing.axial_um,
        spacing.lateral_um and spacing.lateral_um * factor,
        spacing.bscan_um and spacing.bscan_um * factor,
    )
    geometry = replace(geometry, spacing=spacing, spacing_source=source)
    if not isinstance(geometry, RasterGeometry):
        return geometry
    return replace(
        geometry,
        positions_mm=None if geometry.positions_mm is None else geometry.positions_mm * factor,
        device_centre_mm=scale_point(geometry.device_centre_mm, factor),
    )


def correct_angio_magnification(
    geometry: AngioGeometry, device: str, axial_length_mm: float
) -> AngioGeometry:
    """Scale an angiogram's field from the device's model eye to this eye."""
    factor = _compute_factor(device, geometry.spacing_source, axial_length_mm)
    if factor is None or geometry.field_mm is None:
        return geometry
    return replace(
        geometry,
        field_mm=geometry.field_mm * factor,
        field_height_mm=geometry.field_height_mm and geometry.field_height_mm * factor,
        spacing_source=append_source(geometry.spacing_source, "axial_length"),
    )


def append_source(spacing_source: str, source: str) -> str:
    """Add `source` to a geometry's `spacing_source`."""
    return f"{spacing_source}+{source}" if spacing_source else source


def _compute_factor(device: str, spacing_source: str, axial_length_mm: float) -> float | None:
    manufacturer = device.partition(" ")[0]
    if manufacturer == "Heidelberg" and spacing_source.startswith("file"):
        return None  # the device has corrected it, from the focus and the corneal curvature
    model_eye_mm = _MODEL_EYE_MM.get(manufacturer, _DEFAULT_MODEL_EYE_MM)
    return (axial_length_mm - _PRINCIPAL_POINT_MM) / (model_eye_mm - _PRINCIPAL_POINT_MM)
