"""How `check` sorts held-out scans, degraded and turned ones, screen exports and images that are no scan.

python -m benchmarks.accuracy.triage_accuracy ../shared/data [--bscans DIRECTORY]... [--others DIRECTORY]...
"""

import argparse
from collections import Counter
from collections.abc import Iterable, Iterator
from enum import StrEnum
from itertools import pairwise
from pathlib import Path

import cv2
import numpy as np

from octgauge.core.errors import ReadError
from octgauge.core.pixels import to_float32
from octgauge.core.reasons import Reason
from octgauge.core.scan import AngioScan
from octgauge.datasets.layers import load_layer_set
from octgauge.datasets.unlabelled import Pool, split_images_by_patient
from octgauge.datasets.vessels import load_masked_angiograms
from octgauge.octa.quality.grades import IMAGE_ARTIFACTS
from octgauge.readers.formats.image import build_image_read_result, read_image, read_pages
from octgauge.simulation.degradations.angiogram.artifacts import simulate_artifact
from octgauge.simulation.degradations.bscan import FAMILIES
from octgauge.simulation.degradations.ladders import HARSH
from octgauge.simulation.phantoms import non_scans
from octgauge.simulation.phantoms.screenshot import generate_figure, generate_screenshot
from octgauge.triage.captions import FLAT_RANGE
from octgauge.triage.identify import identify_scans

SEED = 1  # training draws its images from seed 0
CROP_TOLERANCE_PX = 4
Sample = tuple[np.ndarray, np.ndarray]  # a image, and the scan in it


class Outcome(StrEnum):
    BSCAN = "B-scan"
    ANGIOGRAM = "angiogram"
    ROTATED = "not upright"
    PANELS = "two scans"
    SKIPPED = "not a scan"
    WRONG_CROP = "wrong crop"


def classify_outcome(image: np.ndarray, expected_scan: np.ndarray) -> Outcome:
    try:
        scan, *others = identify_scans(build_image_read_result(Path("image.png"), [image]))
    except ReadError as error:
        return Outcome.ROTATED if error.reason is Reason.WRONG_ORIENTATION else Outcome.SKIPPED
    if len(others) == 1:
        return Outcome.PANELS
    pixels = next(iter(scan.slabs.values())) if isinstance(scan, AngioScan) else scan.pixels[0]
    too_large = np.subtract(pixels.shape, expected_scan.shape[:2]).max() > CROP_TOLERANCE_PX
    if (
        others
        or too_large
        or np.subtract(get_unpadded_shape(expected_scan), pixels.shape).max() > CROP_TOLERANCE_PX
    ):
        return Outcome.WRONG_CROP
    return Outcome.ANGIOGRAM if isinstance(scan, AngioScan) else Outcome.BSCAN


def get_unpadded_shape(scan: np.ndarray) -> tuple[int, int]:
    """Rows and columns that are all black or all white at the edge may be cut off."""
    padding = (scan <= FLAT_RANGE) | (scan >= 255 - 4 * FLAT_RANGE)
    return cv2.boundingRect((~np.atleast_3d(padding).all(axis=2)).view(np.uint8))[:1:-1]


def pair_plain_images(images: Iterable[np.ndarray]) -> Iterator[Sample]:
    for image in images:
        stored = cv2.convertScaleAbs(image, alpha=255) if image.dtype.kind == "f" else image
        yield np.ascontiguousarray(stored), stored


def pair_screenshots(scans: list[np.ndarray], rng: np.random.Generator, inset: bool) -> Iterator[Sample]:
    return ((generate_screenshot(scan, rng, inset=inset).image, scan) for scan in scans)


