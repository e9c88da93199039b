"""What `check` returns: its counts at once, and its tables as DataFrames on demand."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING

import numpy as np

from octgauge.core.errors import SettingsError
from octgauge.core.modality import Modality
from octgauge.core.quality import Verdict
from octgauge.core.results.octa import AngioResult
from octgauge.core.segmentation import RETINA, OctSegmentation
from octgauge.pipeline.scan_access import ScanAccess
from octgauge.results.schemas import (
    ANGIOGRAMS,
    BSCANS,
    LESIONS,
    MEASUREMENT_SCHEMAS,
    SCANS,
    THICKNESS,
    VESSELS,
)
from octgauge.results.segmentation_file import get_segmentation_name, load_documented_arrays
from octgauge.results.stored_table import StoredTable

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.figure import Figure
    from nibabel import Nifti1Image

REPORT_PAGE = "report/index.html"


@dataclass(frozen=True, kw_only=True)
class CheckResult:
    """The outcome of `check` or `demo`.

    Attributes
    ----------
    folder
        The directory that holds this run's tables and report.
    counts
        The number of scans with each verdict, without duplicates.
    duplicates, reused
        The number of duplicate scans, and of inputs that an earlier run had processed.
    first_errors
        The path and message of the first few errors.
    notes
        What the user should know or could supply.
    """

    folder: Path
    counts: Mapping[Verdict, int]
    duplicates: int
    reused: int
    first_errors: tuple[tuple[str, str], ...]
    notes: tuple[str, ...]
    _tables: Mapping[str, StoredTable] = field(repr=False)
    _scans: ScanAccess = field(repr=False)
    _temporary_directory: "TemporaryDirectory[str] | None" = field(repr=False)  # deleted with the result

    @property
    def measured(self) -> int:
        """The number of scans that have measurements."""
        return sum(self.counts.values()) - self.counts[Verdict.SKIPPED] - self.counts[Verdict.ERROR]

    @property
    def exit_status(self) -> int:
        """0 if done, 1 if done but some files could not be read, 2 if no scan was measured."""
        return 2 if not self.measured else 1 if self.counts[Verdict.ERROR] else 0

    @property
    def report(self) -> Path:
        """The report's page."""
        return self.folder / REPORT_PAGE

    @property
    def is_temporary(self) -> bool:
        """Whether `folder` is deleted with this object."""
        return self._temporary_directory is not None

    @cached_property
    def scans(self) -> "pd.DataFrame":
        """The table `scans.csv`."""
        return self._tables[SCANS.name].read_frame()

    @cached_property
    def bscans(self) -> "pd.DataFrame":
        """The table `bscans.csv`."""
        return self._tables[BSCANS.name].read_frame()

    @cached_property
    def thickness(self) -> "pd.DataFrame":
        """The table `thickness.csv`."""
        return self._tables[THICKNESS.name].read_frame()

    @cached_property
    def lesions(self) -> "pd.DataFrame":
        """The table `lesions.csv`."""
        return self._tables[LESIONS.name].read_frame()

    @cached_property
    def angiograms(self) -> "pd.DataFrame":
        """The table `angiograms.csv`."""
        return self._tables[ANGIOGRAMS.name].read_frame()

    @cached_property
    def vessels(self) -> "pd.DataFrame":
        """The table `vessels.csv`."""
        return self._tables[VESSELS.name].read_frame()

    def boundaries(self, scan_id: str) -> OctSegmentation:
        """Load a structural scan's boundaries, their expected errors and its lesion mask.

        Parameters
        ----------
        scan_id
            As in `scans`.

        Returns
        -------
        OctSegmentation
            `names`, `boundaries`, `expected_error`, `lesions` and `lesion_names`, in the input's pixels.
        """
        self._get_scans().require_scan(scan_id, Modality.OCT)
        return load_documented_arrays(self.folder / get_segmentation_name(scan_id))

    def load_masks(self, scan_id: str, slab: str | None = None) -> dict[str, np.ndarray]:
        """Load the masks of an angiogram's slab, by default its first.

        Returns
        -------
        dict
            Those of `vessels`, `large_vessels` and `faz` that the slab has: boolean, rows x columns.
        """
        from octgauge.octa.masks import build_slab_masks

        _, result = self._get_scans().load_result(scan_id, Modality.OCTA)
        return build_slab_masks(result.segmentation.slabs[_find_slab_index(result, slab)])

    def build_nifti(self, scan_id: str) -> "dict[str, Nifti1Image]":
        """Build the images that `export="nifti"` writes. The scan's input must still exist.

        Returns
        -------
        dict
            `image`, `layers` and `lesions`, or for an angiogram `SLAB_image` and `SLAB_labels`.
        """
        from octgauge.results.exports.nifti import build_nifti_images

        scans = self._get_scans()
        return build_nifti_images(scans.load_scan(scan_id), scans.load_result(scan_id)[1])

    def plot_overlay(self, scan_id: str, bscan: int | None = None) -> "Figure":
        """Plot a B-scan, by default the one through the grid's centre, with its boundaries and lesions.

        The scan's input must still exist.
        """
        from octgauge.results.figures.overlay import find_central_bscan, plot_overlay

        geometry, result = self._get_scans().load_result(scan_id, Modality.OCT)
        index = find_central_bscan(geometry, result) if bscan is None else bscan
        return plot_overlay(self._scans.load_scan(scan_id), result, index)

    def plot_thickness_map(self, scan_id: str, layer: str = RETINA) -> "Figure":
        """Plot a volume's thickness map of `layer`, with the sector grid and its values."""
        from octgauge.results.figures.thickness_map import plot_thickness_map

        geometry, result = self._get_scans().load_result(scan_id, Modality.OCT)
        return plot_thickness_map(geometry, result, layer)

    def plot_tsnit(self, scan_id: str) -> "Figure":
        """Plot the RNFL profile of a circle scan or a disc cube, with its sector means."""
        from octgauge.results.figures.tsnit import plot_tsnit

        return plot_tsnit(*self._get_scans().load_result(scan_id, Modality.OCT))

    def plot_angiogram(self, scan_id: str, slab: str | None = None) -> "Figure":
        """Plot an angiogram's slab, by default its first, with the FAZ outline.

        The scan's input must still exist.
        """
        from octgauge.results.figures.angiogram import plot_angiogram

        _, result = self._get_scans().load_result(scan_id, Modality.OCTA)
        return plot_angiogram(
            self._scans.load_scan(scan_id), result, result.slabs[_find_slab_index(result, slab)]
        )

    def _get_scans(self) -> ScanAccess:
        """Per-scan files are valid only while no later run has changed the tables."""
        for schema in MEASUREMENT_SCHEMAS:
            self._tables[schema.name].require_unchanged()
        return self._scans


def _find_slab_index(result: AngioResult, slab: str | None) -> int:
    names = [measured.slab for measured in result.slabs]
    if slab is not None and slab not in names:
        raise SettingsError(f"slab is {slab!r}; give one of {', '.join(names)}.")
    return 0 if slab is None else names.index(slab)
