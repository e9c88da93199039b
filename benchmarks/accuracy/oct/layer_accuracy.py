"""A layer model's boundaries and lesions on the development sets, in other frames, and on phantoms.

    python -m benchmarks.accuracy.oct.layer_accuracy --duke DukeData/train \
        --hcms Dataset_JH_2D_preprocessed/train --frames ../shared/data/miami --phantoms

Duke and HC-MS allow evaluation only. A column without boundaries is not scored, and is counted apart.
"""

import argparse
from collections.abc import Callable
from pathlib import Path

import numpy as np

from benchmarks.data.real_volumes import load_duke, load_hcms
from octgauge.core.geometry import Spacing
from octgauge.core.segmentation import BOUNDARY_NAMES, LESION_NAMES, NOMINAL_AXIAL_UM, Segmenter
from octgauge.datasets.layers import load_layer_set
from octgauge.oct.segmentation.loader import load_segmenter
from octgauge.simulation.phantoms.oct import generate_volume_phantom

DUKE_FLUID_LABEL = 9
DEEP_FRAME_ROWS = round(3000 / NOMINAL_AXIAL_UM)
PHANTOM_DISEASES = (
    "cysts",
    "severe_edema",
    "subretinal_fluid",
    "hyperreflective_material",
    "drusen",
    "rpe_detachment",
)
PHANTOM_SEEDS = range(3)


def print_boundary_errors(
    title: str, predicted: list[np.ndarray], reference: list[np.ndarray], names: list[str]
) -> None:
    """Print the mean over eyes of each boundary's mean absolute error and median offset."""
    indices = [BOUNDARY_NAMES.index(name) for name in names]
    signed = []
    for rows, traced in zip(predicted, reference, strict=True):
        is_valid = np.isfinite(traced[:, indices]).all(axis=1, keepdims=True)  # as in `octgauge evaluate`
        signed.append(np.where(is_valid, (rows - traced)[:, indices], np.nan))
    errors = np.array([np.nanmean(np.abs(values), axis=(0, 2)) for values in signed])
    offsets = np.mean([np.nanmedian(values, axis=(0, 2)) for values in signed], axis=0)
    missing = np.mean(
        [
            np.isnan(rows[:, 0])[np.isfinite(traced[:, 0])].mean()
            for rows, traced in zip(predicted, reference, strict=True)
        ]
    )
    print(f"{title}: {errors.mean():.2f} px; eyes {errors.mean(axis=1).round(2)}; missing {missing:.2%}")
    for name, error, offset in zip(names, errors.mean(axis=0), offsets, strict=True):
        print(f"  {name}: {error:.2f} px, offset {offset:+.2f}")


def score_duke(segmenter: Segmenter, directory: Path) -> None:
    volumes = list(load_duke(directory))
    results = [segmenter.segment(volume.scan.pixels, volume.scan.spacing) for volume in volumes]
    names = [name for name in BOUNDARY_NAMES if name != "IBRPE"]
    print_boundary_errors(
        "Duke", [result.boundaries for result in results], [volume.boundaries for volume in volumes], names
    )
    overlap = predicted_count = traced_count = 0
    for volume, result in zip(volumes, results, strict=True):
        if result.lesions is not None:
            paths = sorted(directory.glob(f"mask/{volume.name}*.npy"))
            traced = np.stack([np.load(path) == DUKE_FLUID_LABEL for path in paths])
            predicted = np.isin(result.lesions, [LESION_NAMES.index(name) + 1 for name in ("irf", "srf")])
            overlap, predicted_count, traced_count = (
                overlap + (predicted & traced).sum(),
                predicted_count + predicted.sum(),
                traced_count + traced.sum(),
            )
    if predicted_count:
        print(
            f"  fluid: pooled Dice {2 * overlap / (predicted_count + traced_count):.2f}, "
            f"precision {overlap / predicted_count:.2f}, recall {overlap / traced_count:.2f}"
        )


