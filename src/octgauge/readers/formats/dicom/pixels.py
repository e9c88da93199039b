"""Decode DICOM pixel data."""

import io

import numpy as np
from pydicom import Dataset, uid
from pydicom.encaps import generate_fragments, generate_frames, parse_basic_offsets
from pydicom.pixels import apply_color_lut, get_decoder, pixel_array
from pydicom.pixels.utils import get_expected_length

from octgauge.core.errors import ReadError
from octgauge.core.reasons import Reason
from octgauge.readers.decoding.channels import drop_equal_channels
from octgauge.readers.decoding.jpeg2000 import decode_jpeg2000_frames, is_grayscale_jpeg2000
from octgauge.readers.formats.dicom.dataset import count_frames
from octgauge.readers.formats.dicom.header import get_device
from octgauge.readers.formats.image import Frames

_CODESTREAM_SIGNATURES = (b"\xff\xd8", b"\xff\x4f\xff\x51", b"\0\0\0\x0cjP  ")
_JPEG2000_SYNTAXES = (uid.JPEG2000, uid.JPEG2000Lossless)
# Pillow reports damaged data, where GDCM may end the process.
_PILLOW_SYNTAXES = (uid.JPEGBaseline8Bit, *_JPEG2000_SYNTAXES)
_EXPORT_ADVICE = "Export again as standard, unencrypted DICOM, or as images; a Cirrus .img file is read too."


def decode_frames(dataset: Dataset) -> Frames:
    """Return each frame's stored samples: rows x columns, with a last axis of RGB unless it is grayscale."""
    _check_pixel_data(dataset)
    scrambled = ReadError(f"The device has scrambled the pixels. {_EXPORT_ADVICE}", Reason.SCRAMBLED)
    syntax = dataset.file_meta.TransferSyntaxUID
    if syntax.is_encapsulated and syntax != uid.RLELossless and not _has_codestream(dataset.PixelData):
        raise scrambled
    try:
        samples = _decode_samples(dataset)
    except (RuntimeError, ReadError):
        if syntax == uid.JPEGExtended12Bit and dataset.BitsStored > 8:
            message = "12-bit JPEG is not supported. Export the scan uncompressed or losslessly compressed."
            raise ReadError(message, Reason.UNSUPPORTED) from None
        if "Zeiss" in get_device(dataset):
            raise scrambled from None
        raise ReadError(
            f"The pixels are damaged or scrambled, and cannot be decoded. {_EXPORT_ADVICE}"
        ) from None
    if dataset.PhotometricInterpretation == "PALETTE COLOR":
        samples = apply_color_lut(samples, dataset)
    samples = samples.astype(samples.dtype.newbyteorder("="), copy=False)
    channels = samples.shape[-1:] if samples.shape[-2:] != (dataset.Rows, dataset.Columns) else ()
    frames = samples.reshape(count_frames(dataset), dataset.Rows, dataset.Columns, *channels)
    return [drop_equal_channels(frame) for frame in frames] if channels else frames


def invert_monochrome1(dataset: Dataset, stored: np.ndarray) -> np.ndarray:
    """Return samples in which larger values are brighter."""
    if dataset.PhotometricInterpretation != "MONOCHROME1":
        return stored
    inverted = 2**dataset.BitsStored - 1 - stored.astype(np.int32)
    return inverted.astype(np.uint8) if stored.itemsize == 1 else inverted


def _check_pixel_data(dataset: Dataset) -> None:
    if not dataset.get("PixelData"):
        if dataset.get("SOPClassUID") == uid.RawDataStorage:
            raise ReadError(
                f"The scan is in its manufacturer's private format. {_EXPORT_ADVICE}", Reason.SCRAMBLED
            )
        if "EncapsulatedDocument" in dataset:
            raise ReadError("This DICOM file is a printout, not a scan.", Reason.NOT_A_SCAN)
        raise ReadError(
            "The DICOM file is truncated before the end of its pixels. Copy it again.", Reason.TRUNCATED
        )
    syntax = dataset.file_meta.TransferSyntaxUID
    if not _has_decoder(syntax):
        raise ReadError(f"The pixels' compression is not supported. {_EXPORT_ADVICE}", Reason.UNSUPPORTED)
    dataset.NumberOfFrames = count_frames(dataset)  # as a plain number, for pydicom
    if not syntax.is_encapsulated and len(dataset.PixelData) < (expected := get_expected_length(dataset)):
        message = f"The file is truncated: it has {len(dataset.PixelData):,} of {expected:,} bytes of pixels."
        raise ReadError(f"{message} Copy it again.", Reason.TRUNCATED)


def _decode_samples(dataset: Dataset) -> np.ndarray:
    syntax, shape = dataset.file_meta.TransferSyntaxUID, (dataset.Rows, dataset.Columns)
    is_plain_uint8 = (dataset.BitsAllocated, dataset.BitsStored, dataset.PixelRepresentation) == (8, 8, 0)
    if syntax in _JPEG2000_SYNTAXES and is_plain_uint8:
        codestreams = list(generate_frames(dataset.PixelData, number_of_frames=dataset.NumberOfFrames))
        if len(codestreams) == dataset.NumberOfFrames and all(
            is_grayscale_jpeg2000(data, *shape) for data in codestreams
        ):
            return decode_jpeg2000_frames(codestreams, *shape)
    is_view = (
        is_plain_uint8 and not syntax.is_encapsulated and dataset.PhotometricInterpretation == "MONOCHROME2"
    )
    return pixel_array(
        dataset, decoding_plugin="pillow" if syntax in _PILLOW_SYNTAXES else "", view_only=is_view
    )


def _has_decoder(syntax: uid.UID) -> bool:
    try:
        return syntax in uid.AllTransferSyntaxes and get_decoder(syntax).is_available
    except NotImplementedError:
        return False


def _has_codestream(pixel_data: bytes) -> bool:
    stream = io.BytesIO(pixel_data)
    parse_basic_offsets(stream)
    return next(generate_fragments(stream)).startswith(_CODESTREAM_SIGNATURES)
