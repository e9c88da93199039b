"""Corrected B-scans as a labelled set for `train layers`."""

from collections.abc import Iterator

import numpy as np

from octgauge.adjudication.datasets.sources import reload_scans
from octgauge.adjudication.study import Study
from octgauge.core.modality import Modality
from octgauge.core.scan import OctScan
from octgauge.core.segmentation import OctSegmentation
from octgauge.results.exports.dataset import (
    encode_boundary_table,
    encode_lesion_mask,
    encode_png,
    get_bscan_file_names,
)
from octgauge.results.review_schema import Decision

BSCAN_COLUMNS = ("image", "boundaries", "lesions", "scan_id", "bscan", "case", "grader")


def select_corrected_scans(study: Study) -> list[str]:
    """Return the IDs of the scans with a corrected B-scan, unless they are rejected or in dispute."""
    return [
        scan_id
        for scan_id, scan in study.corrected_scans.items()
        if (scan.resolved.corrections.boundaries or scan.resolved.corrections.dismissed_lesions)
        and not scan.resolved.disputes
        and study.inclusion.decision[scan_id] in ("", Decision.ACCEPT)
    ]


def generate_bscan_samples(study: Study) -> Iterator[tuple[dict[str, object], dict[str, bytes]]]:
    """Yield each corrected B-scan's cells of `dataset.csv`, and its files by name.

    A B-scan has boundaries if any was redrawn, and a lesion mask if a lesion was dismissed.
    """
    for scan in reload_scans(study.tables, select_corrected_scans(study), Modality.OCT):
        assert isinstance(scan, OctScan)
        corrections = study.get_corrections(scan.scan_id)
        segmentation = study.load_corrected_scan(scan.scan_id).segmentation
        redrawn = {correction.bscan for correction in corrections.boundaries}
        dismissed = {dismissal.bscan for dismissal in corrections.dismissed_lesions}
        for index in sorted(redrawn | dismissed):
            names = get_bscan_file_names(scan.scan_id, index)
            contents = {"image": encode_png(scan.pixels[index])}
            if index in redrawn:
                boundaries = _get_trusted_boundaries(segmentation, index)
                contents["boundaries"] = encode_boundary_table(segmentation.names, boundaries)
            if index in dismissed:
                contents["lesions"] = encode_lesion_mask(
                    segmentation.lesions[index], segmentation.lesion_names
                )
            cells = {
                "scan_id": scan.scan_id,
                "bscan": index,
                **{column: names[column] for column in contents},
            }
            yield cells, {names[column]: content for column, content in contents.items()}


def _get_trusted_boundaries(segmentation: OctSegmentation, index: int) -> np.ndarray:
    """Return a B-scan's boundaries, without those that are too uncertain to measure and were not redrawn."""
    boundaries = segmentation.boundaries[index]
    if segmentation.excluded is None or segmentation.corrected is None:
        return boundaries
    return np.where(
        segmentation.excluded[index, :, None] & ~segmentation.corrected[index], np.nan, boundaries
    )
