"""Small cohorts of phantoms, and ways to compare what runs wrote."""

import shutil
import sys
from functools import cache

import cv2
import numpy as np

from octgauge.simulation.phantoms.angiogram import generate_angiogram_phantom
from octgauge.simulation.phantoms.oct import generate_bscan_phantom, generate_volume_phantom

COMMAND = [sys.executable, "-m", "octgauge"]
SPACING = (3.87, 6000 / 256, 750)


@cache
def generate_volume():
    return generate_volume_phantom(1, bscans=9, height=288, width=256)


@cache
def generate_line(seed=0):
    return generate_bscan_phantom(seed, height=288, width=256)


@cache
def generate_angiogram(slab="superficial"):
    return generate_angiogram_phantom(0, slab=slab).image


def save_image(path, pixels):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(cv2.imencode(path.suffix, pixels)[1].tobytes())
    return path


def write_mixed_cohort(directory):
    np.save(directory / "volume.npy", generate_volume().pixels)
    for seed in (1, 2):
        save_image(directory / f"line {seed}.png", generate_line(seed).pixels[0])
    shutil.copy(directory / "line 1.png", directory / "line 3.png")
    for slab, name in (("superficial", "SVP"), ("deep", "DCP")):
        save_image(directory / f"eye OD {name}.png", generate_angiogram(slab))
    (directory / "notes.txt").write_text("Dilated at ten.")
    (directory / "cut short.png").write_bytes((directory / "line 2.png").read_bytes()[:5000])
    return directory


def write_lines(directory, count):
    """Distinct scans, made quickly: one phantom, shifted sideways."""
    for index in range(count):
        save_image(directory / f"{index}.png", np.roll(generate_line().pixels[0], index, axis=1))
    return directory


def read_output_files(directory):
    """The content of every file that a run leaves, apart from its cache and bookkeeping."""
    files = {path.relative_to(directory): path for path in directory.rglob("*") if path.is_file()}
    return {
        name.as_posix(): path.read_bytes()
        for name, path in files.items()
        if name.parts[0] not in ("cache", ".octgauge")
    }
