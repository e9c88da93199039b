"""The enumerated options of `check`. This module is light, so that the CLI can import it."""

from enum import StrEnum


class VesselMethod(StrEnum):
    NETWORK = "network"
    OTSU = "otsu"
    LOCAL_MEAN = "local-mean"


class ReportImages(StrEnum):
    """Which scans have images in the report. All have their numbers there."""

    WORST = "worst"
    ALL = "all"
    NONE = "none"
