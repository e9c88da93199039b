"""Merge a user's values into a scan's geometry. They fill gaps, and never overrule the file."""

from dataclasses import astuple, fields, replace
from typing import Any

from octgauge.core.errors import ReadError
from octgauge.core.geometry import (
    AngioGeometry,
    BscanOrder,
    OctGeometry,
    Pattern,
    RasterGeometry,
    Spacing,
    create_oct_geometry,
)
from octgauge.core.reasons import Reason
from octgauge.core.scan import OctScan, Scan, replace_geometry
from octgauge.metadata.magnification import (
    append_source,
    convert_degrees_to_um,
    correct_angio_magnification,
    correct_oct_magnification,
)
from octgauge.metadata.overrides import SPACING_FIELDS, MetadataOverrides
from octgauge.readers.geometry import scale_relative_positions

_ROUNDING_TOLERANCE = 0.02  # 3.87 and 3.9 are one value
_DERIVED_GAP_TOLERANCE = 0.1  # a gap derived from positions inherits the error of the lateral spacing
_MAGNIFICATION_TOLERANCE = 0.35  # covers axial lengths from 17 to 32 mm


def apply_overrides(scan: Scan, overrides: MetadataOverrides) -> tuple[Scan, tuple[str, ...]]:
    """Fill the gaps in a scan's geometry.

    Returns
    -------
    Scan
        With its geometry completed.
    tuple of str
        The flags that did not apply because the file has its own value, and `--metadata` if the file
        contradicts a directory's row.

    Raises
    ------
    ReadError
        If the file contradicts one of `overrides.strict_fields`.
    """
    merger = _Merger(overrides)
    scan = replace_geometry(scan, laterality=merger.merge_value("laterality", scan.laterality))
    if isinstance(scan, OctScan):
        scan = replace(scan, geometry=_merge_oct(scan.geometry, scan.device, merger))
    else:
        scan = replace(
            scan,
            geometry=_merge_angio(scan.geometry, next(iter(scan.slabs.values())).shape, scan.device, merger),
        )
    return scan, tuple(sorted(merger.ignored_flags))


class _Merger:
    """Decides between the file's value and the user's, and records the flags that lose."""

    def __init__(self, overrides: MetadataOverrides) -> None:
        self.overrides = overrides
        self.ignored_flags: set[str] = set()

    def merge_value(self, name: str, file_value: Any) -> Any:
        if file_value is None:
            return getattr(self.overrides, name)
        self.check_agreement(name, file_value)
        self.record_ignored_flag(name, f"--{name.replace('_', '-')}")
        return file_value

    def check_agreement(self, name: str, file_value: Any, tolerance: float = _ROUNDING_TOLERANCE) -> bool:
        """Whether both values agree, or one is absent. Raises if a strict field disagrees."""
        user_value = getattr(self.overrides, name)
        if file_value is None or user_value is None or user_value == file_value:
            return True
        if isinstance(file_value, float | int):
            if abs(user_value / file_value - 1) <= tolerance:
                return True
            file_value, user_value = f"{file_value:.4g}", f"{user_value:g}"
        if name in self.overrides.strict_fields:
            raise ReadError(
                f"The file says that {name} is {file_value}, but {user_value} was given. Correct or remove "
                "that value.",
                Reason.CONFLICT,
            )
        if name in self.overrides.sheet_fields:
            self.ignored_flags.add("--metadata")
        return False

    def record_ignored_flag(self, name: str, flag: str) -> None:
        if getattr(self.overrides, name) is not None and name not in self.overrides.sheet_fields:
            self.ignored_flags.add(flag)

    def get_source(self, *names: str) -> str:
        return "metadata" if set(names) & set(self.overrides.sheet_fields) else "flag"


def _merge_oct(geometry: OctGeometry, device: str, merger: _Merger) -> OctGeometry:
    overrides = merger.overrides
    geometry = _merge_spacing(_merge_pattern(geometry, merger), merger)
    if overrides.axial_length_mm is not None:
        geometry = correct_oct_magnification(geometry, device, overrides.axial_length_mm)
    if not isinstance(geometry, RasterGeometry):
        return geometry
    raster = _merge_bscan_order(geometry, merger)
    if overrides.centre_x is None or overrides.centre_y is None:
        return raster
    bscan_count, _, column_count = raster.shape
    column = _validate_index(
        "centre_x", overrides.centre_x, column_count, raster.crop.left if raster.crop else 0
    )
    bscan = _validate_index("centre_y", overrides.centre_y, bscan_count)
    return (
        replace(raster, sheet_centre_mm=raster.locate_sample(bscan, column)) if raster.is_to_scale else raster
    )