def score_hcms(segmenter: Segmenter, directory: Path, bscan_step: int) -> None:
    predicted, reference, lesions_nl = [], [], []
    for volume in load_hcms(directory):
        spacing = volume.scan.spacing
        result = segmenter.segment(volume.scan.pixels[::bscan_step], spacing)
        predicted.append(result.boundaries)
        reference.append(volume.boundaries[::bscan_step])
        voxel_nl = spacing.axial_um * spacing.lateral_um * spacing.bscan_um * bscan_step / 1e6
        if result.lesions is not None:
            lesions_nl.append(count_lesion_pixels(result.lesions) * voxel_nl)
    print_boundary_errors("HC-MS", predicted, reference, list(BOUNDARY_NAMES))
    if lesions_nl:
        print(f"  all lesions per volume, nl: {np.sum(lesions_nl, axis=1).round(2)}")


def count_lesion_pixels(lesions: np.ndarray) -> np.ndarray:
    return np.bincount(lesions[lesions > 0], minlength=len(LESION_NAMES) + 1)[1:]


def deepen_frame(image: np.ndarray, *, above: bool) -> np.ndarray:
    """Extend a frame to 3 mm by mirroring its outermost rows of background."""
    background = image[:40] if above else image[-40:]
    added = np.pad(background, ((0, DEEP_FRAME_ROWS), (0, 0)), "symmetric")[: DEEP_FRAME_ROWS - len(image)]
    return np.vstack([added, image] if above else [image, added])


def score_frames(segmenter: Segmenter, dataset: Path) -> None:
    changes: dict[str, Callable[[np.ndarray], np.ndarray]] = {
        "3 mm, rows below": lambda image: deepen_frame(image, above=False),
        "3 mm, rows above": lambda image: deepen_frame(image, above=True),
        "gain doubled": lambda image: np.minimum(image, 127) * 2,
    }
    images = [scan.read().pixels for scan in load_layer_set(dataset).scans if scan.split in ("test", "")]

    def measure_retina_um(image: np.ndarray) -> np.ndarray:
        boundaries = segmenter.segment(image[None], Spacing()).boundaries[0]
        return (boundaries[-1] - boundaries[0]) * NOMINAL_AXIAL_UM

    originals = list(map(measure_retina_um, images))
    for title, change in changes.items():
        differences = [
            np.nanmean(measure_retina_um(change(image)) - original)
            for image, original in zip(images, originals, strict=True)
        ]
        print(f"{title}: retina {np.mean(differences):+.1f} um, at most {np.abs(differences).max():.1f}")


def score_phantoms(segmenter: Segmenter) -> None:
    for disease in PHANTOM_DISEASES:
        for seed in PHANTOM_SEEDS:
            phantom = generate_volume_phantom(seed, bscans=13, disease=disease)
            result = segmenter.segment(phantom.pixels, phantom.spacing)
            error_px = np.nanmean(np.abs(result.boundaries - phantom.boundaries))
            counts = zip(
                LESION_NAMES,
                count_lesion_pixels(result.lesions),
                count_lesion_pixels(phantom.lesions),
                strict=True,
            )
            volumes = [
                f"{name} {count / true - 1:+.1%}" if true else f"{name} {count} false px"
                for name, count, true in counts
                if count or true
            ]
            print(f"{disease} {seed}: {error_px:.2f} px; {', '.join(volumes)}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--model")
    for name in ("duke", "hcms", "frames"):
        parser.add_argument(f"--{name}", type=Path)
    parser.add_argument("--phantoms", action="store_true")
    parser.add_argument("--bscan-step", type=int, default=1, help="score every n-th B-scan of HC-MS")
    arguments = parser.parse_args()
    segmenter = load_segmenter(arguments.model)
    if arguments.duke:
        score_duke(segmenter, arguments.duke)
    if arguments.hcms:
        score_hcms(segmenter, arguments.hcms, arguments.bscan_step)
    if arguments.frames:
        score_frames(segmenter, arguments.frames)
    if arguments.phantoms:
        score_phantoms(segmenter)


if __name__ == "__main__":
    main()
