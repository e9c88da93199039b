"""Splitting a figure into its panels by recursive horizontal and vertical cuts.

Images are uint8, rows x columns. The cuts are only candidates, which the caller classifies.
"""

from collections.abc import Callable, Iterator
from itertools import pairwise

import cv2
import numpy as np

from octgauge.triage.box import Box, find_runs
from octgauge.triage.captions import crop_margins, find_flat_lines
from octgauge.triage.continuity import is_one_bscan

MIN_PANEL_PX = 100
MIN_CONTRAST = 40  # gray levels; in a fainter image, flat lines occur by chance
MAX_MARKER_PX = 3  # a wider white line is a gutter
MIN_RELATIVE_CORRELATION = 0.55  # across a marker line, against that of nearby lines as far apart
MIN_CORRELATION = 0.1  # lines of pure noise give no evidence of a seam
MAX_DEPTH = 3
MAX_EQUAL_PARTS = 4
BRIGHT_GUTTER_RANGE = 24  # JPEG ringing; no line of a scan is this bright and this flat
MIN_SEAM_RATIO = 1.2  # of the step across a seam to the largest steps near it
MIN_RETINA_ROWS, MIN_STACKED_ROWS = 25, 150
MAX_OFFSET_FRACTION = 0.4  # by which the retinas of stacked panels may differ in depth
MAX_VALLEY_LEVEL = 0.2  # between two stacked retinas, as a fraction of the brighter one's contrast
MAX_CROSSING_LEVEL = 0.3  # likewise, in any column
MIN_PEAK_RATIO = 0.55  # a ghost image is dimmer than this


def split_into_panels(
    image: np.ndarray, box: Box, is_angiogram: Callable[[Box], bool], depth: int = 0
) -> list[Box]:
    """Return the panels of `box` in reading order; `box` alone if it has no gutter or seam.

    A square part for which `is_angiogram` holds is not split further, since its blinks resemble gutters.
    """
    if depth == MAX_DEPTH or np.ptp(box.crop(image)[::4, ::4]) < MIN_CONTRAST:
        return [box]
    may_be_one_angiogram = box.is_square and (depth > 0 or _has_central_faz(box.crop(image)))
    for parts in _propose_splits(image, box, is_angiogram):
        if parts not in ([], [box]) and not (may_be_one_angiogram and is_angiogram(box)):
            return [
                panel for part in parts for panel in split_into_panels(image, part, is_angiogram, depth + 1)
            ]
    return [box]


def _has_central_faz(image: np.ndarray) -> bool:
    """Tell one angiogram under a crosshair from four in a grid, by where the dark centres lie."""
    cells = cv2.resize(
        cv2.medianBlur(np.ascontiguousarray(image[::4, ::4]), 5), (18, 18), interpolation=cv2.INTER_AREA
    )
    return bool(cells[8:10, 8:10].mean() < 0.8 * cells[4::9, 4::9].mean())


def _propose_splits(image: np.ndarray, box: Box, is_angiogram: Callable[[Box], bool]) -> Iterator[list[Box]]:
    for split in (_split_at_gutters, _split_at_seams):
        rows = split(image, box, 0)
        # A thin horizontal line through a B-scan would leave its choroid as a second scan.
        is_thin = any(lower.top - upper.bottom <= MAX_MARKER_PX for upper, lower in pairwise(rows))
        if not is_thin or is_angiogram(rows[0]):
            yield rows
        yield split(image, box, 1)
    yield _split_between_retinas(image, box)
    # Between noisy angiograms no seam shows, but each has its FAZ.
    squares = _split_into_squares(box)
    if squares and all(_has_central_faz(part.crop(image)) for part in squares) and is_angiogram(squares[0]):
        yield squares


