"""PNG, JPEG, BMP and TIFF files: single, with several pages, or as a directory of B-scans."""

import warnings
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from octgauge.core.errors import ReadError
from octgauge.core.scan import compute_volume_id
from octgauge.readers.decoding.channels import stack_colour_frames, to_grayscale
from octgauge.readers.decoding.pages import Page, decode_file
from octgauge.readers.formats.en_face.file_names import infer_slab_from_name
from octgauge.readers.frames import LazyFrames
from octgauge.readers.geometry import build_oct_scan
from octgauge.readers.header import OctHeader
from octgauge.readers.intensity import to_display_uint8
from octgauge.readers.limits import check_size
from octgauge.readers.source import FileFormat, ReadResult, ScanSource
from octgauge.readers.stacks import check_numbering

Frames = Sequence[np.ndarray] | np.ndarray


def read_scans(source: ScanSource) -> Iterator[ReadResult]:
    """Read an image file, or a directory's stack of B-scans."""
    with warnings.catch_warnings(action="ignore"):  # Pillow warns about metadata that is not used
        if source.format is FileFormat.STACK:
            check_numbering(source.files)
            result = _read_stack(source)
        else:
            result = _build_from_pages(source.path, decode_file(source.path))
    yield result


def read_pages(path: Path) -> list[np.ndarray]:
    """Read each page as displayed: rows x columns, with a last axis of RGB unless the channels are equal."""
    with warnings.catch_warnings(action="ignore"):
        return [page.displayed for page in decode_file(path)]


def read_image(path: str | Path) -> np.ndarray:
    """Read an image's first page in display intensities: uint8, rows x columns."""
    return to_display_uint8(to_grayscale(read_pages(Path(path))[0]))


def read_bscan_files(files: Sequence[Path]) -> np.ndarray:
    """Read one frame from each file, as grayscale B-scans x rows x columns.

    Raises
    ------
    ReadError
        If any file fails, since the B-scans after it would be displaced.
    """
    with warnings.catch_warnings(action="ignore"):
        return _stack_files(files, _decode_bscan_file(files, 0))


def build_image_read_result(path: Path, frames: Frames, header: OctHeader | None = None) -> ReadResult:
    """Build the result for frames whose format does not say what they show."""
    volume = stack_grayscale_frames(frames)
    scan = build_oct_scan(
        _select_id_samples(frames, volume), header or OctHeader(), pixels=to_display_uint8(volume)
    )
    colour, slab = stack_colour_frames(frames), infer_slab_from_name(path.stem)
    return ReadResult(path, scan=scan, modality_assumed=True, colour=colour, slab=slab)


def stack_grayscale_frames(frames: Frames) -> np.ndarray:
    """Return grayscale B-scans x rows x columns. Frames of another size or depth raise ReadError."""
    check_size(len(frames), *frames[0].shape[:2])
    if isinstance(frames, np.ndarray) and frames.ndim == 3:
        return np.ascontiguousarray(frames)
    for index, frame in enumerate(frames):
        _check_frame(frame, frames[0], index, len(frames))
    return np.stack([to_grayscale(frame) for frame in frames])


def _select_id_samples(frames: Frames, volume: np.ndarray) -> np.ndarray:
    """A single colour image is identified with its colours, a volume without."""
    return frames[0][None] if len(frames) == 1 else volume


def _build_from_pages(path: Path, pages: Sequence[Page]) -> ReadResult:
    result = build_image_read_result(path, [page.displayed for page in pages])
    if result.scan is None or all(page.stored is page.displayed for page in pages):
        return result
    stored = [page.stored for page in pages]
    scan_id = compute_volume_id(_select_id_samples(stored, stack_grayscale_frames(stored)))
    return replace(result, scan=replace(result.scan, scan_id=scan_id))


def _read_stack(source: ScanSource) -> ReadResult:
    first = _decode_bscan_file(source.files, 0)
    if first.displayed.ndim == 2 and first.stored is first.displayed:
        return build_image_read_result(source.path, _stack_files(source.files, first))
    # Colour and the stored samples are needed too, so every page is kept.
    check_size(len(source.files), *first.displayed.shape[:2])
    return _build_from_pages(
        source.path, [_decode_bscan_file(source.files, index) for index in range(len(source.files))]
    )


def _stack_files(files: Sequence[Path], first: Page) -> np.ndarray:
    def read_frame(index: int) -> np.ndarray:
        frame = (_decode_bscan_file(files, index) if index else first).displayed
        _check_frame(frame, first.displayed, index, len(files))
        return to_grayscale(frame)

    check_size(len(files), *first.displayed.shape[:2])
    return LazyFrames(len(files), read_frame).to_array(threaded=True)


def _decode_bscan_file(files: Sequence[Path], index: int) -> Page:
    try:
        page, *further_pages = decode_file(files[index])
        if further_pages:
            raise ReadError("It has several pages, so it is a volume of its own. Move it elsewhere.")
    except ReadError as error:
        raise ReadError(f"Image {index + 1} of {len(files)}: {error}", error.reason) from error
    return page


def _check_frame(frame: np.ndarray, first: np.ndarray, index: int, frame_count: int) -> None:
    if (frame.shape[:2], frame.dtype) != (first.shape[:2], first.dtype):
        raise ReadError(
            f"Image {index + 1} of {frame_count} is {_describe_frame(frame)}, but the first is "
            f"{_describe_frame(first)}. The B-scans of a volume must be alike: move other images elsewhere."
        )


def _describe_frame(frame: np.ndarray) -> str:
    return f"{frame.shape[1]} x {frame.shape[0]} pixels of {frame.dtype.itemsize * 8} bits"
