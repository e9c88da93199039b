"""Contact sheets of held-out B-scans with a model's boundaries and lesions, for visual review.

    python -m benchmarks.accuracy.oct.layer_overlays kermany octdl octid -o overlays

Each class, a directory name within a dataset, gives the same number of B-scans, one per patient if it can.
Lesions are filled: irf blue, srf green, shrm yellow and sub_rpe magenta. Each tile shows the plain image
above the overlay.
"""

import argparse
from collections import defaultdict
from itertools import chain, zip_longest
from pathlib import Path

import cv2
import numpy as np

from octgauge.core.geometry import Spacing
from octgauge.core.segmentation import OctSegmentation
from octgauge.datasets.layers import read_dataset_image
from octgauge.datasets.unlabelled import Pool, get_patient, split_images_by_patient
from octgauge.oct.segmentation.loader import load_segmenter

TILE_WIDTH, TILE_HEIGHT, SHEET_COLUMNS, TILES_PER_SHEET = 480, 190, 4, 12
OUTER_BGR, INNER_BGR, RPE_BGR = (40, 40, 255), (255, 230, 120), (0, 150, 255)
BOUNDARY_BGR = (OUTER_BGR, *[INNER_BGR] * 5, RPE_BGR, OUTER_BGR)
LESION_BGR = ((255, 90, 0), (0, 255, 0), (0, 255, 255), (255, 0, 255))


def select_images(datasets: list[Path], pool: Pool, count: int, seed: int) -> list[Path]:
    """Take from the classes in turn. A file that a training patient shares is never taken."""
    rng, classes = np.random.default_rng(seed), defaultdict(dict)
    for dataset in datasets:
        trained_on = {hash(path.read_bytes()) for path in split_images_by_patient(dataset, Pool.TRAINING)}
        for path in rng.permutation(np.array(split_images_by_patient(dataset, pool), object)):
            if hash(path.read_bytes()) not in trained_on:
                classes[dataset, path.parent.name].setdefault(get_patient(path), []).append(path)

    def interleave(groups: list[list[Path]]) -> list[Path]:
        return list(filter(None, chain.from_iterable(zip_longest(*groups))))

    selected = interleave([interleave(list(classes[key].values())) for key in sorted(classes)])[:count]
    return sorted(selected, key=lambda path: path.name)


def draw_tile(image: np.ndarray, segmentation: OctSegmentation, title: str) -> np.ndarray:
    boundaries = segmentation.boundaries[0]
    first = (
        max(int(np.nanmin(boundaries, initial=len(image))) - 30, 0) if np.isfinite(boundaries).any() else 0
    )
    end = min(max(int(np.nanmax(boundaries, initial=0)) + 35, first + TILE_HEIGHT), len(image))
    size = TILE_WIDTH, TILE_HEIGHT
    plain = cv2.cvtColor(cv2.resize(image[first:end], size, interpolation=cv2.INTER_AREA), cv2.COLOR_GRAY2BGR)
    overlay, x = plain.copy(), (np.arange(image.shape[1]) + 0.5) * TILE_WIDTH / image.shape[1]
    for boundary, colour in zip(
        (boundaries - first) * TILE_HEIGHT / (end - first), BOUNDARY_BGR, strict=True
    ):
        runs = np.split(np.column_stack([x, boundary]) - 0.5, np.flatnonzero(np.diff(np.isnan(boundary))) + 1)
        curves = [(run * 16).astype(np.int32) for run in runs if np.isfinite(run).all()]
        cv2.polylines(overlay, curves, False, colour, 1, cv2.LINE_AA, shift=4)
    if segmentation.lesions is not None:
        mask = cv2.resize(segmentation.lesions[0, first:end], size, interpolation=cv2.INTER_NEAREST_EXACT)
        for number, colour in enumerate(LESION_BGR, start=1):
            overlay[mask == number] = 0.5 * overlay[mask == number] + 0.5 * np.array(colour)
    cv2.putText(plain, title, (3, 13), cv2.FONT_HERSHEY_SIMPLEX, 0.45, (255, 255, 255), 1, cv2.LINE_AA)
    return np.vstack([plain, overlay])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("datasets", type=Path, nargs="+")
    parser.add_argument("-o", "--output", type=Path, required=True)
    parser.add_argument("--pool", type=Pool, default=Pool.TEST, choices=[Pool.TEST, Pool.CALIBRATION])
    parser.add_argument("--count", type=int, default=100)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--model")
    arguments = parser.parse_args()
    segmenter, tiles = load_segmenter(arguments.model), []
    for path in select_images(arguments.datasets, arguments.pool, arguments.count, arguments.seed):
        image = read_dataset_image(path)
        tiles.append(draw_tile(image, segmenter.segment(image[None], Spacing()), path.stem))
    tiles += [np.zeros_like(tiles[0])] * (-len(tiles) % SHEET_COLUMNS)
    arguments.output.mkdir(parents=True, exist_ok=True)
    for start in range(0, len(tiles), TILES_PER_SHEET):
        end = min(start + TILES_PER_SHEET, len(tiles))
        rows = [np.hstack(tiles[index : index + SHEET_COLUMNS]) for index in range(start, end, SHEET_COLUMNS)]
        cv2.imwrite(str(arguments.output / f"sheet-{start // TILES_PER_SHEET}.png"), np.vstack(rows))


if __name__ == "__main__":
    main()
