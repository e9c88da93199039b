"""Directories of unlabelled B-scans, split by patient into training, calibration and test pools."""

import re
import zlib
from enum import StrEnum
from pathlib import Path

IMAGE_SUFFIXES = (".png", ".jpg", ".jpeg", ".bmp", ".tif", ".tiff")
# As Kermany and OCTDL name their files.
_CLASS_PATIENT_NUMBER = re.compile(r"[a-z]+[-_](\d+)[-_]\d+", re.IGNORECASE)


class Pool(StrEnum):
    TRAINING = "training"
    CALIBRATION = "calibration"
    TEST = "test"


def get_patient(image_path: Path) -> str:
    """Return the number in `CLASS-patient-n`; for any other file name, the name of its directory."""
    match = _CLASS_PATIENT_NUMBER.fullmatch(image_path.stem)
    return match[1] if match else image_path.parent.name


def get_pool(image_path: Path) -> Pool:
    """Hash the patient into a pool: 20% test and 10% calibration, whatever the other files are."""
    bucket = zlib.crc32(get_patient(image_path).encode()) % 10
    return Pool.TEST if bucket < 2 else Pool.CALIBRATION if bucket == 2 else Pool.TRAINING


def split_images_by_patient(directory: Path, pool: Pool) -> list[Path]:
    """Return the images under `directory` whose patient is in `pool`."""
    images = (file for file in directory.rglob("*") if file.suffix.lower() in IMAGE_SUFFIXES)
    return sorted(file for file in images if not file.name.startswith(".") and get_pool(file) is pool)