def _split_into_squares(box: Box) -> list[Box]:
    """Return the squares of a box that is a row or a column of them; none for any other box."""
    axis, count = int(np.argmax(box.shape)), round(max(box.shape) / min(box.shape))
    edges = [max(box.shape) * index // count for index in range(count + 1)]
    parts = [box.narrow(axis, *span) for span in pairwise(edges)]
    return parts if count > 1 and parts[0].is_square and edges[1] >= MIN_PANEL_PX else []


def _split_at_gutters(image: np.ndarray, box: Box, axis: int) -> list[Box]:
    """Cut at flat lines. Blocks too small for a panel, such as titles and labels, are dropped."""
    lines = box.get_lines(image, axis)
    is_bright = lines[:, lines.shape[1] // 2] > 200
    is_gutter = find_flat_lines(lines)
    is_gutter[is_bright] = find_flat_lines(lines[is_bright], BRIGHT_GUTTER_RANGE)
    if axis == 0:
        # A black vitreous or sclera is flat too, but fades in without a straight edge.
        for start, stop in find_runs(is_gutter & (lines[:, lines.shape[1] // 2] < 8)):
            neighbours = lines[[max(start - 1, 0), min(stop, len(lines) - 1)]]
            is_gutter[start:stop] = np.mean(neighbours > lines[start].max(), axis=1).max() > 0.5
    for start, stop in find_runs(is_gutter):
        if stop - start <= MAX_MARKER_PX and _is_texture_continuous(lines, start, stop):
            is_gutter[start:stop] = False
    blocks = [block for block in find_runs(~is_gutter) if block[1] - block[0] >= MIN_PANEL_PX]
    parts = [box.narrow(axis, *block) for block in blocks]
    return _merge_continuous(image, parts) if axis == 1 else parts


def _split_at_seams(image: np.ndarray, box: Box, axis: int) -> list[Box]:
    """Cut panels of equal size that touch, where adjacent lines are unusually dissimilar."""
    lines = box.get_lines(image, axis)
    for part_count in range(MAX_EQUAL_PARTS, 1, -1):
        edges = [len(lines) * index // part_count for index in range(part_count + 1)]
        if edges[1] >= MIN_PANEL_PX and all(_is_seam(lines, edge) for edge in edges[1:-1]):
            parts = [box.narrow(axis, *span) for span in pairwise(edges)]
            return _merge_continuous(image, parts) if axis == 1 else parts
    return []


def _is_seam(lines: np.ndarray, index: int) -> bool:
    # Smoothing along the lines suppresses speckle, which differs between any two of them.
    window = cv2.blur(np.ascontiguousarray(lines[index - 12 : index + 12]), (5, 1)).astype(np.float32)
    steps = np.abs(np.diff(window, axis=0)).mean(axis=1)
    central = np.arange(9, 14)
    peaks = (
        central[steps[central] > MIN_SEAM_RATIO * max(np.sort(np.delete(steps, central))[-2], 1)] + index - 11
    )
    # Angiograms are too rough for a step to stand out, but square panels are evidence enough.
    if not len(peaks) and index % lines.shape[1]:
        return False
    start, stop = (peaks[0], peaks[-1]) if len(peaks) else (index, index)
    # The flank of a lesion decorrelates over several lines, and a seam from one line to the next.
    is_gradual = all(_is_texture_continuous(lines, line, line) for line in range(start, stop + 1))
    return not (is_gradual or _is_texture_continuous(lines, start, stop))


def _is_texture_continuous(lines: np.ndarray, start: int, stop: int) -> bool:
    """Return whether the image continues across lines `start` to `stop`, as it does under a crosshair."""
    distance, margin = stop - start + 1, 12
    if start < margin or stop + margin > len(lines):
        return False
    window = lines[start - margin : stop + margin].astype(np.float32)
    detail = cv2.blur(window, (5, 1)) - cv2.blur(window, (31, 1))
    detail /= np.maximum(np.linalg.norm(detail, axis=1, keepdims=True), 1e-6)
    correlations = np.sum(detail[:-distance] * detail[distance:], axis=1)
    nearby = np.median(np.concatenate([correlations[:4], correlations[-4:]]))
    return bool(correlations[margin - 1] > MIN_RELATIVE_CORRELATION * nearby or nearby < MIN_CORRELATION)


def _split_between_retinas(image: np.ndarray, box: Box) -> list[Box]:
    """Cut B-scans that lie one above the other, black on black, in the dark rows between their retinas."""
    profile = cv2.blur(_compute_row_profile(box.crop(image)), (1, 15))[:, 0]
    contrast = profile - np.quantile(profile, 0.15)
    if contrast.max() < 0.6 * profile.max():  # no dark background, as in an angiogram
        return [box]
    bands = [
        (start, stop)
        for start, stop in find_runs(contrast > MAX_VALLEY_LEVEL * contrast.max())
        if contrast[start:stop].max() >= MIN_PEAK_RATIO * contrast.max() and stop - start >= MIN_RETINA_ROWS
    ]
    # Panels have equal heights, which tells them from a detached retina far above its RPE.
    height = len(profile) // max(len(bands), 1)
    cuts = [height * index for index in range(1, len(bands))]
    is_regular = all(
        upper[1] < cut < lower[0] and abs(lower[1] - upper[1] - height) < MAX_OFFSET_FRACTION * height
        for cut, (upper, lower) in zip(cuts, pairwise(bands), strict=True)
    )
    # A bright band at the top edge is padding with noise on it, since a retina has vitreous above it.
    if not cuts or not is_regular or height < MIN_STACKED_ROWS or bands[0][0] == 0:
        return [box]
    for cut in cuts:  # a detached retina crosses the cut somewhere
        brightest = np.quantile(cv2.blur(box.crop(image)[cut - 12 : cut + 12], (9, 9)).min(axis=0), 0.99)
        if brightest - np.quantile(profile, 0.15) > MAX_CROSSING_LEVEL * contrast.max():
            return [box]
    return [crop_margins(image, box.narrow(0, *span)) for span in pairwise([0, *cuts, len(profile)])]


def _compute_row_profile(image: np.ndarray) -> np.ndarray:
    """Use the upper quartile of each row, so that a tilted retina counts fully; white padding does not."""
    sample = np.ascontiguousarray(image[:, :: max(image.shape[1] // 24, 1)])
    is_padding = cv2.dilate(cv2.erode(sample, np.ones((3, 3), np.uint8)), np.ones((9, 3), np.uint8)) >= 250
    ordered = np.sort((sample * ~is_padding).astype(np.float32))
    return ordered[:, [ordered.shape[1] * 3 // 4]]


def _merge_continuous(image: np.ndarray, parts: list[Box]) -> list[Box]:
    """Rejoin the pieces of one B-scan that a black band or a marker line divides."""
    merged = parts[:1]
    for previous, part in pairwise(parts):
        gap = image[part.top : part.bottom, previous.right : part.left]
        is_white_gutter = gap.shape[1] > MAX_MARKER_PX and gap.mean() > 200
        is_unlike = (
            abs(np.median(previous.crop(image)[::4, ::4]) - np.median(part.crop(image)[::4, ::4])) > 40
        )
        if not (is_white_gutter or is_unlike) and is_one_bscan(image, previous, part):
            merged[-1] = merged[-1]._replace(right=part.right)
        else:
            merged.append(part)
    return merged
