"""The geometry of a training sample: its source, columns, thicknesses and position in the frame."""

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from octgauge.training.layers.sources import Source
from octgauge.training.layers.synthesis import disease
from octgauge.training.layers.synthesis.disease.anatomy import vary_anatomy
from octgauge.training.layers.synthesis.drawing import Random, draw_log_uniform, generate_smooth_noise
from octgauge.training.layers.synthesis.retina import DEPOSIT, OS, Retina, compute_strata

PLAIN_FRACTION = 0.25  # of the samples keep their anatomy and appearance, and so the graders' conventions
DISEASED_FRACTION = 0.72  # of the reshaped samples
OFF_SCALE_FRACTION = 0.1  # are far from the native sampling, so that the network learns to estimate it
# In these the band follows a lifted RPE, as it does when the locator misses the floor of a large detachment.
MISFITTED_BAND_FRACTION = 0.45
_TOP_MARGIN_ROWS, _BOTTOM_MARGIN_ROWS = 7, 16
_MAX_ATTEMPTS = 12


@dataclass(frozen=True, eq=False, kw_only=True)
class Layout:
    """`columns` are the source's, `edges` the strata's rows, and `frame` the first and end rows."""

    source: Source
    shape: tuple[int, int]
    columns: np.ndarray
    retina: Retina
    edges: np.ndarray
    frame: tuple[np.ndarray, np.ndarray]
    is_plain: bool
    is_reshaped: bool
    is_folded: bool


def draw_layout(sources: Sequence[Source], shape: tuple[int, int], rng: Random, *, flatten: bool) -> Layout:
    """Draw layouts until the retina fits the rows of `shape`.

    With `flatten`, most of the retina's slope and curvature is removed, as in the band that inference crops.
    """
    for _ in range(_MAX_ATTEMPTS):
        layout = _draw_candidate(sources[int(rng.integers(len(sources)))], shape, rng, flatten)
        extent = layout.edges[-1].max() - layout.edges[0, layout.retina.has_layers].min(initial=shape[0])
        if extent + _TOP_MARGIN_ROWS + _BOTTOM_MARGIN_ROWS <= shape[0]:
            break
    return layout


def draw_columns(source: Source, width: int, log_zoom_deviation: float, rng: Random) -> np.ndarray:
    """Return `width` source columns: any zoom, either direction, often at a lesion or the fovea."""
    last = source.image.shape[1] - 1
    span = min(width * np.exp(rng.normal(0.08, log_zoom_deviation)), last)
    start = rng.uniform(-0.15 * span, last - 0.85 * span)
    inner = source.boundaries[4] - source.boundaries[0]
    if len(source.lesion_columns) and rng.random() < 0.6:
        start = rng.choice(source.lesion_columns) - span * rng.uniform(0.2, 0.8)
    elif inner.min() < 12 and rng.random() < 0.4:
        start = inner.argmin() - span * rng.uniform(0.2, 0.8)
    return (np.clip(start, 0, last - span) + np.linspace(0, span, width))[:: rng.choice([-1, 1])]


def sample_columns(curves: np.ndarray, columns: np.ndarray) -> np.ndarray:
    """Interpolate curves x columns at fractional `columns`."""
    return np.stack([np.interp(columns, np.arange(len(curve)), curve) for curve in curves])


