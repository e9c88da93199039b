"""Graded angiograms as a labelled set for `train artifacts`."""

from collections.abc import Iterator

from octgauge.adjudication.datasets.sources import reload_scans
from octgauge.adjudication.study import Study
from octgauge.core.modality import Modality
from octgauge.core.pixels import to_uint8
from octgauge.core.scan import AngioScan
from octgauge.octa.quality.grades import ARTIFACTS
from octgauge.results.exports.dataset import encode_png

GRADE_COLUMNS = ("image", "scan_id", "slab", "case", "grader", *ARTIFACTS)


def select_graded_scans(study: Study) -> list[str]:
    """Return the IDs of the angiograms that have a reviewer's grade which is not in dispute."""
    return [
        scan_id
        for scan_id, review in study.reviews.items()
        if any(grade is not None for grade in review.grades.values())
    ]


def generate_grade_samples(study: Study) -> Iterator[tuple[dict[str, object], dict[str, bytes]]]:
    """Yield each graded slab's cells of `dataset.csv`, and its files by name. A disputed grade is blank."""
    for scan in reload_scans(study.tables, select_graded_scans(study), Modality.OCTA):
        assert isinstance(scan, AngioScan)
        for index, (slab, image) in enumerate(scan.slabs.items()):
            name = f"images/{scan.scan_id}-{index}.png"
            cells: dict[str, object] = {
                "image": name,
                "scan_id": scan.scan_id,
                "slab": slab,
                **study.reviews[scan.scan_id].grades,
            }
            yield cells, {name: encode_png(to_uint8(image))}