def _merge_angio(
    geometry: AngioGeometry, shape: tuple[int, ...], device: str, merger: _Merger
) -> AngioGeometry:
    overrides = merger.overrides
    if (field_mm := merger.merge_value("field_mm", geometry.field_mm)) != geometry.field_mm:
        geometry = replace(geometry, field_mm=field_mm, spacing_source=merger.get_source("field_mm"))
    if overrides.axial_length_mm is not None:
        geometry = correct_angio_magnification(geometry, device, overrides.axial_length_mm)
    if overrides.centre_x is None or overrides.centre_y is None:
        return geometry
    column = _validate_index(
        "centre_x", overrides.centre_x, shape[1], geometry.crop.left if geometry.crop else 0
    )
    row = _validate_index("centre_y", overrides.centre_y, shape[0], geometry.crop.top if geometry.crop else 0)
    return replace(geometry, sheet_centre=((column + 0.5) / shape[1], (row + 0.5) / shape[0]))


def _merge_pattern(geometry: OctGeometry, merger: _Merger) -> OctGeometry:
    pattern = merger.merge_value("pattern", geometry.pattern if geometry.pattern_known else None)
    if pattern in (None, geometry.pattern) or (geometry.shape[0] == 1 and pattern is not Pattern.CIRCLE):
        return geometry
    common = {field.name: getattr(geometry, field.name) for field in fields(OctGeometry)}
    common.update(pattern=pattern, spacing=replace(geometry.spacing, bscan_um=None))
    return create_oct_geometry(**common)


def _merge_spacing(geometry: OctGeometry, merger: _Merger) -> OctGeometry:
    overrides = merger.overrides
    values = {name: getattr(overrides, name) for name in SPACING_FIELDS}
    merged = _fill_spacing(geometry, values)
    is_gap_derived = geometry.spacing.bscan_um is None
    agreements = [
        merger.check_agreement("axial_um", merged.spacing.axial_um),
        merger.check_agreement("lateral_um", merged.spacing.lateral_um),
        merger.check_agreement(
            "bscan_um",
            merged.spacing.bscan_um,
            _DERIVED_GAP_TOLERANCE if is_gap_derived else _ROUNDING_TOLERANCE,
        ),
    ]
    if geometry.lateral_deg and "lateral_um" not in overrides.strict_fields:
        nominal_um = convert_degrees_to_um(geometry.lateral_deg)
        agreements.append(merger.check_agreement("lateral_um", nominal_um, _MAGNIFICATION_TOLERANCE))
    if not all(agreements):  # the values describe another device or protocol, so they fill no gap either
        values = {name: value for name, value in values.items() if name in overrides.strict_fields}
        merged = _fill_spacing(geometry, values)
    if merged.spacing == geometry.spacing:
        merger.record_ignored_flag("axial_um", "--spacing")
        return geometry
    return replace(merged, spacing_source=append_source(geometry.spacing_source, merger.get_source(*values)))


def _fill_spacing(geometry: OctGeometry, values: dict[str, float | None]) -> OctGeometry:
    axial_um, lateral_um, bscan_um = astuple(geometry.spacing)
    spacing = Spacing(axial_um or values.get("axial_um"), lateral_um or values.get("lateral_um"), bscan_um)
    geometry = scale_relative_positions(replace(geometry, spacing=spacing))
    if geometry.pattern is not Pattern.RASTER or geometry.spacing.bscan_um:
        return geometry
    return replace(geometry, spacing=replace(geometry.spacing, bscan_um=values.get("bscan_um")))


def _merge_bscan_order(raster: RasterGeometry, merger: _Merger) -> RasterGeometry:
    if merger.overrides.bscan_order is None:
        return raster
    endpoints = raster.compute_endpoints()
    (_, step_y), (_, column_step_y) = (
        (endpoints[-1] - endpoints[0]).mean(axis=0),
        endpoints[0, 1] - endpoints[0, 0],
    )
    if abs(column_step_y) > abs(step_y):  # in vertical B-scans, the order is that of the columns
        step_y = column_step_y
    stored_order = BscanOrder.SUPERIOR_FIRST if step_y > 0 else BscanOrder.INFERIOR_FIRST
    order = merger.merge_value("bscan_order", stored_order if raster.vertical_orientation_known else None)
    raster = replace(raster, vertical_orientation_known=True)
    return raster if order is stored_order else raster.flip_vertically()


def _validate_index(name: str, value: float, count: int, offset: int = 0) -> float:
    if not 0 <= value - offset <= count - 1:
        message = (
            f"{name} is {value:g}, outside the scan ({offset} to {offset + count - 1}). Correct the sheet."
        )
        raise ReadError(message, Reason.CONFLICT)
    return value - offset