def _draw_candidate(source: Source, shape: tuple[int, int], rng: Random, flatten: bool) -> Layout:
    height, width = shape
    is_plain = rng.random() < PLAIN_FRACTION
    is_reshaped = not is_plain and source.is_reshapable and rng.random() < (0.95 if source.is_traced else 0.8)
    scale = float(np.exp(rng.normal(0.01, 0.08 if is_plain else 0.16)))
    if not is_plain and rng.random() < OFF_SCALE_FRACTION:
        scale = draw_log_uniform(rng, 0.45, 2.6)
    columns = draw_columns(source, width, 0.14 if is_plain else 0.3, rng)
    boundaries = sample_columns(source.boundaries, columns)
    retina = Retina(compute_strata(boundaries) / source.scale, scale, np.ones(width, bool))
    if is_reshaped:
        _reshape_retina(retina, rng)
    zoom, is_folded = scale / source.scale, not is_plain and source.is_reliable and rng.random() < 0.035
    bruch = _draw_bruch_course(boundaries[-1] * zoom, rng, flatten=flatten, is_plain=is_plain)
    if is_reshaped and rng.random() < 0.6:  # Bruch's membrane bows outwards under a detachment
        deposit = cv2.GaussianBlur(retina.thickness[DEPOSIT, None], (0, 0), rng.uniform(6, 30))[0]
        bruch += rng.uniform(0, 0.4) * scale * deposit
    if flatten and rng.random() < MISFITTED_BAND_FRACTION:
        x, elevation = np.linspace(-1, 1, width), retina.thickness[OS:].sum(axis=0) * scale
        bruch += rng.uniform(0.2, 1) * np.polyval(np.polyfit(x, elevation, rng.integers(2, 4)), x)
    surface = bruch - retina.thickness.sum(axis=0) * scale
    highest, lowest = _TOP_MARGIN_ROWS - surface.min(), height - _BOTTOM_MARGIN_ROWS - bruch.max()
    shift = highest + rng.beta(1.3, 1.6) * (lowest - highest)
    if not is_plain and rng.random() < 0.03:  # the band misses part of the retina
        shift = rng.choice([highest - rng.uniform(0, 70), lowest + rng.uniform(0, 70)])
    edges = retina.compute_edges(bruch + shift)
    top = edges[0] - boundaries[0] * zoom
    bottom = edges[-1] + (len(source.image) - boundaries[-1]) * zoom * retina.choroid_stretch
    if is_folded or (not is_plain and rng.random() < 0.07):  # the frame's edge crosses the retina
        x = np.linspace(-1, 1, width)
        curve = rng.normal(0, 40) * x + rng.normal(0, 20) * x**2 if flatten else np.zeros(width)
        if is_folded or rng.random() < 0.7:
            top = curve + np.quantile(edges[0] - curve, rng.uniform(0, 0.9)) + rng.exponential(12) - 10
        else:
            bottom = curve + np.quantile(edges[-1] - curve, rng.uniform(0.1, 1)) - rng.exponential(12) + 10
    return Layout(
        source=source,
        shape=shape,
        columns=columns,
        retina=retina,
        edges=edges,
        frame=(top, bottom),
        is_plain=is_plain,
        is_reshaped=is_reshaped,
        is_folded=is_folded,
    )


def _reshape_retina(retina: Retina, rng: Random) -> None:
    vary_anatomy(retina, rng)
    retina.choroid_stretch = draw_log_uniform(rng, 0.5, 1.6)
    for add, probability in (
        *(disease.DISEASES if rng.random() < DISEASED_FRACTION else ()),
        *disease.FINDINGS,
    ):
        if rng.random() < probability:
            add(retina, rng)


def _draw_bruch_course(original: np.ndarray, rng: Random, *, flatten: bool, is_plain: bool) -> np.ndarray:
    """Tilt and curve Bruch's membrane, and sometimes add axial eye motion."""
    width = len(original)
    x = np.linspace(-1, 1, width)
    steepness = 0.3 if is_plain else 3.0 if rng.random() < 0.15 else 1.0
    if flatten or rng.random() < 0.3:
        original = original - np.polyval(np.polyfit(x, original, 2), x) * rng.uniform(0.85, 1)
    if flatten:
        steepness *= 0.2
    course = original + steepness * width * (rng.normal(0, 0.06) * x - rng.normal(0.01, 0.03) * x**2)
    if not is_plain and rng.random() < 0.3:
        course += rng.uniform(0, 7) * generate_smooth_noise(rng, width, rng.uniform(70, 200))
    if not is_plain and rng.random() < 0.13:
        course += draw_log_uniform(rng, 0.5, 6) * generate_smooth_noise(
            rng, width, draw_log_uniform(rng, 3, 60)
        )
    return course
