"""Scan types: pixels with their geometry and content-derived ID."""

import hashlib
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from datetime import date
from enum import StrEnum
from typing import Any, Protocol, TypeVar

import numpy as np

from octgauge.core.geometry import (
    AngioGeometry,
    Laterality,
    OctGeometry,
    Pattern,
    Spacing,
    create_oct_geometry,
)


@dataclass(frozen=True, eq=False)
class OctScan:
    """A volume or a single B-scan.

    `pixels` is B-scans x rows x columns in display intensities (not linear): uint8, uint16, or float32 in
    [0, 1]. `device_quality` has one score per B-scan. `acquisition_date` must not reach shareable output.
    """

    scan_id: str
    pixels: np.ndarray
    geometry: OctGeometry
    device: str = ""
    device_quality: np.ndarray | None = None
    acquisition_date: date | None = None

    @property
    def pattern(self) -> Pattern:
        return self.geometry.pattern

    @property
    def spacing(self) -> Spacing:
        return self.geometry.spacing

    @property
    def laterality(self) -> Laterality | None:
        return self.geometry.laterality


def create_oct_scan(
    pixels: np.ndarray,
    *,
    pattern: Pattern = Pattern.LINE,
    spacing: Spacing | None = None,
    device: str = "",
    **geometry_fields: Any,
) -> OctScan:
    """Wrap pixels that need no reader, such as a phantom's.

    Parameters
    ----------
    pixels
        B-scans x rows x columns.
    pattern, spacing, **geometry_fields
        Any field of the geometry class that belongs to `pattern`. They are not validated.
    device
        The device's name.
    """
    geometry = create_oct_geometry(pixels.shape, pattern, spacing=spacing or Spacing(), **geometry_fields)
    return OctScan(compute_volume_id(pixels), pixels, geometry, device)


class EnFaceContent(StrEnum):
    """What an en face image shows."""

    ANGIO = "angio"
    STRUCTURE = "structure"
    VESSEL_TRACE = "vessel_trace"
    DENSITY_MAP = "density_map"
    FAZ = "faz"  # the device's outline, drawn on the retina slab
    FAZ_MASK = "faz_mask"


@dataclass(frozen=True, eq=False)
class AngioScan:
    """One angiography acquisition.

    `images` maps (slab, content) to rows x columns, uint8, uint16, or float32 in [0, 1]; the device's FAZ
    image keeps its colours (rows x columns x RGB). A slab is `superficial`, `deep`, another lower-case name
    that the device gave, or `unknown`. `acquisition_date` must not reach shareable output.
    """

    scan_id: str
    images: Mapping[tuple[str, EnFaceContent], np.ndarray] = field(default_factory=dict)
    geometry: AngioGeometry = field(default_factory=AngioGeometry)
    device: str = ""
    acquisition_date: date | None = None

    @property
    def field_mm(self) -> float | None:
        return self.geometry.field_mm

    @property
    def laterality(self) -> Laterality | None:
        return self.geometry.laterality

    @property
    def slabs(self) -> dict[str, np.ndarray]:
        """The angiograms by slab, the superficial ones first."""
        angiograms = {
            slab: image for (slab, content), image in self.images.items() if content is EnFaceContent.ANGIO
        }
        return dict(sorted(angiograms.items(), key=lambda item: not item[0].startswith("superficial")))


Scan = OctScan | AngioScan
ScanT = TypeVar("ScanT", bound=Scan)


def replace_geometry(scan: ScanT, **changes: Any) -> ScanT:
    """Return a copy of `scan` with `changes` applied to its geometry's fields."""
    return replace(scan, geometry=replace(scan.geometry, **changes))  # type: ignore[arg-type]


class FrameSequence(Protocol):
    """Frames of one shape and dtype, such as a 3-D array or a lazy reader."""

    def __len__(self) -> int: ...

    def __iter__(self) -> Iterator[np.ndarray]: ...


def compute_scan_id(stored: np.ndarray) -> str:
    """Hash a scan's stored samples, so that its ID survives renaming and new releases."""
    return _hash_samples(stored.shape, stored.dtype, [stored])


def compute_volume_id(stored: FrameSequence) -> str:
    """Compute `compute_scan_id` of B-scans x rows x columns. One B-scan gets the ID of its image file."""
    first = next(iter(stored))
    return _hash_samples((len(stored), *first.shape) if len(stored) > 1 else first.shape, first.dtype, stored)


def _hash_samples(shape: tuple[int, ...], dtype: np.dtype, parts: Iterable[np.ndarray]) -> str:
    digest = hashlib.sha256(f"{'x'.join(map(str, shape))}:{dtype.name}:".encode())
    for part in parts:
        digest.update(np.ascontiguousarray(part, dtype.newbyteorder("<")).data)
    return "s" + digest.hexdigest()[:16]
