"""A scan's stored geometry and segmentation, from which it can be measured again without model or pixels.

The file is a NumPy archive. Its documented arrays are in the pixels of the input image. `metadata` holds the
dataclasses as JSON; their arrays are further members, unless a documented array already has the same values.
"""

import io
import json
import zipfile
import zlib
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from octgauge.core.errors import OutputError
from octgauge.core.geometry import AngioGeometry, Crop, OctGeometry
from octgauge.core.modality import Modality
from octgauge.core.segmentation import OctSegmentation, round_to_stored_precision
from octgauge.results.dataclass_codec import decode_value, encode_value
from octgauge.results.npz import encode_npz

SEGMENTATION_DIRECTORIES = {Modality.OCT: "boundaries", Modality.OCTA: "vessel_maps"}
_FILE_VERSION = 2
_READ_ERRORS = (OSError, ValueError, KeyError, TypeError, EOFError, zipfile.BadZipFile, zlib.error)


class SegmentationFileError(OutputError):
    """A stored segmentation is missing or unreadable."""


class OutdatedSegmentationError(SegmentationFileError):
    """A file of format version 1, which has too little to be measured again."""


@dataclass(frozen=True, eq=False)
class StoredScan:
    """The arguments of `measure_oct` or `measure_angiogram`, as `check` passed them."""

    geometry: Any  # OctGeometry or AngioGeometry
    segmentation: Any  # OctSegmentation or AngioSegmentation


def get_segmentation_name(scan_id: str, modality: Modality | str = Modality.OCT) -> str:
    """Return the file's name in the output directory."""
    return f"{SEGMENTATION_DIRECTORIES[Modality(modality)]}/{scan_id}.npz"


def encode_segmentation_file(
    geometry: OctGeometry | AngioGeometry,
    segmentation: Any,
    *,
    reported: Any = None,
    input_key: str | None = None,
) -> bytes:
    """Serialize a scan's geometry and segmentation without loss.

    Parameters
    ----------
    geometry, segmentation
        Dataclasses of `octgauge.core`, of either modality.
    reported
        The segmentation that a structural scan's documented arrays show, if measuring has adjusted it.
    input_key
        A digest of everything that the segmentation depends on, for `load_reusable_segmentation`.
    """
    arrays: dict[str, np.ndarray] = {}
    metadata = {
        "format_version": _FILE_VERSION,
        "geometry": encode_value(geometry, "geometry", arrays),
        "segmentation": encode_value(segmentation, "segmentation", arrays),
    }
    documented = {}
    if isinstance(geometry, OctGeometry):
        documented = _build_documented_arrays(reported or segmentation, geometry.crop)
        for name, recovered in _recover_arrays(documented, geometry).items():
            if name in arrays and _is_identical(arrays[name], recovered):
                del arrays[name]
    members = documented | arrays | {"metadata": np.array(json.dumps(metadata).encode())}
    # NumPy drops the comment when it saves, so a file that a user has edited is never reused.
    return encode_npz(members, comment=input_key or "")


def load_segmentation_file(path: Path) -> StoredScan:
    """Load what `encode_segmentation_file` stored.

    Raises
    ------
    OutdatedSegmentationError
        For a file of format version 1.
    SegmentationFileError
        For a missing or corrupt file, or one of a later version.
    """
    return _decode_file(_read_arrays(path), path)


def _decode_file(arrays: dict[str, np.ndarray], path: Path) -> StoredScan:
    if "metadata" not in arrays:
        raise OutdatedSegmentationError(
            f"{path} was written by octgauge 0.1 and cannot be measured again. Run check again first."
        )
    try:
        metadata = json.loads(arrays["metadata"].item())
        if metadata["format_version"] > _FILE_VERSION:
            raise SegmentationFileError(f"{path} was written by a newer octgauge. Upgrade to use it.")
        geometry = decode_value(metadata["geometry"], arrays)
        if isinstance(geometry, OctGeometry):
            arrays = _recover_arrays(arrays, geometry) | arrays
        return StoredScan(geometry, decode_value(metadata["segmentation"], arrays))
    except _READ_ERRORS as error:
        raise _build_read_error(path) from error


