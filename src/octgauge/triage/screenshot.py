"""Locating the scans in a screenshot or figure. Geometry proposes each crop; the classifier must agree."""

from dataclasses import dataclass
from typing import NamedTuple

import cv2
import numpy as np

from octgauge.triage.box import Box
from octgauge.triage.captions import MIN_PANEL_FRACTION, crop_captions, crop_flat_rows, crop_margins
from octgauge.triage.classifier import ANY_BSCAN, ImageClass, ImageClassifier
from octgauge.triage.continuity import is_retina_continuous
from octgauge.triage.inset import find_inset
from octgauge.triage.panels import MIN_PANEL_PX, split_into_panels

MIN_SIDE_BY_SIDE_ASPECT = 1.2  # width over height
MIN_PANEL_PROBABILITY = 0.9  # several crops are tried, so a chance resemblance must not pass
MIN_SEAM_STEP = 8  # gray levels, in the median row
MAX_SEAM_COUNT = 3
MIN_LOCALIZER_LEVEL = 45  # its median gray level
MAX_ANGIOGRAM_ASPECT = 1.15  # the parts on either side of a blink are more elongated


class Panel(NamedTuple):
    """A region of an image, and its probability for each `ImageClass`."""

    box: Box
    probabilities: np.ndarray


@dataclass(frozen=True, eq=False)
class ScanLocator:
    """Finds the scans in one `image`: uint8, rows x columns."""

    image: np.ndarray
    classifier: ImageClassifier

    def locate_scans(self) -> list[Panel]:
        """Return each scan of a figure in reading order, or else the one result of `locate_scan`."""
        whole = Box.from_image(self.image)
        boxes = split_into_panels(self.image, whole, self._is_angiogram)
        if len(boxes) > 1:
            scans = [panel for box in boxes if _is_complete_scan(panel := self.locate_scan(box))]
            if len(scans) > 1:
                row_height = min(panel.box.shape[0] for panel in scans)
                return sorted(scans, key=lambda panel: (round(panel.box.top / row_height), panel.box.left))
        return [self.locate_scan(whole)]

    def locate_scan(self, region: Box) -> Panel:
        """Return the scan in `region` without localizer, caption and logo; all of it if it has none."""
        box = crop_captions(self.image, region)
        if min(box.shape) < MIN_PANEL_PX:
            return self._classify_region(region)
        is_captioned, panel = box != region, self._classify_region(box)
        # A wide B-scan outweighs its localizer, and is also the one in which padding makes false seams.
        seems_alone = not is_captioned and panel.probabilities[ImageClass.BSCAN] > 0.5
        inset = None if seems_alone else self._find_angiogram_inset(box, is_captioned)
        return inset or self._find_scan_beside_localizer(box, is_captioned, seems_alone) or panel

    def _classify_region(self, box: Box) -> Panel:
        return Panel(box, self.classifier.predict([box.crop(self.image)])[0])

    def _is_angiogram(self, box: Box) -> bool:
        return bool(self._classify_region(box).probabilities[ImageClass.ANGIOGRAM] > 0.5)

    def _find_scan_beside_localizer(self, box: Box, is_captioned: bool, square_only: bool) -> Panel | None:
        if is_captioned:  # a B-scan's black may merge with the caption's, but the localizer has full height
            box = crop_flat_rows(self.image, box)
        height, width = crop_margins(self.image, box).shape
        if width < MIN_SIDE_BY_SIDE_ASPECT * height:
            return None
        # A localizer is square, which places a seam that is too dark to detect.
        square_seam = [box.shape[0]] if is_captioned and box.shape[0] < box.shape[1] else []
        for seam in _find_seams(box.crop(self.image)) + square_seam:
            halves = [box.narrow(1, 0, seam), box.narrow(1, seam, box.shape[1])]
            if square_only and not any(0.75 < half.shape[1] / height < 1.33 for half in halves):
                continue
            halves = [crop_margins(self.image, crop_captions(self.image, half)) for half in halves]
            if min(*halves[0].shape, *halves[1].shape) < MIN_PANEL_PX:
                continue
            left, right = map(self._classify_region, halves)
            has_fundus = (
                max(half.probabilities[ImageClass.FUNDUS] for half in (left, right)) > MIN_PANEL_PROBABILITY
            )
            if not has_fundus and is_retina_continuous(self.image, *halves):
                continue
            for scan, other in ((right, left), (left, right)):
                if self._is_scan_beside_localizer(scan, other, is_captioned):
                    return scan
        return None

    def _is_scan_beside_localizer(self, scan: Panel, other: Panel, is_captioned: bool) -> bool:
        scan_pixels, other_pixels = (panel.box.crop(self.image)[::4, ::4] for panel in (scan, other))
        if other.probabilities[ANY_BSCAN].sum() > 0.5 or np.ptp(other_pixels) == 0:
            return False
        is_fundus = other.probabilities[ImageClass.FUNDUS] > 0.5
        if scan.probabilities[ANY_BSCAN].sum() > MIN_PANEL_PROBABILITY:
            # The blinked or shadowed part of a B-scan is dark, and must stay so that it counts as lost.
            is_brighter = np.median(other_pixels) > max(np.median(scan_pixels) + 15, MIN_LOCALIZER_LEVEL)
            return bool(is_fundus or is_captioned or is_brighter)
        return bool(scan.probabilities[ImageClass.ANGIOGRAM] > 0.5 and is_fundus and scan.box.is_square)

    def _find_angiogram_inset(self, box: Box, is_captioned: bool) -> Panel | None:
        inset = find_inset(self.image, box)
        if inset == box or min(inset.shape) < MIN_PANEL_PX:
            return None
        # A blink or a cut-off edge is smooth too, but must stay to be graded: it is dark, and not square.
        is_cropped = np.not_equal(inset, box)
        is_framed = is_cropped[:2].all() or is_cropped[2:].all()
        inside, outer = inset.crop(self.image), box.crop(self.image)
        is_surround_lit = outer.sum() - inside.sum() > 0.7 * inside.mean() * (outer.size - inside.size)
        is_square = inset.is_square and (is_cropped.all() or not box.is_square)
        if not (is_square or (is_captioned and is_framed and is_surround_lit)):
            return None
        panel = self._classify_region(inset)
        return panel if panel.probabilities[ImageClass.ANGIOGRAM] > 0.5 else None


def _is_complete_scan(panel: Panel) -> bool:
    if panel.probabilities[ImageClass.BSCAN] > 0.5:
        return True
    is_square = max(panel.box.shape) <= MAX_ANGIOGRAM_ASPECT * min(panel.box.shape)
    return bool(is_square and panel.probabilities[ImageClass.ANGIOGRAM] > 0.5)


def _find_seams(image: np.ndarray) -> list[int]:
    """Return the columns at which the brightness steps in most rows, the largest step first."""
    height, width = image.shape
    rows = np.ascontiguousarray(image[:: max(1, height // 48)])
    rows = cv2.medianBlur(rows, 5).astype(np.int16)  # a thin marker line is no seam
    steps = np.sort(np.abs(rows[:, 3:] - rows[:, :-3]), axis=0)[len(rows) // 2]
    border = int(MIN_PANEL_FRACTION * width)
    steps[:border] = steps[-border:] = 0
    seams: list[int] = []
    while len(seams) < MAX_SEAM_COUNT and steps.max() >= MIN_SEAM_STEP:
        column = int(steps.argmax())
        offset = np.abs(np.diff(rows[:, column : column + 4], axis=1)).sum(axis=0).argmax()
        seams.append(column + 1 + int(offset))
        steps[max(0, column - 6) : column + 7] = 0
    return seams
