"""Every format that the tests can write, and the header values that each can hold."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np

from tests.readers import dicom_writers as dicom
from tests.readers import heidelberg_writers, writers
from tests.readers.writers import Volume


@dataclass(frozen=True)
class Writer:
    """`features` lists what the format holds: order, positions, anatomy, centre, circles, date."""

    write: Callable[[Path, Volume], object]
    features: str = ""
    has_geometry: bool = True
    inferior_first: bool = False
    lossless: bool = True

    def __call__(self, directory: Path, volume: Volume) -> Path:
        directory.mkdir(parents=True, exist_ok=True)
        self.write(directory, volume.reverse_order() if self.inferior_first else volume)
        return directory


def _create_image_writer(write, **options) -> Writer:
    return Writer(lambda directory, volume: write(directory, volume.pixels), has_geometry=False, **options)


def _write_dicom(directory: Path, volume: Volume, encode=lambda dataset: dataset, **options) -> Path:
    return dicom.save_dataset(directory / "scan.dcm", encode(dicom.create_bscan_dataset(volume, **options)))


def _scale_to_uint16(pixels: np.ndarray, white: int, power: int = 1) -> np.ndarray:
    return np.rint((pixels / 255) ** power * white).astype(np.uint16)


def _write_topcon(name: str, directory: Path, volume: Volume) -> Path:
    return writers.write_topcon(directory / name, volume)


ALL_FEATURES = "order positions anatomy centre circles date"
FORMATS = {
    "PNG directory": _create_image_writer(writers.write_stack),
    "BMP directory": _create_image_writer(
        lambda directory, pixels: writers.write_stack(directory, pixels, ".bmp")
    ),
    "JPEG directory": _create_image_writer(
        lambda directory, pixels: writers.write_stack(directory, pixels, ".jpg", quality=100), lossless=False
    ),
    "PNG directory, 12 bits in 16": _create_image_writer(
        lambda directory, pixels: writers.write_stack(directory, _scale_to_uint16(pixels, 4095))
    ),
    "TIFF, multi-page": _create_image_writer(
        lambda directory, pixels: writers.write_tiff(directory / "scan.tif", pixels)
    ),
    "TIFF, linear 16-bit": _create_image_writer(
        lambda directory, pixels: writers.write_tiff(
            directory / "scan.tif", _scale_to_uint16(pixels, 65535, 4)
        ),
        lossless=False,
    ),
    "NumPy": _create_image_writer(
        lambda directory, pixels: writers.write_npy(directory / "scan.npy", pixels)
    ),
    "NumPy, linear": _create_image_writer(
        lambda directory, pixels: writers.write_npy(directory / "scan.npy", (pixels / np.float32(255)) ** 4)
    ),
    "Heidelberg XML": Writer(heidelberg_writers.write_xml, ALL_FEATURES, inferior_first=True),
    "Heidelberg .vol": Writer(
        lambda directory, volume: heidelberg_writers.write_vol(directory / "scan.vol", volume),
        "order positions centre circles date",
        inferior_first=True,
    ),
    "Heidelberg E2E": Writer(
        lambda directory, volume: heidelberg_writers.write_e2e(
            directory / "scan.E2E", heidelberg_writers.build_e2e_records(volume)
        ),
        "order positions anatomy circles date",
        has_geometry=False,
        inferior_first=True,
    ),
    "DICOM": Writer(_write_dicom, ALL_FEATURES, inferior_first=True),
    "DICOM, slice spacing only": Writer(
        partial(_write_dicom, spacing="top", positions=None), "anatomy centre date"
    ),
    "DICOM, JPEG 2000": Writer(
        partial(_write_dicom, encode=dicom.compress_jpeg2000, spacing="frame"), ALL_FEATURES
    ),
    "DICOM, lossless JPEG": Writer(
        partial(_write_dicom, encode=dicom.compress_lossless_jpeg), "order anatomy centre date"
    ),
    "DICOM, a file per frame": Writer(
        dicom.write_frames, "order positions anatomy date", inferior_first=True
    ),
    "Topcon FDA": Writer(
        partial(_write_topcon, "scan.fda"), "order anatomy centre date", inferior_first=True
    ),
    "Topcon FDS": Writer(
        partial(_write_topcon, "scan.fds"), "order anatomy centre date", inferior_first=True
    ),
    # Its protocol fixes the geometry: 1,024 rows in 2 mm, and 6 mm in as many steps as there are B-scans.
    "Cirrus .img": Writer(
        lambda directory, volume: writers.write_cirrus(
            directory, volume.pixels, eye={"R": "OD", "L": "OS"}[volume.eye], is_disc=volume.is_disc
        ),
        "order anatomy date",
    ),
}


def list_formats(feature: str) -> list[str]:
    return [name for name, writer in FORMATS.items() if feature in writer.features.split()]


def create_cirrus_volume(pixels: np.ndarray) -> Volume:
    """A right eye in the one geometry that every format can hold."""
    return writers.create_raster_volume(pixels, axial_um=2000 / 1024, bscan_um=6000 / len(pixels))
