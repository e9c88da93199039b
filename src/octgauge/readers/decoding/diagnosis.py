"""Find out from an image's structure why it could not be decoded."""

import io
from contextlib import suppress

from PIL import ExifTags, Image, TiffImagePlugin

from octgauge.core.errors import ReadError
from octgauge.core.reasons import Reason
from octgauge.readers.limits import MAX_FRAMES

_JPEG_FRAME_MARKERS = set(range(0xC0, 0xD0)) - {0xC4, 0xC8, 0xCC}
_TAIL_BYTES = 64
_TIFF_EXTENT_TAGS = (
    (ExifTags.Base.StripOffsets, ExifTags.Base.StripByteCounts),
    (ExifTags.Base.TileOffsets, ExifTags.Base.TileByteCounts),
)


def explain_decoding_failure(data: bytes) -> ReadError:
    """Return the error for an image that Pillow refused: unsupported, truncated or damaged."""
    if (bit_depth := _read_jpeg_bit_depth(data)) in range(9, 17):
        message = f"{bit_depth}-bit JPEG is not supported. Save the image as 16-bit PNG or TIFF."
        return ReadError(message, Reason.UNSUPPORTED)
    if _is_truncated(data):
        message = f"The image is truncated after {len(data):,} bytes. Copy or export it again."
        return ReadError(message, Reason.TRUNCATED)
    return ReadError("The image is damaged or in a rare encoding. Save it again as 8- or 16-bit PNG or TIFF.")


def _read_jpeg_bit_depth(data: bytes) -> int | None:
    offset = 2 if data.startswith(b"\xff\xd8") else len(data)
    while offset + 4 < len(data) and data[offset] == 0xFF:
        if data[offset + 1] in _JPEG_FRAME_MARKERS:
            return data[offset + 4]
        offset += 2 + int.from_bytes(data[offset + 2 : offset + 4], "big")
    return None


def _is_truncated(data: bytes) -> bool:
    if data.startswith(b"\x89PNG"):
        return b"IEND" not in data[-_TAIL_BYTES:]
    if data.startswith(b"\xff\xd8"):
        return b"\xff\xd9" not in data[-_TAIL_BYTES:]
    if data.startswith(b"BM"):
        return int.from_bytes(data[2:6], "little") > len(data)
    return data.startswith((b"II", b"MM")) and _is_tiff_truncated(data)


def _is_tiff_truncated(data: bytes) -> bool:
    """Whether the first directory, or the pixels of any page, lie beyond the end."""
    if int.from_bytes(data[4:8], "little" if data.startswith(b"II") else "big") >= len(data):
        return True
    with suppress(Exception), Image.open(io.BytesIO(data), formats=["TIFF"]) as image:
        assert isinstance(image, TiffImagePlugin.TiffImageFile)
        for index in range(MAX_FRAMES):
            image.seek(index)
            for offsets, lengths in _TIFF_EXTENT_TAGS:
                extents = zip(image.tag_v2.get(offsets, ()), image.tag_v2.get(lengths, ()), strict=False)
                if any(offset + length > len(data) for offset, length in extents):
                    return True
    return False
