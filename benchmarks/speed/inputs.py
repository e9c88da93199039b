"""The phantom inputs of the speed benchmarks."""

import shutil
from collections.abc import Callable
from functools import cache, partial
from pathlib import Path

import cv2
import numpy as np

from octgauge.simulation.phantoms.angiogram import generate_angiogram_phantom
from octgauge.simulation.phantoms.oct import generate_bscan_phantom, generate_volume_phantom
from tests.readers.writers import create_raster_volume, write_topcon

CUBE_COUNT, CUBE_AXIAL_UM = 4, 1.95
CUBE_SPACING, VOLUME_SPACING = f"{CUBE_AXIAL_UM}x11.7x47.2", "3.87x11.7x125"
TOPCON_COMPRESSION_RATIO = 10  # as in a file from a 3D OCT-1000


def write_copies(directory: Path, image: np.ndarray, count: int, first: int = 0) -> Path:
    """Write PNGs that differ in their first few pixels, so that none is a duplicate."""
    directory.mkdir(parents=True, exist_ok=True)
    image = image.copy()
    for number in range(first, first + count):
        image[0, :8] = [int(digit) for digit in f"{number:08d}"]
        cv2.imwrite(str(directory / f"{number}.png"), image, [cv2.IMWRITE_PNG_COMPRESSION, 0])
    return directory


def write_lines(directory: Path, count: int) -> None:
    write_copies(directory, generate_bscan_phantom(7).pixels[0], count)


def write_angiograms(directory: Path, count: int, size: int) -> None:
    write_copies(directory, generate_angiogram_phantom(7, size=size).image, count)


def write_volumes(directory: Path) -> None:
    pixels = generate_volume_phantom(7, bscans=49, disease="drusen").pixels
    for index in range(6):
        np.save(directory / f"{index}.npy", np.roll(pixels, index, axis=1))


@cache
def generate_cube() -> np.ndarray:
    return generate_volume_phantom(
        7, bscans=128, height=1024, axial_um=CUBE_AXIAL_UM, disease="drusen"
    ).pixels


def write_cubes(directory: Path) -> None:
    for index in range(CUBE_COUNT):
        np.save(directory / f"{index}.npy", np.roll(generate_cube(), index, axis=1))


def write_fda_cubes(directory: Path, compression_ratio: int | None) -> None:
    for index in range(CUBE_COUNT):
        volume = create_raster_volume(np.roll(generate_cube(), index, axis=1), axial_um=CUBE_AXIAL_UM)
        write_topcon(directory / f"{index}.fda", volume, compression_ratio=compression_ratio)


_WRITERS: dict[str, Callable[[Path], None]] = {
    "line": partial(write_lines, count=1),
    "lines": partial(write_lines, count=200),
    "angiogram": partial(write_angiograms, count=1, size=320),
    "angiograms": partial(write_angiograms, count=100, size=320),
    "large-angiograms": partial(write_angiograms, count=20, size=1024),
    "volumes": write_volumes,
    "cubes": write_cubes,
    "fda": partial(write_fda_cubes, compression_ratio=TOPCON_COMPRESSION_RATIO),
    "lossless-fda": partial(write_fda_cubes, compression_ratio=None),
}


def obtain_input(root: Path, name: str) -> Path:
    """Return the directory of the input `name` under `root`, and generate it if it does not exist."""
    directory, incomplete = root / name, root / f"{name}.incomplete"
    if not directory.exists():
        shutil.rmtree(incomplete, ignore_errors=True)
        incomplete.mkdir(parents=True)
        _WRITERS[name](incomplete)
        incomplete.rename(directory)
    return directory
