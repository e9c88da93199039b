"""Combine the en face images of one angiography acquisition into a scan."""

import warnings
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from octgauge.core.errors import ReadError
from octgauge.core.reasons import Reason
from octgauge.core.scan import AngioScan, EnFaceContent, compute_scan_id
from octgauge.readers.decoding.channels import stack_colour_frames, to_grayscale
from octgauge.readers.decoding.pages import Page, decode_file
from octgauge.readers.formats.en_face.file_names import parse_en_face_name
from octgauge.readers.intensity import to_display_uint8
from octgauge.readers.source import ReadResult, ScanSource


@dataclass(frozen=True)
class EnFaceImage:
    """One image of an acquisition. `decode` replaces the decoding of `file` as an image file."""

    file: Path
    slab: str
    content: EnFaceContent
    decode: Callable[[], Page] | None = None


def read_scans(source: ScanSource) -> Iterator[ReadResult]:
    """Read image files that a device named."""
    names = {file: name for file in source.files if (name := parse_en_face_name(file.stem))}
    main = names[source.path]
    images = (EnFaceImage(file, name.slab, name.content) for file, name in names.items())
    return read_acquisition(images, AngioScan("", {}, main.geometry, main.device, main.acquisition_date))


def read_acquisition(images: Iterable[EnFaceImage], template: AngioScan) -> Iterator[ReadResult]:
    """Decode the images of one acquisition.

    Parameters
    ----------
    images
        The first angiogram gives the scan's ID. Of two with one slab and content, only the first is read.
    template
        The scan's geometry, device and date.

    Yields
    ------
    ReadResult
        The scan, then an error for each image that cannot be read.
    """
    arrays: dict[tuple[str, EnFaceContent], np.ndarray] = {}
    main: tuple[Path, Page] | None = None
    failures = {}
    for image in images:
        # A raw slab must not silently replace its unreadable projection-removed variant.
        if (key := (image.slab, image.content)) in arrays or key in failures:
            continue
        try:
            with warnings.catch_warnings(action="ignore"):
                page = image.decode() if image.decode else decode_file(image.file)[0]
        except ReadError as error:
            failures[key] = ReadResult(image.file, error=error)
            continue
        arrays[key] = _convert_for_display(page.displayed, image.content)
        if main is None and image.content is EnFaceContent.ANGIO:
            main = image.file, page
    if main is not None:
        file, page = main
        scan = replace(template, scan_id=compute_scan_id(page.stored), images=arrays)
        yield ReadResult(file, scan=scan, colour=stack_colour_frames([page.displayed]))
    elif not failures:
        message = "These are structural or derived en face images only. Export the angiograms with them."
        raise ReadError(message, Reason.NOT_A_SCAN)
    yield from failures.values()


def _convert_for_display(frame: np.ndarray, content: EnFaceContent) -> np.ndarray:
    if content is not EnFaceContent.FAZ:
        return to_display_uint8(to_grayscale(frame), linear=False)
    # The outline is told from the vessels by its colour.
    return to_display_uint8(frame if frame.ndim == 3 else np.dstack([frame] * 3), linear=False)
