"""How far the located fovea is from the true one, and how much a shifted scan changes C0.

    python -m benchmarks.accuracy.oct.fovea_accuracy --phantoms --heyex HEYEX --duke DukeData/train

A real volume is shifted by cropping one side, and segmented again. Its true fovea is unknown, so its error is
the distance from the fovea of the uncropped volume. In Duke, the fovea is on the middle B-scan.
"""

import argparse
import math
from collections.abc import Iterator
from pathlib import Path
from typing import get_args

import numpy as np
import pandas as pd

from benchmarks.data.real_volumes import load_duke, load_oct_files
from octgauge.core.geometry import Pattern
from octgauge.core.grid_centre import GridCentre
from octgauge.core.results.oct import OctResult
from octgauge.core.scan import OctScan, create_oct_scan
from octgauge.core.segmentation import RETINA, Segmenter
from octgauge.oct.measure import measure_oct
from octgauge.oct.measurement.raster import build_raster
from octgauge.oct.segment import segment_scan
from octgauge.oct.segmentation.loader import load_segmenter
from octgauge.simulation.phantoms.oct import generate_volume_phantom, generate_wide_phantom
from octgauge.simulation.phantoms.retina.diseases import Disease

Record = dict[str, object]
SHIFTS_MM = ((1.0, 0.0), (-0.4, 0.9), (-0.35, -0.35))


def measure_scan(scan: OctScan, segmenter: Segmenter) -> OctResult:
    return measure_oct(scan.geometry, segment_scan(scan, segmenter))


def get_central_um(result: OctResult) -> float:
    return next(row.thickness_um for row in result.thickness if (row.layer, row.sector) == (RETINA, "C0"))


def build_record(name: str, result: OctResult, error_mm: float, unshifted: OctResult | None = None) -> Record:
    is_located = result.grid is GridCentre.FOVEA
    is_compared = is_located and unshifted is not None and unshifted.grid is GridCentre.FOVEA
    return {
        "name": name,
        "located": is_located,
        "error_mm": error_mm if is_located else math.nan,
        "change_um": abs(get_central_um(result) - get_central_um(unshifted)) if is_compared else math.nan,
    }


def crop_scan(scan: OctScan, shift_mm: tuple[float, float]) -> OctScan:
    """Move the scan's centre by removing twice the shift from one side."""
    counts = (
        round(2000 * shift / step)
        for shift, step in zip(shift_mm, (scan.spacing.lateral_um, scan.spacing.bscan_um), strict=True)
    )
    columns, bscans = (slice(count, None) if count >= 0 else slice(count) for count in counts)
    endpoints = scan.geometry.compute_endpoints()[bscans]
    fractions = np.linspace(0, 1, scan.pixels.shape[2])[columns][[0, -1], None]
    return create_oct_scan(
        np.ascontiguousarray(scan.pixels[bscans, :, columns]),
        pattern=Pattern.RASTER,
        spacing=scan.spacing,
        positions_mm=endpoints[:, :1] + fractions * (endpoints[:, 1:] - endpoints[:, :1]),
    )


def evaluate_heyex(directory: Path, segmenter: Segmenter) -> Iterator[Record]:
    for volume in load_oct_files(directory):
        unshifted = measure_scan(volume.scan, segmenter)
        for shift_mm in SHIFTS_MM:
            result = measure_scan(crop_scan(volume.scan, shift_mm), segmenter)
            error_mm = math.dist(result.placement.centre_mm, unshifted.placement.centre_mm)
            yield build_record("HEYEX", result, error_mm, unshifted)


def evaluate_duke(directory: Path, segmenter: Segmenter) -> Iterator[Record]:
    for volume in load_duke(directory):
        result = measure_scan(volume.scan, segmenter)
        yield build_record("Duke", result, abs(result.placement.centre_mm[1]))


def evaluate_phantoms(segmenter: Segmenter, seed: int) -> Iterator[Record]:
    def evaluate_phantom(name, phantom, unshifted=None):
        result = measure_scan(phantom.to_scan(), segmenter)
        centre_mm = np.subtract(result.placement.centre_mm, build_raster(phantom.to_scan().geometry).centre)
        return result, build_record(name, result, math.dist(centre_mm, phantom.fovea_mm), unshifted)

    for disease in (None, *get_args(Disease)):
        unshifted = None
        for fovea_mm in ((0.0, 0.0), *SHIFTS_MM[:2]):
            phantom = generate_volume_phantom(seed, bscans=49, disease=disease, fovea_mm=fovea_mm)
            result, record = evaluate_phantom(disease or "healthy", phantom, unshifted)
            unshifted = unshifted or result
            yield record
    for disease in (None, "severe_edema"):
        yield evaluate_phantom("wide", generate_wide_phantom(seed, bscans=49, width=768, disease=disease))[1]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--heyex", type=Path)
    parser.add_argument("--duke", type=Path)
    parser.add_argument("--phantoms", action="store_true")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--model")
    arguments = parser.parse_args()
    segmenter = load_segmenter(arguments.model)
    records = [
        *(evaluate_heyex(arguments.heyex, segmenter) if arguments.heyex else ()),
        *(evaluate_duke(arguments.duke, segmenter) if arguments.duke else ()),
        *(evaluate_phantoms(segmenter, arguments.seed) if arguments.phantoms else ()),
    ]
    if not records:
        parser.error("Give at least one data set.")
    table = (
        pd.DataFrame(records)
        .groupby("name", sort=False)
        .agg(
            scans=("located", "size"),
            located=("located", "sum"),
            max_error_mm=("error_mm", "max"),
            max_c0_change_um=("change_um", "max"),
        )
    )
    print(table.round(2).to_string())


if __name__ == "__main__":
    main()