def add_black_band(bscan: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    banded, start = bscan.copy(), int(rng.uniform(0.15, 0.8) * bscan.shape[1])
    banded[:, start : start + rng.integers(4, 50)] = 0
    return banded


def generate_figures(scans: list[np.ndarray], rng: np.random.Generator) -> Iterator[np.ndarray]:
    for first, second in pairwise(rng.permutation(len(scans))):
        panels = [scans[first], cv2.resize(scans[second], scans[first].shape[::-1])]
        gutter = int(rng.choice([0, 4, 12])), int(rng.choice([0, 255]))
        yield generate_figure(panels, int(rng.integers(1, 3)), *gutter)


def generate_groups(arguments: argparse.Namespace) -> Iterator[tuple[str, Outcome, Iterable[Sample]]]:
    data, rng = arguments.data, np.random.default_rng(SEED)
    pool = Pool.TEST if arguments.split == "test" else Pool.CALIBRATION
    files = [file for name in ("kermany", "octdl") for file in split_images_by_patient(data / name, pool)]
    files += [scan.image for scan in load_layer_set(data / "miami").scans if scan.split == arguments.split]
    bscans = held_out = [read_image(file) for file in files]
    yield "held-out B-scans", Outcome.BSCAN, pair_plain_images(bscans)
    for severity in (3, 5):
        degraded = (
            FAMILIES[family].apply(to_float32(image), steps[severity - 1], rng)
            for image in bscans[::4]
            for family, steps in HARSH.steps.items()
        )
        yield f"… every family at `harsh` {severity}", Outcome.BSCAN, pair_plain_images(degraded)
    yield "… upside down", Outcome.ROTATED, pair_plain_images(image[::-1] for image in bscans)
    yield (
        "… sideways",
        Outcome.ROTATED,
        pair_plain_images(np.rot90(image, rng.choice([1, 3])) for image in bscans),
    )
    yield "… in generated screen exports", Outcome.BSCAN, pair_screenshots(bscans, rng, inset=False)
    for directory in arguments.bscans:
        bscans = [read_image(file) for file in sorted(directory.iterdir())]
        yield f"B-scans of `{directory.name}`", Outcome.BSCAN, pair_plain_images(bscans)
        yield "… upside down", Outcome.ROTATED, pair_plain_images(image[::-1] for image in bscans)
    sets = (load_masked_angiograms(data / name) for name in ("rossa", "coips", "synthetic-octa"))
    angiograms = [
        entry.read_pixels() for entries in sets for entry in entries if entry.split == arguments.split
    ]
    yield "held-out angiograms", Outcome.ANGIOGRAM, pair_plain_images(angiograms)
    degraded = (
        simulate_artifact(image, name, 3, rng) for image in angiograms[::4] for name in IMAGE_ARTIFACTS
    )
    yield "… every artifact at grade 3", Outcome.ANGIOGRAM, pair_plain_images(degraded)
    yield "… in generated screen exports", Outcome.ANGIOGRAM, pair_screenshots(angiograms, rng, inset=True)
    for name, export in (
        ("black on white", lambda image: 255 - image),
        ("in false color", lambda image: cv2.applyColorMap(image, cv2.COLORMAP_JET)[..., ::-1]),
        ("with a black band", lambda image: add_black_band(image, rng)),
    ):
        yield f"held-out B-scans {name}", Outcome.BSCAN, pair_plain_images(map(export, held_out))
    for name, scans in (("B-scans", held_out), ("angiograms", angiograms)):
        yield f"figures of {name}", Outcome.PANELS, pair_plain_images(generate_figures(scans, rng))
    for generate in (
        non_scans.generate_fundus_image,
        non_scans.generate_document,
        non_scans.generate_noise_image,
    ):
        name = generate.__name__.removeprefix("generate_").replace("_", " ")
        yield f"generated: {name}", Outcome.SKIPPED, pair_plain_images(generate(rng, 320) for _ in range(50))
    for directory in arguments.others:
        images = (read_pages(file)[0] for file in sorted(directory.iterdir()))
        yield f"images of `{directory.name}`", Outcome.SKIPPED, pair_plain_images(images)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--split", choices=("validation", "test"), default="test")
    parser.add_argument(
        "--bscans", type=Path, action="append", default=[], help="a directory of other B-scans"
    )
    parser.add_argument("--others", type=Path, action="append", default=[], help="a directory of non-scans")
    parser.add_argument("--mistakes", type=Path, help="a directory to save the wrongly sorted images in")
    arguments = parser.parse_args()
    print("| images | should be | right | the rest |\n|---|---|---:|---|")
    for row, (name, expected, samples) in enumerate(generate_groups(arguments)):
        counts: Counter[Outcome] = Counter()
        for index, (image, expected_scan) in enumerate(samples):
            counts[outcome := classify_outcome(image, expected_scan)] += 1
            if arguments.mistakes and outcome is not expected:
                cv2.imwrite(str(arguments.mistakes / f"{row:02}-{index}-{outcome.name.lower()}.png"), image)
        rest = ", ".join(f"{count} {outcome}" for outcome, count in counts.items() if outcome is not expected)
        print(f"| {name} | {expected} | {counts[expected]} of {counts.total()} | {rest} |", flush=True)


if __name__ == "__main__":
    main()
