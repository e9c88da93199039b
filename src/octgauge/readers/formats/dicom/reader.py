"""Read DICOM files: Ophthalmic Tomography B-scans, en face angiograms, and secondary captures."""

from collections.abc import Iterator
from pathlib import Path

from pydicom import Dataset

from octgauge.core.errors import ReadError
from octgauge.core.geometry import Pattern
from octgauge.core.reasons import Reason
from octgauge.core.scan import compute_volume_id
from octgauge.readers.formats.dicom.bscans import split_scans
from octgauge.readers.formats.dicom.dataset import (
    count_frames,
    get_instance_number,
    parse_dataset,
    read_head,
    suppress_header_values,
)
from octgauge.readers.formats.dicom.en_face import read_en_face
from octgauge.readers.formats.dicom.header import (
    DicomContent,
    classify_content,
    get_acquisition_date,
    get_device,
    get_laterality,
)
from octgauge.readers.formats.dicom.pixels import decode_frames, invert_monochrome1
from octgauge.readers.formats.image import build_image_read_result, stack_grayscale_frames
from octgauge.readers.geometry import build_oct_scan
from octgauge.readers.header import OctHeader
from octgauge.readers.intensity import to_display_uint8
from octgauge.readers.limits import check_size
from octgauge.readers.source import ReadResult, ScanSource


def read_scans(source: ScanSource) -> Iterator[ReadResult]:
    """Read the files that `group_dicom_files` put together."""
    content = _check_head(source)
    contents = [file.read_bytes() for file in source.files]
    with suppress_header_values():
        datasets = [parse_dataset(contents.pop(0)) for _ in source.files]
        if content is DicomContent.EN_FACE:
            results = list(read_en_face(dict(zip(source.files, datasets, strict=True))))
        elif content is DicomContent.SECONDARY_CAPTURE:
            results = [_read_secondary_capture(source.path, datasets[0])]
        else:
            results = list(_read_bscans(source.path, datasets))
    del datasets  # their pixels would stay in memory while the scan is measured
    yield from results


def _check_head(source: ScanSource) -> DicomContent:
    """Classify the source, and refuse what is no scan or too large before its pixels are read."""
    head = read_head(source.path)
    with suppress_header_values():
        if (content := classify_content(head)) is DicomContent.OTHER:
            message = "This DICOM file is no B-scan or en face angiogram, but a photo, flow volume or report."
            raise ReadError(message, Reason.NOT_A_SCAN)
        check_size(count_frames(head) * len(source.files), head.get("Rows") or 1, head.get("Columns") or 1)
    return content


def _read_secondary_capture(path: Path, dataset: Dataset) -> ReadResult:
    header = OctHeader(
        laterality=get_laterality([dataset]),
        device=get_device(dataset),
        acquisition_date=get_acquisition_date(dataset),
    )
    return build_image_read_result(
        path, [invert_monochrome1(dataset, frame) for frame in decode_frames(dataset)], header
    )


def _read_bscans(path: Path, datasets: list[Dataset]) -> Iterator[ReadResult]:
    if len(datasets) == 1:
        stored = stack_grayscale_frames(decode_frames(datasets[0]))
    else:
        # A file that was copied twice counts once.
        unique = {
            (
                str(dataset.get("SOPInstanceUID")),
                get_instance_number(dataset),
                dataset.get("PixelData"),
            ): dataset
            for dataset in datasets
        }
        datasets = sorted(unique.values(), key=get_instance_number)
        stored = stack_grayscale_frames([frame for dataset in datasets for frame in decode_frames(dataset)])
    scans = split_scans(datasets)
    for number, (indices, header) in enumerate(scans, 1):
        samples = stored[indices] if len(scans) > 1 else stored
        pixels = to_display_uint8(invert_monochrome1(datasets[0], samples))
        # Beside circles, the lines carry the ID of all frames, under which stored reviews know this file.
        scan_id = None if header.pattern is Pattern.CIRCLE else compute_volume_id(stored)
        scan = build_oct_scan(samples, header, pixels=pixels, scan_id=scan_id)
        yield ReadResult(path, str(number) if len(scans) > 1 else "", scan=scan)
