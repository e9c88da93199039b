"""Convert DICOM's patient coordinates (x left, y posterior, z superior) to fundus coordinates."""

from typing import Any

import numpy as np
from pydicom import Dataset

# The patient's left is the examiner's right, and the feet are inferior.
_FUNDUS_DIRECTIONS = {"L": (1, 0), "R": (-1, 0), "F": (0, 1), "H": (0, -1)}
_DEFAULT_IMAGE_ORIENTATION = (1, 0, 0, 0, 1, 0)


def get_image_axes(dataset: Dataset) -> list[tuple[int, int] | None]:
    """Return the fundus directions of increasing column and row by PatientOrientation; None for depth."""
    values = dataset.get("PatientOrientation") or []
    letters = [str(value).strip()[:1].upper() for value in values] if len(values) == 2 else ["", ""]
    return [_FUNDUS_DIRECTIONS.get(letter) for letter in letters]


def convert_patient_positions(
    origins: list[Any], orientations: list[Any], length_mm: float
) -> tuple[np.ndarray | None, bool]:
    """Convert each frame's ImagePositionPatient and ImageOrientationPatient to its endpoints on the fundus.

    Returns
    -------
    np.ndarray or None
        B-scans x 2 x (x, y) in millimetres; None if the attributes are absent or placeholders.
    bool
        Whether the sign of y is known.
    """
    if not all(origins):
        return None, True
    starts = np.array(origins, float)
    axes = np.array([axes or _DEFAULT_IMAGE_ORIENTATION for axes in orientations], float)
    if not np.ptp(starts, axis=0).any() and not np.ptp(axes, axis=0).any():
        return None, True
    endpoints = np.stack([starts, starts + axes[:, :3] * length_mm], axis=1)
    if (np.abs(axes[:, 4]) > 0.7).all() and np.ptp(endpoints[..., 2]) > 0:
        return np.stack([endpoints[..., 0], -endpoints[..., 2]], axis=-1), True
    # Depth does not run into the eye, so the axes are not the patient's. The gaps still hold.
    if np.ptp(axes, axis=0).max() > 0.01:
        return np.full((len(starts), 2, 2), np.nan), False
    steps = starts - starts[0]
    farthest = steps[np.linalg.norm(steps, axis=1).argmax()]
    offsets = steps @ (farthest / np.linalg.norm(farthest))
    return np.array([[(0, offset), (length_mm, offset)] for offset in offsets]), False
