"""The CPU time of each feature at a usual size and at ten times that size.

    python -m benchmarks.speed.feature_scaling [--only TEXT]

A ratio of at most about 10 means that the time grows no faster than the input. Everything runs in this
process on one thread, after a first call that loads the libraries. Preparing the inputs is not timed.
"""

import argparse
import itertools
import tempfile
import time
from collections.abc import Callable
from functools import cache, partial
from pathlib import Path
from unittest.mock import patch

import numpy as np
import pandas as pd

import octgauge
from benchmarks.speed.inputs import write_copies
from benchmarks.tables import print_table
from octgauge.core.geometry import AngioGeometry
from octgauge.core.scan import AngioScan, EnFaceContent, OctScan
from octgauge.oct.measure import measure_oct
from octgauge.oct.segment import segment_scan
from octgauge.oct.segmentation.loader import load_segmenter
from octgauge.octa.measure import measure_angiogram
from octgauge.octa.segment import segment_angiogram
from octgauge.parallel.cores import limit_threads
from octgauge.pipeline.runner import CohortRunner
from octgauge.report.scan_page import build_scan_assets
from octgauge.results.exports.formats import ExportFormat
from octgauge.results.exports.scan_files import encode_export_files
from octgauge.results.segmentation_file import encode_segmentation_file
from octgauge.simulation.phantoms.angiogram import generate_angiogram_phantom
from octgauge.simulation.phantoms.oct import (
    Visit,
    generate_circle_phantom,
    generate_disc_phantom,
    generate_volume_phantom,
)

SCALES = (1, 10)
MIN_TIMED_SECONDS = 0.3
COHORT_SPACING = "3.87x23.4x333"

# Takes the scale and a scratch directory, and returns the call to time.
Feature = Callable[[int, Path], Callable[[], object]]


@cache
def generate_scan(kind: str, scale: int) -> OctScan | AngioScan:
    if kind == "angiogram":
        image = generate_angiogram_phantom(0, size=round(320 * scale**0.5)).image
        return AngioScan("s", {("superficial", EnFaceContent.ANGIO): image}, AngioGeometry(field_mm=3.0))
    if kind == "circle":
        return generate_circle_phantom(width=768 * scale).to_scan()
    if kind == "disc":
        return generate_disc_phantom(bscans=40 * scale, width=200).to_scan()
    return generate_volume_phantom(bscans=25 * scale, disease=("cysts", "subretinal_fluid")).to_scan()


def run_model(scan: OctScan | AngioScan) -> object:
    return segment_scan(scan, load_segmenter(None)) if isinstance(scan, OctScan) else segment_angiogram(scan)


@cache
def bind_measure(kind: str, scale: int) -> Callable[[], object]:
    scan = generate_scan(kind, scale)
    return partial(
        measure_oct if isinstance(scan, OctScan) else measure_angiogram, scan.geometry, run_model(scan)
    )


def define_scan_feature(kind: str, encode: Callable[..., object]) -> Feature:
    """`encode` takes a scan and its result."""
    return lambda scale, _: partial(encode, generate_scan(kind, scale), bind_measure(kind, scale)())


def define_export(kind: str, export: ExportFormat) -> Feature:
    return define_scan_feature(kind, lambda scan, result: list(encode_export_files(scan, result, [export])))


@cache
def check_cohort(scale: int, scratch: Path) -> tuple[Callable[..., object], octgauge.CheckResult]:
    """Check 2 x `scale` eyes with two visits each. Returns the call that repeats it, and the result."""
    directory, rows = scratch / f"cohort-{scale}", []
    directory.mkdir()
    for visit in (0, 1):
        pixels = generate_volume_phantom(bscans=19, width=256, height=320, visit=Visit(number=visit)).pixels
        for eye in range(2 * scale):
            np.save(directory / f"{eye}-{visit}.npy", np.roll(pixels, eye, axis=1))
            rows.append({"path": f"{eye}-{visit}.npy", "participant": f"P{eye}", "visit": visit})
    options = {"spacing": COHORT_SPACING, "laterality": "OD", "bscan_order": "superior-first", "workers": 1}
    run_check = partial(
        octgauge.check, directory, scratch / f"results-{scale}", metadata=pd.DataFrame(rows), **options
    )
    return run_check, run_check()


