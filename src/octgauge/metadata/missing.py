"""The metadata that a scan can lack, what each costs, and how the user supplies it."""

from enum import StrEnum

from octgauge.core.geometry import AngioGeometry, OctGeometry, RasterGeometry


class MissingMetadata(StrEnum):
    """A value without which a scan lacks some measurements. Its flag only fills gaps."""

    consequence: str
    flag: str
    column: str

    def __new__(cls, code: str, consequence: str = "", flag: str = "", column: str = "") -> "MissingMetadata":
        member = str.__new__(cls, code)
        member._value_, member.consequence, member.flag, member.column = code, consequence, flag, column
        return member

    SPACING = (
        "spacing",
        "The pixel spacing is not known, so there are no micrometres.",
        "--spacing AXIALxLATERAL[xBSCAN]",
        "axial_um",
    )
    RASTER_SPACING = (
        "raster_spacing",
        "The spacing across the fundus is not known, so there are no sectors.",
        "--spacing AXIALxLATERALxBSCAN",
        "lateral_um, bscan_um",
    )
    FIELD_WIDTH = (
        "field_width",
        "The field width is not known, so there are no millimetres and no sectors.",
        "--field-mm WIDTH",
        "field_mm",
    )
    LATERALITY = (
        "laterality",
        "The eye is not known, so there are no nasal or temporal sectors.",
        "--laterality OD|OS",
        "laterality",
    )
    BSCAN_ORDER = (
        "bscan_order",
        "The order of the B-scans is not known, so there are no superior or inferior sectors.",
        "--bscan-order superior-first|inferior-first",
        "bscan_order",
    )


def find_missing_metadata(geometry: OctGeometry | AngioGeometry) -> list[MissingMetadata]:
    """List what the user could supply to get more measurements of a scan."""
    laterality = [] if geometry.laterality else [MissingMetadata.LATERALITY]
    if isinstance(geometry, AngioGeometry):
        return laterality if geometry.field_mm else [MissingMetadata.FIELD_WIDTH]
    missing = [] if geometry.spacing.axial_um else [MissingMetadata.SPACING]
    if not isinstance(geometry, RasterGeometry):
        return missing
    if not geometry.is_to_scale:
        return missing or [MissingMetadata.RASTER_SPACING]
    order = [] if geometry.vertical_orientation_known else [MissingMetadata.BSCAN_ORDER]
    return missing + laterality + order
