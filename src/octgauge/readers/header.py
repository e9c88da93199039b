"""What a file states about a structural scan, in the form that all readers share."""

import re
from dataclasses import dataclass, field
from datetime import date, timedelta

import numpy as np

from octgauge.core.geometry import Anatomy, BscanOrder, Laterality, Pattern, Point, Spacing

_LATERALITIES = dict.fromkeys(("OD", "R", "RE", "RIGHT"), Laterality.OD)
_LATERALITIES |= dict.fromkeys(("OS", "L", "LE", "LEFT"), Laterality.OS)
_DISC_WORDS = re.compile(
    r"(?<![a-z])((angio|optic)?dis[ck]|onh|optic ?nerve|(?<!radial )peripapillary)(?![a-z])"
)
_MACULA_WORDS = re.compile(r"(?<![a-z])(mac|macular?|foveal?)(?![a-z])")
_WIDE_WORDS = re.compile(r"(?<![a-z])(wide(field)?|panomap)(?![a-z])")
# Earlier dates are placeholders: the first commercial OCT device was sold in 1996.
_ACQUISITION_YEARS = range(1996, 2100)
_FILETIME_EPOCH, _FILETIME_TICKS_PER_DAY = date(1601, 1, 1), 86400 * 10**7


@dataclass(frozen=True, eq=False, kw_only=True)
class OctHeader:
    """Unvalidated header values; None where the file has none.

    Attributes
    ----------
    pattern
        The pattern that the file names. Positions overrule it, except for circles.
    positions
        B-scans x (first column, last column) x (x, y) in fundus coordinates: millimetres, or any unit if
        `positions_are_relative`.
    bscan_order
        The order of a raster without positions.
    column_direction
        For a raster without positions, the unit vector from its first column to its last.
    vertical_orientation_known, horizontal_orientation_known
        False if the sign of that axis in `positions` or `column_direction` is arbitrary.
    device_centre
        The device's foveal centre, in the coordinates of `positions`.
    device_centre_index
        The same as a fractional (B-scan, column) index.
    circle_start
        A circle's (TSNIT angle of column 0 in degrees, direction as 1 or -1).
    standard_bscans
        From `select_standard_circles`; `spacing` and `lateral_deg` describe those circles.
    device_quality
        One score per B-scan, NaN where there is none.
    """

    pattern: Pattern | None = None
    spacing: Spacing = field(default_factory=Spacing)
    spacing_source: str = "file"
    lateral_deg: float | None = None
    positions: np.ndarray | None = None
    positions_are_relative: bool = False
    bscan_order: BscanOrder | None = None
    column_direction: tuple[int, int] = (1, 0)
    vertical_orientation_known: bool = True
    horizontal_orientation_known: bool = True
    device_centre: Point | None = None
    device_centre_index: tuple[float, float] | None = None
    circle_start: tuple[float, int] | None = None
    standard_bscans: tuple[int, ...] | None = None
    laterality: Laterality | None = None
    anatomy: Anatomy = Anatomy.UNKNOWN
    device: str = ""
    device_quality: np.ndarray | None = None
    acquisition_date: date | None = None


def match_laterality(text: object) -> Laterality | None:
    """Return the laterality that `text` spells (OD, R, right, ...), or None."""
    return _LATERALITIES.get(str(text).strip("\0 ").upper())


def match_anatomy(text: str) -> Anatomy:
    """Return the anatomy that a protocol's name mentions, such as "Optic Disc Cube 200x200"."""
    is_disc, is_macula, is_wide = (
        words.search(text.lower()) for words in (_DISC_WORDS, _MACULA_WORDS, _WIDE_WORDS)
    )
    if is_wide or (is_disc and is_macula):
        return Anatomy.WIDE
    return Anatomy.DISC if is_disc else Anatomy.MACULA if is_macula else Anatomy.UNKNOWN


def create_acquisition_date(year: float | str, month: float | str, day: float | str) -> date | None:
    """Return the date, or None if it is invalid or a placeholder."""
    try:
        return date(int(year), int(month), int(day)) if int(year) in _ACQUISITION_YEARS else None
    except (ValueError, OverflowError):
        return None


def convert_filetime(ticks: int) -> date | None:
    """Convert a Windows FILETIME to an acquisition date in UTC, or None if it is a placeholder."""
    try:
        day = _FILETIME_EPOCH + timedelta(days=ticks // _FILETIME_TICKS_PER_DAY)
    except OverflowError:
        return None
    return create_acquisition_date(day.year, day.month, day.day)
