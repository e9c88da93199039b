"""Encode the files that `--export` adds for one scan. Each format's libraries are imported on demand."""

from collections.abc import Collection, Iterator

from octgauge.core.results.oct import OctResult
from octgauge.core.results.octa import AngioResult
from octgauge.core.scan import AngioScan, OctScan, Scan
from octgauge.results.exports.formats import DATASET_FORMATS, EXPORT_DIRECTORY, ExportFormat


def encode_export_files(
    scan: Scan, result: OctResult | AngioResult, formats: Collection[ExportFormat]
) -> Iterator[tuple[str, bytes]]:
    """Yield each file's name in the output directory, and its content."""
    if not DATASET_FORMATS.isdisjoint(formats):
        for name, content in _encode_dataset(scan, result, with_masks=ExportFormat.MASKS in formats):
            yield f"{EXPORT_DIRECTORY}/{name}", content
    if ExportFormat.NIFTI in formats:
        from octgauge.results.exports.nifti import encode_nifti_files

        for name, content in encode_nifti_files(scan, result):
            yield f"{EXPORT_DIRECTORY}/{ExportFormat.NIFTI}/{scan.scan_id}_{name}", content
    if ExportFormat.FIGURES in formats:
        from octgauge.results.exports.figures import encode_figure_files

        for name, content in encode_figure_files(scan, result):
            yield f"{EXPORT_DIRECTORY}/{ExportFormat.FIGURES}/{scan.scan_id}_{name}", content


def _encode_dataset(
    scan: Scan, result: OctResult | AngioResult, *, with_masks: bool
) -> Iterator[tuple[str, bytes]]:
    from octgauge.results.exports.angiogram_dataset import encode_angiogram_files
    from octgauge.results.exports.dataset import encode_dataset_files

    if isinstance(scan, OctScan) and isinstance(result, OctResult):
        return encode_dataset_files(scan, result.segmentation, with_masks=with_masks)
    assert isinstance(scan, AngioScan) and isinstance(result, AngioResult)
    return encode_angiogram_files(scan, result.segmentation, with_masks=with_masks)
