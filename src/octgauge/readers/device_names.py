"""What devices write into the names of exported files: laterality, field size and acquisition date."""

import re
from datetime import date

from octgauge.core.geometry import Laterality
from octgauge.readers.geometry import FIELD_RANGE_MM, keep_in_range
from octgauge.readers.header import create_acquisition_date, match_laterality

SIZE_PATTERN = r"(\d{1,2}(?:[.,]\d)?) ?(?:mm)? ?x ?(\d{1,2}(?:[.,]\d)?) ?(?:mm)?"
# Names hold birth dates too. Only an acquisition date has a time of day, next to the eye or the protocol.
_DATE_PATTERNS = tuple(
    re.compile(pattern, re.IGNORECASE)
    for pattern in (
        r"_(?P<year>\d{4})(?P<month>\d\d)(?P<day>\d\d)\d{6}_O[DS](?![a-z])",  # Zeiss images
        r"_(?P<month>\d\d?)-(?P<day>\d\d?)-(?P<year>\d{4})_\d\d?-\d\d?-\d\d?_O[DS](?![a-z])",  # Zeiss .img
        r"_O[DS]_(?P<year>\d{4})-(?P<month>\d\d)-(?P<day>\d\d)_\d\d-\d\d-\d\d",  # Optovue
        r"_(?P<year>\d{4})(?P<month>\d\d)(?P<day>\d\d)_\d{6}_Angio",  # Topcon
    )
)


def find_laterality(name: str) -> Laterality | None:
    """Return the last OD or OS that is a word of `name`. A patient's initials would come first."""
    words = re.findall(r"(?<![A-Za-z])O[DS](?![A-Za-z])", name)
    return match_laterality(words[-1]) if words else None


def find_field_size(name: str) -> tuple[float | None, float | None]:
    """Return the width and height in "Angio (6mmx6mm)" or "Angiography 3x3 mm". A bare "3x3" is ignored."""
    match = re.search(rf"angio[a-z]*[ _(-]*{SIZE_PATTERN}(?!\d)", name, re.IGNORECASE)
    match = match or re.search(rf"(?<![\d.,]){SIZE_PATTERN}(?<=mm)", name, re.IGNORECASE)
    if match is None:
        return None, None
    width_mm, height_mm = (
        keep_in_range(float(side.replace(",", ".")), FIELD_RANGE_MM) for side in match.groups()
    )
    return width_mm, height_mm


def find_acquisition_date(name: str) -> date | None:
    """Return the acquisition date in a name that a device gave, never the birth or export date."""
    match = next(filter(None, (pattern.search(name) for pattern in _DATE_PATTERNS)), None)
    return create_acquisition_date(**match.groupdict()) if match else None