def prepare_grid_change(scale: int, scratch: Path) -> Callable[[], object]:
    run_check, grids = check_cohort(scale, scratch)[0], itertools.cycle(("scan", "auto"))
    return lambda: run_check(grid=next(grids))


def prepare_corrections(scale: int, scratch: Path) -> Callable[[], object]:
    run_check, result = check_cohort(scale, scratch)
    points = [(scan_id, "first", 9, "ILM", x, 90) for scan_id in result.scans["scan_id"] for x in (100, 150)]
    path = scratch / f"corrections-{scale}.csv"
    pd.DataFrame(points, columns=["scan_id", "reviewer", "bscan", "boundary", "x", "y"]).to_csv(
        path, index=False
    )
    return partial(octgauge.review, run_check().folder, [path])


def prepare_angiogram_crash_test(scale: int, scratch: Path) -> Callable[[], object]:
    inputs = write_copies(scratch / f"angiograms-{scale}", generate_angiogram_phantom(0).image, scale)
    return lambda: octgauge.crashtest(
        inputs, tempfile.mkdtemp(dir=scratch), modality="octa", report=False, workers=1
    )


FEATURES: dict[tuple[str, str], Feature] = {
    ("segmenting layers and lesions", "25 B-scans"): lambda scale, _: partial(
        run_model, generate_scan("volume", scale)
    ),
    ("fovea, sectors, volumes and lesions", "25 B-scans"): lambda scale, _: bind_measure("volume", scale),
    ("segmenting a circle", "768 columns"): lambda scale, _: partial(
        run_model, generate_scan("circle", scale)
    ),
    ("TSNIT of a circle", "768 columns"): lambda scale, _: bind_measure("circle", scale),
    ("TSNIT of a disc cube", "40 B-scans"): lambda scale, _: bind_measure("disc", scale),
    ("segmenting an angiogram", "0.1 Mpx"): lambda scale, _: partial(
        run_model, generate_scan("angiogram", scale)
    ),
    ("vessel metrics and FAZ", "0.1 Mpx"): lambda scale, _: bind_measure("angiogram", scale),
    ("storing a segmentation", "25 B-scans"): define_scan_feature(
        "volume", lambda scan, result: encode_segmentation_file(scan.geometry, result.segmentation)
    ),
    ("report page with redaction", "25 B-scans"): define_scan_feature(
        "volume", partial(build_scan_assets, with_images=True)
    ),
    **{
        (f"--export {export}, {kind}", size): define_export(kind, export)
        for kind, size in (("volume", "25 B-scans"), ("angiogram", "0.1 Mpx"))
        for export in (ExportFormat.MASKS, ExportFormat.NIFTI, ExportFormat.FIGURES)
    },
    ("check after a change of grid", "4 volumes"): prepare_grid_change,
    ("compare-visits", "2 eyes"): lambda scale, scratch: partial(
        octgauge.compare_visits, check_cohort(scale, scratch)[0]().folder, workers=1
    ),
    ("review with corrections and methods", "4 volumes"): prepare_corrections,
    ("crashtest --modality octa", "1 angiogram"): prepare_angiogram_crash_test,
}


def time_call(call: Callable[[], object]) -> float:
    """Return the mean CPU milliseconds of a call."""
    start, call_count = time.process_time(), 0
    while (seconds := time.process_time() - start) < MIN_TIMED_SECONDS:
        call()
        call_count += 1
    return 1000 * seconds / call_count


def time_feature(prepare: Feature, scratch: Path) -> list[float]:
    """Return the CPU milliseconds at each scale, and their ratio."""
    calls = [prepare(scale, scratch) for scale in SCALES]
    calls[0]()
    small_ms, large_ms = map(time_call, calls)
    return [small_ms, large_ms, large_ms / small_ms]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--only", default="", help="time only the features whose name contains this")
    only = parser.parse_args().only
    limit_threads(1)
    in_process = patch.object(CohortRunner, "_should_run_in_process", return_value=True)
    with tempfile.TemporaryDirectory() as scratch, in_process:
        rows = (
            [name, size, *time_feature(prepare, Path(scratch))]
            for (name, size), prepare in FEATURES.items()
            if only in name
        )
        print_table(["feature", "usual size", "CPU ms", "CPU ms at 10 times", "ratio"], rows)


if __name__ == "__main__":
    main()
