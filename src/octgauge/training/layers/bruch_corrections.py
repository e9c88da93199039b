"""Model-labelled corrections of Bruch's membrane in neovascular AMD, for which no public set has tracings.

`bruch_corrections.csv` holds a few points for each of some training B-scans, as fractions of the image's
width and height. A B-scan is identified by the start of its file's SHA-256, so no other image can match.
"""

import csv
import hashlib
from collections import defaultdict
from dataclasses import replace
from functools import cache
from pathlib import Path

import numpy as np
from scipy.interpolate import PchipInterpolator

from octgauge.core.segmentation import ColumnStatus
from octgauge.oct.segmentation.band import mask_rows
from octgauge.training.layers.sources import (
    IS_OS,
    OBRPE,
    SHRM,
    SUB_RPE,
    UNBOUNDED_ROWS,
    UNKNOWN_STATUS,
    Source,
    pack_lesions,
    unpack_lesions,
)

TOLERANCE_ROWS = 3.0  # the points were placed on a grid over the image, not traced
DIGEST_LENGTH = 16


@cache
def _load_points() -> dict[str, list[tuple[float, float]]]:
    points = defaultdict(list)
    with Path(__file__).with_suffix(".csv").open(encoding="utf-8", newline="") as file:
        for row in csv.DictReader(file):
            points[row["sha256"]].append((float(row["x"]), float(row["y"])))
    return dict(points)


def attach_bruch_correction(source: Source, path: Path) -> Source:
    """Return the source of the image file `path`, with `corrected_bruch` if there are points for it."""
    points = _load_points().get(hashlib.sha256(path.read_bytes()).hexdigest()[:DIGEST_LENGTH])
    if points is None:
        return source
    height, width = source.image.shape
    curve = PchipInterpolator(*np.transpose(points), extrapolate=False)
    return replace(source, corrected_bruch=height * curve((np.arange(width) + 0.5) / width))


def apply_bruch_correction(source: Source, corrected: np.ndarray) -> Source:
    """Override a model's labels by `corrected`, the rows of Bruch's membrane (NaN where not drawn)."""
    is_drawn, predicted = np.isfinite(corrected), source.boundaries[OBRPE]
    is_moved = np.abs(corrected - predicted) > TOLERANCE_ROWS
    bruch = np.where(
        is_drawn, predicted.clip(corrected - TOLERANCE_ROWS, corrected + TOLERANCE_ROWS), predicted
    )
    boundaries = np.minimum(np.vstack([source.boundaries[:OBRPE], bruch]), bruch)

    bounds, label_error = source.bounds.copy(), source.label_error.copy()
    bounds[1, IS_OS:, is_moved] = UNBOUNDED_ROWS  # a membrane drawn too high squeezes the outer layers
    bounds[0][boundaries < source.boundaries] = -UNBOUNDED_ROWS
    drawn_range = corrected + TOLERANCE_ROWS * np.array([[-1], [1]])
    narrowed = np.where(is_moved, drawn_range, source.bounds[:, OBRPE].clip(*drawn_range))
    bounds[:, OBRPE] = np.where(is_drawn, narrowed, source.bounds[:, OBRPE])
    label_error[OBRPE, is_drawn] = np.minimum(label_error[OBRPE, is_drawn], TOLERANCE_ROWS)

    height = len(source.image)
    is_present, is_unknown = unpack_lesions(source.lesions)
    is_present &= mask_rows(height, np.zeros_like(bruch), bruch)
    is_unknown[[SHRM, SUB_RPE]] |= mask_rows(height, boundaries[IS_OS], bruch + 2 * TOLERANCE_ROWS) & is_moved
    is_present[SUB_RPE] |= mask_rows(height, predicted, bruch)
    return replace(
        source,
        boundaries=boundaries,
        bounds=bounds,
        label_error=label_error,
        lesions=pack_lesions(is_present, is_unknown),
        status=np.where(is_drawn & (source.status != ColumnStatus.NONE), UNKNOWN_STATUS, source.status),
    )
