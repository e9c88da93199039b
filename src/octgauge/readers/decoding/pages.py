"""Decode the pages of PNG, JPEG, BMP and TIFF files."""

import io
import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np
from PIL import ExifTags, Image, ImageOps, TiffImagePlugin

from octgauge.core.errors import ReadError
from octgauge.core.reasons import Reason
from octgauge.readers.binary import create_open_error
from octgauge.readers.decoding.channels import drop_equal_channels
from octgauge.readers.decoding.diagnosis import explain_decoding_failure
from octgauge.readers.limits import MAX_FRAME_PIXELS, check_size

_FORMATS = ("PNG", "JPEG", "BMP", "TIFF")
_GRAYSCALE_MODES = ("L", "I", "F", "I;16", "I;16B", "I;16L")
_TIFF_THUMBNAIL_FLAG, _TIFF_MIN_IS_WHITE = 1, 0
# ImageJ saves an inverting lookup table as big-endian 16-bit MinIsWhite, which Pillow does not list.
TiffImagePlugin.OPEN_INFO.setdefault((TiffImagePlugin.MM, 0, (1,), 1, (16,), ()), ("I;16B", "I;16B"))


class Page(NamedTuple):
    """Rows x columns, with a last axis of RGB unless the three channels are equal.

    `stored` determines the scan's ID. `displayed` has the file's orientation and polarity applied.
    """

    stored: np.ndarray
    displayed: np.ndarray


def decode_file(path: Path) -> list[Page]:
    """Decode each page of an image file. Raises ReadError with the cause."""
    try:
        data = path.read_bytes()
    except OSError as error:
        raise create_open_error(error) from error
    if not data:
        raise ReadError("The image file is empty. Copy or export it again.", Reason.EMPTY_FILE)
    return decode_pages(data)


def decode_pages(data: bytes, formats: Sequence[str] = _FORMATS) -> list[Page]:
    """Decode each page of an image in one of Pillow's `formats`. Raises ReadError with the cause."""
    try:
        with Image.open(io.BytesIO(data), formats=list(formats)) as image:
            return [_decode_page(image, data, index) for index in _list_pages(image)]
    except (ReadError, MemoryError):
        raise
    except Image.DecompressionBombError as error:
        message = f"The image claims more than the limit of {MAX_FRAME_PIXELS:,} pixels."
        raise ReadError(message, Reason.TOO_LARGE) from error
    except Exception as error:  # Pillow's decoders raise nearly every built-in type
        raise explain_decoding_failure(data) from error


def read_image_shape(path: Path) -> tuple[int, int, int] | None:
    """Return (pages, rows, columns) from the header alone, or None if it cannot be read."""
    try:
        with warnings.catch_warnings(action="ignore"), Image.open(path, formats=_FORMATS) as image:
            row_count, column_count = image.height, image.width
            return len(_list_pages(image)), row_count, column_count
    except Exception:  # decoding the file reports the cause
        return None


def _list_pages(image: Image.Image) -> list[int]:
    """Return the indices of all pages but thumbnails, with every size checked before any is decoded."""
    check_size(1, image.height, image.width)
    indices, index = [0], 0
    # Not `n_frames`: it follows a chain of any length, and takes a broken one for a complete one.
    while isinstance(image, TiffImagePlugin.TiffImageFile) and image.tag_v2.next:
        index += 1
        check_size(index + 1, 1, 1)
        try:
            image.seek(index)
        except (EOFError, TypeError, SyntaxError, ValueError) as error:
            message = f"The image is truncated or damaged at page {index + 1}. Copy or export it again."
            raise ReadError(message, Reason.TRUNCATED) from error
        if not image.tag_v2.get(ExifTags.Base.NewSubfileType, 0) & _TIFF_THUMBNAIL_FLAG:
            indices.append(index)
            check_size(len(indices), image.height, image.width)
    return indices


def _decode_page(image: Image.Image, data: bytes, index: int) -> Page:
    image.seek(index)
    if image.format in ("JPEG", "MPO"):  # their IDs are those of the upright image; Pillow turns TIFF itself
        ImageOps.exif_transpose(image, in_place=True)
    stored = _decode_samples(image, data, index)
    if image.format == "PNG" and _has_exif(image, data):
        return Page(stored, _apply_orientation(stored, image.getexif().get(ExifTags.Base.Orientation)))
    if isinstance(image, TiffImagePlugin.TiffImageFile) and stored.dtype != np.uint8:
        tags = image.tag_v2  # Pillow inverts MinIsWhite only up to 8 bits
        if tags.get(ExifTags.Base.PhotometricInterpretation) == _TIFF_MIN_IS_WHITE:
            white = (
                np.nanmax(stored)
                if stored.dtype.kind == "f"
                else 2 ** tags[ExifTags.Base.BitsPerSample][0] - 1
            )
            return Page(stored, white - stored)
    return Page(stored, stored)


def _has_exif(image: Image.Image, data: bytes) -> bool:
    """Spares `getexif`, which would decode a 16-bit PNG a second time."""
    return b"eXIf" in data or any(key in image.info for key in ("Raw profile type exif", "xmp"))


def _apply_orientation(frame: np.ndarray, orientation: int | None) -> np.ndarray:
    """Apply an EXIF orientation, 1 to 8."""
    transposed = frame.swapaxes(0, 1) if orientation in (5, 6, 7, 8) else frame
    row_step, column_step = (-1 if orientation in values else 1 for values in ((3, 4, 7, 8), (2, 3, 6, 7)))
    return np.ascontiguousarray(transposed[::row_step, ::column_step])


def _decode_samples(image: Image.Image, data: bytes, index: int) -> np.ndarray:
    if image.mode.startswith("RGB") and ";16" in str(getattr(image, "tile", "")):
        # Pillow keeps only the high byte of 16-bit colour.
        flags = cv2.IMREAD_ANYDEPTH | cv2.IMREAD_COLOR | cv2.IMREAD_IGNORE_ORIENTATION
        _, (bgr,) = cv2.imdecodemulti(np.frombuffer(data, np.uint8), flags, range=(index, index + 1))
        return drop_equal_channels(np.ascontiguousarray(bgr[..., ::-1]))
    if image.mode == "RGB":
        # HEYEX saves grayscale as RGB. Comparing the bands as bytes avoids two thirds of the copying.
        bands = [image.tobytes("raw", band) for band in "RGB"]
        planes = [np.frombuffer(band, np.uint8).reshape(image.height, image.width) for band in bands]
        return planes[0].copy() if bands[0] == bands[1] == bands[2] else np.dstack(planes)
    samples = np.array(image if image.mode in _GRAYSCALE_MODES else image.convert("RGB"))
    return drop_equal_channels(samples.astype(samples.dtype.newbyteorder("="), copy=False))
