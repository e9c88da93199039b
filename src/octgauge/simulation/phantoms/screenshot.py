"""Scans laid out as a viewer exports its screen, or as the panels of a figure."""

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from octgauge.simulation.phantoms.non_scans import generate_fundus_image
from octgauge.triage.box import Box

CAPTION_ROWS = 100
GREEN, WHITE, RED = (0, 255, 0), (255, 255, 255), (160, 0, 0)


@dataclass(frozen=True, eq=False)
class Screenshot:
    """`image` is uint8 RGB, and holds the scan's pixels unchanged in `box`."""

    image: np.ndarray
    box: Box


def generate_screenshot(
    scan: np.ndarray,
    rng: np.random.Generator,
    *,
    inset: bool = False,
    caption: str = "01.01.2000, OD, IR + OCT",
) -> Screenshot:
    """A uint8 B-scan beside its localizer, or with `inset` an angiogram set into a fundus image."""
    height, width = scan.shape
    if inset:
        beside, above = int(width * rng.uniform(0.1, 0.4)), int(height * rng.choice([0, 0.01, 0.2]))
        box = Box(above, above + height, beside, beside + width)
        rows, columns = height + 2 * above, width + 2 * beside
    else:
        box, rows, columns = Box(0, height, height, height + width), height, height + width
    fundus = cv2.resize(generate_fundus_image(rng, 192), (columns if inset else height, rows))
    image = np.zeros((rows + CAPTION_ROWS, columns, 3), np.uint8)
    image[:rows, : fundus.shape[1]] = cv2.convertScaleAbs(fundus, alpha=255)[..., None]
    if not inset:
        cv2.arrowedLine(
            image, (height // 8, height // 2), (height * 7 // 8, height // 2), GREEN, 2, tipLength=0.03
        )
    box.crop(image)[:] = scan[..., None]
    cv2.putText(image, caption, (10, rows + 55), cv2.FONT_HERSHEY_SIMPLEX, 0.55, WHITE, 1, cv2.LINE_AA)
    cv2.putText(image, "LOGO", (columns - 90, rows + 95), cv2.FONT_HERSHEY_DUPLEX, 0.7, WHITE, 2)
    image[rows + 80 : rows + 92, -108:-96] = RED
    return Screenshot(image, box)


def generate_figure(
    panels: Sequence[np.ndarray], column_count: int, gutter_px: int, gutter_level: int
) -> np.ndarray:
    """Arrange uint8 panels of one size in reading order, `gutter_px` apart."""
    padded = [np.pad(panel, (0, gutter_px), constant_values=gutter_level) for panel in panels]
    figure = np.block([padded[start : start + column_count] for start in range(0, len(padded), column_count)])
    return figure[: len(figure) - gutter_px, : figure.shape[1] - gutter_px]
