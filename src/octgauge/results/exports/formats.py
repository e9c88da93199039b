"""The values of `--export`."""

from enum import StrEnum

EXPORT_DIRECTORY = "export"


class ExportFormat(StrEnum):
    CSV = "csv"
    MASKS = "masks"
    NIFTI = "nifti"
    FIGURES = "figures"


DATASET_FORMATS = frozenset({ExportFormat.CSV, ExportFormat.MASKS})
