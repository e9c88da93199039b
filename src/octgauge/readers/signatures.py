"""Detect a file's format from its first bytes, so that a wrong extension does no harm."""

import re
from pathlib import Path

from octgauge.core.errors import ReadError
from octgauge.core.reasons import Reason
from octgauge.readers.source import FileFormat

_HEAD_BYTES = 1024
_SIGNATURES = {
    FileFormat.IMAGE: (b"\x89PNG\r\n\x1a\n", b"\xff\xd8\xff", b"II*\0", b"MM\0*", b"II+\0", b"MM\0+"),
    FileFormat.HEIDELBERG_VOL: (b"HSF-OCT", b"ep-v"),  # the second is eyepy's
    FileFormat.HEIDELBERG_E2E: (b"CMDb", b"E2EMultipleVolumeFile"),
    FileFormat.TOPCON: (b"FOCT",),
    FileFormat.NUMPY: (b"\x93NUMPY",),
}
_BMP_HEADER_SIZES = (12, 40, 52, 56, 64, 108, 124)
# People remove the outer elements of a HEYEX export to remove the patient.
_HEYEX_ROOT = re.compile(rb"[^<]{0,20}(?:<[?!][^>]*>\s*)*<(?:BODY|Patient|Study|Series)[\s>]")
IMAGE_SUFFIXES = frozenset({".png", ".jpg", ".jpeg", ".bmp", ".tif", ".tiff"})
_SCAN_SUFFIXES = IMAGE_SUFFIXES | {".vol", ".e2e", ".fda", ".fds", ".img", ".npy", ".dcm", ".dicom"}
_EXPORT_AS_IMAGES = "Export the B-scans as DICOM, PNG or TIFF."
_ADVICE_BY_SUFFIXES = {
    (".oct", ".ocu", ".exd", ".xoct", ".opt"): f"This device's own format is not read. {_EXPORT_AS_IMAGES}",
    (".sdb", ".pdb", ".edb"): "This is part of a HEYEX database. Export the scans from HEYEX as E2E or XML.",
    (".zip", ".7z", ".rar", ".tar", ".tgz"): "Archives are not opened. Unpack it first.",
    (".avi", ".mp4", ".mov", ".wmv"): f"Videos are not read. {_EXPORT_AS_IMAGES}",
    (".nii", ".gz", ".nrrd", ".mha", ".mat", ".npz", ".h5"): "Save the volume as .npy or a multi-page TIFF.",
    (".gif", ".webp", ".jp2", ".heic", ".pgm", ".ppm"): "Save the image as PNG, JPEG, BMP or TIFF.",
}


def detect_format(path: Path) -> FileFormat:
    """Return a single file's format; UNKNOWN also if it cannot be opened."""
    try:
        head = _read_head(path)
    except OSError:
        return FileFormat.UNKNOWN
    if head[128:132] == b"DICM":  # first, because its preamble may hold a TIFF header
        return FileFormat.DICOM
    for file_format, signatures in _SIGNATURES.items():
        if head.startswith(signatures):
            return file_format
    if head[:2] == b"BM" and int.from_bytes(head[14:18], "little") in _BMP_HEADER_SIZES:
        return FileFormat.IMAGE
    if b"<HEDX" in head or b"<!DOCTYPE HEDX" in head or _HEYEX_ROOT.match(head):
        return FileFormat.HEIDELBERG_XML
    if head[:2] in (b"\x02\0", b"\x08\0") and b"1.2.840.10008." in head:  # without its preamble
        return FileFormat.DICOM
    # Raw samples have no signature.
    if head and (path.suffix.lower() == ".img" or path.stem.lower().endswith(("_cube_z", "_cube_raw"))):
        return FileFormat.CIRRUS
    return FileFormat.UNKNOWN


def explain_unknown_format(path: Path) -> ReadError:
    """Say why a file of no known format gives no scan, and what to export instead."""
    head, suffix = _read_head(path), path.suffix.lower()
    if not head and suffix in _SCAN_SUFFIXES | {".xml", ""}:
        return ReadError("The file is empty. Copy or export it again.", Reason.EMPTY_FILE)
    for suffixes, advice in _ADVICE_BY_SUFFIXES.items():
        if suffix in suffixes:
            return ReadError(advice, Reason.UNSUPPORTED)
    if suffix in _SCAN_SUFFIXES:
        return ReadError(f"The file lacks the signature of a {suffix} file. Copy or export it again.")
    if suffix == ".xml" and b"<!ENTITY" in head:
        return ReadError("The XML declares entities, which no export does.", Reason.UNSUPPORTED)
    if head.startswith(b"%PDF"):
        return ReadError(f"A PDF is a printout, not a scan. {_EXPORT_AS_IMAGES}", Reason.NOT_A_SCAN)
    return ReadError("The file is in no format that holds scans.", Reason.NOT_A_SCAN)


def _read_head(path: Path) -> bytes:
    with path.open("rb", buffering=0) as stream:
        return stream.read(_HEAD_BYTES)