def load_segmentation(directory: Path, scan_id: str, modality: Modality | str = Modality.OCT) -> StoredScan:
    """Load a scan of a results directory with `load_segmentation_file`."""
    return load_segmentation_file(directory / get_segmentation_name(scan_id, modality))


def load_reusable_segmentation(path: Path, input_key: str | None) -> Any | None:
    """Return the file's segmentation if it was computed from the same inputs, else None."""
    if input_key is None:
        return None
    try:
        # Read at once: on Windows an open file would keep the main process from replacing it.
        with np.load(io.BytesIO(path.read_bytes())) as archive:
            is_current = archive.zip.comment == input_key.encode()
            return _decode_file(dict(archive), path).segmentation if is_current else None
    except (SegmentationFileError, *_READ_ERRORS):
        return None


def load_documented_arrays(path: Path) -> OctSegmentation:
    """Load a structural scan's documented arrays, in the input image's pixels, from any format version."""
    arrays = _read_arrays(path)
    return OctSegmentation(
        tuple(arrays["names"].tolist()),
        arrays["boundaries"],
        arrays["expected_error"],
        lesions=arrays.get("lesions"),
        lesion_names=tuple(arrays["lesion_names"].tolist()) if "lesions" in arrays else (),
    )


def _read_arrays(path: Path) -> dict[str, np.ndarray]:
    try:
        with np.load(path) as archive:
            return dict(archive)
    except _READ_ERRORS as error:
        raise _build_read_error(path) from error


def _build_read_error(path: Path) -> SegmentationFileError:
    return SegmentationFileError(f"{path} is missing or corrupt. Run check again to restore it.")


def _build_documented_arrays(segmentation: OctSegmentation, crop: Crop | None) -> dict[str, np.ndarray]:
    boundaries, error, lesions = segmentation.boundaries, segmentation.expected_error, segmentation.lesions
    if error is None:
        error = np.full_like(boundaries, np.nan)
    if crop is not None:
        columns = crop.left, crop.full_width - crop.left - boundaries.shape[-1]
        boundaries, error = (
            np.pad(array, ((0, 0), (0, 0), columns), constant_values=np.nan)
            for array in (boundaries + crop.top, error)
        )
        if lesions is not None:
            lesions = np.pad(
                lesions, ((0, 0), (crop.top, crop.full_height - crop.top - lesions.shape[1]), columns)
            )
    arrays = {
        "names": np.array(segmentation.names),
        "boundaries": round_to_stored_precision(boundaries),
        "expected_error": round_to_stored_precision(error),
    }
    if lesions is not None:
        arrays |= {"lesions": lesions, "lesion_names": np.array(segmentation.lesion_names)}
    return arrays


def _recover_arrays(documented: dict[str, np.ndarray], geometry: OctGeometry) -> dict[str, np.ndarray]:
    """Undo the crop's offset: the segmentation's arrays, as far as the documented ones hold them."""
    arrays = {
        name: documented[name] for name in ("boundaries", "expected_error", "lesions") if name in documented
    }
    if (crop := geometry.crop) is not None:
        _, row_count, column_count = geometry.shape
        arrays = {name: array[..., crop.left : crop.left + column_count] for name, array in arrays.items()}
        arrays["boundaries"] = arrays["boundaries"] - crop.top
        if "lesions" in arrays:
            arrays["lesions"] = arrays["lesions"][:, crop.top : crop.top + row_count]
    return {f"segmentation.{name}": np.ascontiguousarray(array) for name, array in arrays.items()}


def _is_identical(first: np.ndarray, second: np.ndarray) -> bool:
    return first is second or (first.dtype == second.dtype and np.array_equal(first, second, equal_nan=True))
