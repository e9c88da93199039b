"""The values that a user supplies for a scan, and their parsers."""

import re
from collections.abc import Sequence
from dataclasses import astuple, dataclass

from octgauge.core.errors import SettingsError
from octgauge.core.geometry import BscanOrder, Laterality, Pattern, Spacing
from octgauge.readers.geometry import (
    AXIAL_RANGE_UM,
    BSCAN_RANGE_UM,
    FIELD_RANGE_MM,
    LATERAL_RANGE_UM,
    keep_in_range,
)
from octgauge.readers.header import match_laterality
from octgauge.readers.limits import MAX_SIDE_PX
from octgauge.tabular.cells import normalize_heading

SPACING_FIELDS = ("axial_um", "lateral_um", "bscan_um")
# The range and unit of each numeric field.
NUMERIC_FIELDS = {
    "axial_um": (AXIAL_RANGE_UM, "micrometres"),
    "lateral_um": (LATERAL_RANGE_UM, "micrometres"),
    "bscan_um": (BSCAN_RANGE_UM, "micrometres"),
    "field_mm": (FIELD_RANGE_MM, "millimetres"),
    "axial_length_mm": ((14.0, 40.0), "millimetres"),
    "centre_x": ((0, MAX_SIDE_PX), "columns"),
    "centre_y": ((0, MAX_SIDE_PX), "B-scans or rows"),
}
_BSCAN_ORDERS = {
    **dict.fromkeys(("superiorfirst", "superior", "superiortoinferior"), BscanOrder.SUPERIOR_FIRST),
    **dict.fromkeys(("inferiorfirst", "inferior", "inferiortosuperior"), BscanOrder.INFERIOR_FIRST),
}
_PATTERNS = {
    **{pattern.value: pattern for pattern in Pattern},
    **dict.fromkeys(("cube", "volume"), Pattern.RASTER),
    **dict.fromkeys(("circular", "ring"), Pattern.CIRCLE),
    "star": Pattern.RADIAL,
}


@dataclass(frozen=True)
class MetadataOverrides:
    """The merged values of the flags and a sheet's rows; None where neither gives one.

    `sheet_fields` names the fields that came from the sheet, and `strict_fields` those of them that came from
    a row for this very file. Only those can conflict with the file.
    """

    axial_um: float | None = None
    lateral_um: float | None = None
    bscan_um: float | None = None
    field_mm: float | None = None
    axial_length_mm: float | None = None
    laterality: Laterality | None = None
    bscan_order: BscanOrder | None = None
    pattern: Pattern | None = None
    centre_x: float | None = None
    centre_y: float | None = None
    sheet_fields: tuple[str, ...] = ()
    strict_fields: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        for name, ((low, high), unit) in NUMERIC_FIELDS.items():
            if (value := getattr(self, name)) is not None and keep_in_range(value, (low, high)) is None:
                raise SettingsError(f"{name} is {value:g}; give it in {unit}, from {low:g} to {high:g}.")
        if (self.centre_x is None) != (self.centre_y is None):
            raise SettingsError(f"centre_x is {self.centre_x} and centre_y is {self.centre_y}; give both.")


def parse_override_flags(
    spacing: str | Sequence[float] | Spacing | None = None,
    field_mm: float | None = None,
    laterality: str | None = None,
    bscan_order: str | None = None,
    pattern: str | None = None,
) -> MetadataOverrides:
    """Parse and validate the options of `check` that apply to every scan.

    Raises
    ------
    SettingsError
        Naming the option and its value.
    """
    axial_um, lateral_um, bscan_um = astuple(Spacing() if spacing is None else parse_spacing(spacing))
    return MetadataOverrides(
        axial_um,
        lateral_um,
        bscan_um,
        field_mm,
        laterality=None if laterality is None else parse_laterality(laterality),
        bscan_order=None if bscan_order is None else parse_bscan_order(bscan_order),
        pattern=None if pattern is None else parse_pattern(pattern),
    )


def parse_spacing(spacing: str | Sequence[float] | Spacing) -> Spacing:
    """Parse AXIALxLATERAL[xBSCAN], or a sequence of those numbers, in micrometres."""
    if isinstance(spacing, Spacing):
        return spacing
    parts = re.split("[xX*\N{MULTIPLICATION SIGN}]", spacing) if isinstance(spacing, str) else spacing
    try:
        values = [float(str(part).replace(",", ".")) for part in parts]
    except (ValueError, TypeError):
        values = []
    if len(values) not in (2, 3):
        raise SettingsError(
            f"spacing is {spacing!r}; give AXIALxLATERAL[xBSCAN] in micrometres, such as 3.87x11.5x120."
        )
    return Spacing(*values)


def parse_laterality(text: str) -> Laterality:
    """Parse OD, OS, R, L, right or left, in any case."""
    if (laterality := match_laterality(normalize_heading(text).removesuffix("eye"))) is None:
        raise SettingsError(f"laterality is {text[:40]!r}; give OD or OS (or R or L).")
    return laterality


def parse_bscan_order(text: str) -> BscanOrder:
    """Parse superior-first or inferior-first, in any case and spacing."""
    if (order := _BSCAN_ORDERS.get(normalize_heading(text))) is None:
        raise SettingsError(f"bscan_order is {text[:40]!r}; give {' or '.join(BscanOrder)}.")
    return order


def parse_pattern(text: str) -> Pattern:
    """Parse a scan pattern's name, in any case."""
    if (pattern := _PATTERNS.get(normalize_heading(text).removesuffix("scan"))) is None:
        raise SettingsError(f"pattern is {text[:40]!r}; give one of {', '.join(Pattern)}.")
    return pattern
