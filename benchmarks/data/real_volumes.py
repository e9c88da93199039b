"""Loaders of the development sets as volumes. Their terms allow evaluation only."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import groupby
from pathlib import Path

import numpy as np
from PIL import Image

from octgauge.core.geometry import Laterality, Pattern, Spacing
from octgauge.core.scan import OctScan, create_oct_scan
from octgauge.loading import LoadedScan, load_scans
from octgauge.readers.discovery import discover_sources

HCMS_SPACING = Spacing(3.87, 5.8, 123.6)
HCMS_REGIONS = (1, 2, 3, 4, 5, 7, 8, 9)  # the first region below each of our boundaries
DUKE_SPACING = Spacing(3.87, 11.3)
# Chiu et al. 2015 traced the foveal B-scan and five on each side, of 61 that are about 0.122 mm apart.
DUKE_OFFSETS_MM = 0.122 * np.array([-20, -15, -10, -5, -2, 0, 2, 5, 10, 15, 20])


@dataclass(frozen=True)
class Volume:
    """`boundaries` are the graders' (B-scans x 8 x columns), or None."""

    name: str
    scan: OctScan
    boundaries: np.ndarray | None = None
    path: Path | None = None


def load_oct_files(path: Path) -> Iterator[Volume]:
    """Load the structural scans of a file or directory, named by their directory."""
    for source in discover_sources([path]):
        for loaded in load_scans(source):
            if isinstance(loaded, LoadedScan) and isinstance(loaded.scan, OctScan):
                yield Volume(source.path.parent.name, loaded.scan, path=source.path)


def load_hcms(directory: Path) -> Iterator[Volume]:
    """Load the complete volumes. Their eye and B-scan order are not stated, and no figure depends on them."""
    for name, group in groupby(sorted(directory.glob("img/*.png")), key=lambda path: path.name[:6]):
        paths = list(group)
        if len(paths) < 49:
            continue
        pixels = np.stack([Image.open(path) for path in paths])
        masks = (np.asarray(Image.open(directory / "mask" / path.name)) for path in paths)
        scan = create_oct_scan(pixels, pattern=Pattern.RASTER, spacing=HCMS_SPACING, laterality=Laterality.OD)
        yield Volume(name, scan, np.stack([_trace_mask(mask, HCMS_REGIONS) for mask in masks]))


def load_duke(directory: Path) -> Iterator[Volume]:
    """Load each patient's eleven traced B-scans as one sparse raster."""
    for name, group in groupby(sorted(directory.glob("img/*.npy")), key=lambda path: path.name[:10]):
        paths = list(group)
        pixels = np.rint([np.load(path) for path in paths]).astype(np.uint8)
        width_mm = (pixels.shape[2] - 1) * DUKE_SPACING.lateral_um / 1000
        positions_mm = np.array([[(0, y), (width_mm, y)] for y in DUKE_OFFSETS_MM])
        scan = create_oct_scan(
            pixels,
            pattern=Pattern.RASTER,
            spacing=DUKE_SPACING,
            positions_mm=positions_mm,
            laterality=Laterality.OD,
        )
        masks = (np.load(directory / "mask" / path.name) for path in paths)
        yield Volume(name, scan, np.stack([_trace_mask(mask, range(1, 9)) for mask in masks]))


def _trace_mask(mask: np.ndarray, regions: range | tuple[int, ...]) -> np.ndarray:
    """A boundary is the first row of its region, where a shallower region lies right above; else NaN."""
    columns = np.arange(mask.shape[1])
    boundaries = []
    for region in regions:
        first = (
            (mask >= region).argmax(axis=0) if regions is HCMS_REGIONS else (mask == region).argmax(axis=0)
        )
        boundaries.append(np.where((first > 0) & (mask[first - 1, columns] < region), first, np.nan))
    return np.array(boundaries, np.float32)
