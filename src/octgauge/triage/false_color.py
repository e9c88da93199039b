"""Recovering gray levels from an image that a viewer exported through a color map."""

from functools import cache

import cv2
import numpy as np

MIN_CHROMA = 24
MAX_COLORED_FRACTION = 0.4  # of the lit pixels; a few colored lines over a gray image stay far below it
MAX_RESIDUAL = 22.0  # RGB distance from the map, which leaves room for the chroma subsampling of JPEG
EXACT_RESIDUAL = 1.0
SAMPLE_COUNT = 2000
CLUSTER_COUNT = 24
_OPENCV_MAPS = ("JET", "HOT", "RAINBOW", "TURBO", "VIRIDIS", "INFERNO", "MAGMA", "PLASMA", "PARULA", "OCEAN")
# The scale that OCT viewers have used since the first devices: black, blue, green, yellow, red, white.
_OCT_SCALE = ((0, 0, 0), (0, 0, 255), (0, 255, 0), (255, 255, 0), (255, 0, 0), (255, 255, 255))


def is_colored(rgb: np.ndarray) -> bool:
    """Return whether color fills the image, as opposed to a few lines drawn over a gray one."""
    sample = rgb[::4, ::4]
    is_lit = sample.max(axis=2) > 2 * MIN_CHROMA
    return bool(np.count_nonzero(is_lit & _has_chroma(sample)) > MAX_COLORED_FRACTION * is_lit.sum())


def invert_color_map(frames: np.ndarray) -> np.ndarray | None:
    """Map each color to its position along the color map that fits the image best.

    Parameters
    ----------
    frames
        uint8, frames x rows x columns x RGB.

    Returns
    -------
    numpy.ndarray or None
        uint8, frames x rows x columns, with the background dark; None if the colors lie on no curve.
        Gray pixels far from the map, such as a localizer's or a caption's, keep their level.
    """
    frame = frames[len(frames) // 2]
    colors = frame[_has_chroma(frame)]
    if len(colors) < SAMPLE_COUNT:
        return None
    colors = colors[:: len(colors) // SAMPLE_COUNT].astype(np.float32)
    residual, palette = min(
        ((_compute_residual(colors, palette), palette) for palette in _build_known_palettes()),
        key=lambda fit: fit[0],
    )
    if residual > EXACT_RESIDUAL:
        pixels = frame.reshape(-1, 3)
        # Its black or white end is part of the map, but any other gray is not.
        extremes = pixels[(pixels.max(axis=1) < MIN_CHROMA) | (pixels.min(axis=1) > 255 - MIN_CHROMA)]
        fitted = _fit_palette(np.vstack([colors, extremes[:: max(len(extremes) // 200, 1)]]))
        # A fitted curve follows compression artifacts too, so a known map wins unless clearly worse.
        if (fitted_residual := _compute_residual(colors, fitted)) < residual / 1.5:
            residual, palette = fitted_residual, fitted
    if residual > MAX_RESIDUAL:
        return None
    levels = _look_up_levels(frames, palette)
    return 255 - levels if np.median(levels[len(levels) // 2][_has_chroma(frame)]) > 170 else levels


def _has_chroma(rgb: np.ndarray) -> np.ndarray:
    red, green, blue = cv2.split(np.ascontiguousarray(rgb))
    return cv2.max(cv2.max(red, green), blue) - cv2.min(cv2.min(red, green), blue) > MIN_CHROMA


@cache
def _build_known_palettes() -> list[np.ndarray]:
    ramp = np.arange(256, dtype=np.uint8)[None]
    palettes = [cv2.applyColorMap(ramp, getattr(cv2, f"COLORMAP_{name}"))[0] for name in _OPENCV_MAPS]
    palettes = [palette[:, ::-1].astype(np.float32) for palette in palettes]
    return [*palettes, _interpolate_palette(np.array(_OCT_SCALE), np.arange(len(_OCT_SCALE)))]


def _interpolate_palette(knots: np.ndarray, positions: np.ndarray) -> np.ndarray:
    levels = np.linspace(0, positions[-1], 256)
    return np.stack([np.interp(levels, positions, channel) for channel in knots.T], 1).astype(np.float32)


def _fit_palette(colors: np.ndarray) -> np.ndarray:
    """Fit a curve through the colors: the longest path in the spanning tree of their clusters."""
    from scipy.sparse.csgraph import minimum_spanning_tree, shortest_path

    # Farthest-point sampling covers the rare colors of the brightest layers, which k-means would merge.
    knots, distances = [colors[0]], np.full(len(colors), np.inf)
    for _ in range(CLUSTER_COUNT - 1):
        distances = np.minimum(distances, np.linalg.norm(colors - knots[-1], axis=1))
        knots.append(colors[distances.argmax()])
    nearest = _find_nearest(colors, np.array(knots))[0]
    centres = np.array([colors[nearest == index].mean(axis=0) for index in np.unique(nearest)])
    tree = minimum_spanning_tree(np.linalg.norm(centres[:, None] - centres, axis=2))
    lengths = shortest_path(tree, directed=False)
    ends = np.unravel_index(lengths.argmax(), lengths.shape)
    start, end = sorted(ends, key=lambda index: centres[index].sum())
    path = np.flatnonzero(np.isclose(lengths[start] + lengths[end], lengths[start, end]))
    path = path[np.argsort(lengths[start, path])]
    return _interpolate_palette(centres[path], lengths[start, path])


def _find_nearest(colors: np.ndarray, palette: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the index of each color's nearest palette entry, and the distance to it."""
    distances, indices = cv2.batchDistance(colors, palette, cv2.CV_32F, normType=cv2.NORM_L2, K=1)
    return indices[:, 0], distances[:, 0]


def _compute_residual(colors: np.ndarray, palette: np.ndarray) -> float:
    """Use a high quantile: most pixels are background, which many maps fit."""
    return float(np.quantile(_find_nearest(colors, palette)[1], 0.75))


def _look_up_levels(frames: np.ndarray, palette: np.ndarray) -> np.ndarray:
    levels = np.empty(frames.shape[:3], np.uint8)
    for frame, frame_levels in zip(frames, levels, strict=True):
        codes, inverse = np.unique(frame.astype(np.int32) @ (65536, 256, 1), return_inverse=True)
        colors = np.stack([codes >> 16, codes >> 8 & 255, codes & 255], axis=1).astype(np.float32)
        nearest, distances = _find_nearest(colors, palette)
        is_gray = (np.ptp(colors, axis=1) <= MIN_CHROMA) & (distances > 2 * MIN_CHROMA)
        frame_levels[:] = np.where(is_gray, colors.mean(axis=1), nearest)[inverse].reshape(frame.shape[:2])
    return levels
