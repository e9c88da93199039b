"""The imaging modalities. This module imports no NumPy, so that the CLI can use it as an option's type."""

from enum import StrEnum


class Modality(StrEnum):
    OCT = "oct"
    OCTA = "octa"
