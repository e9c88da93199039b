"""The registry of B-scan degradation families."""

import numpy as np

from octgauge.simulation.degradations.bscan import displacement, export_faults, optical_faults, paper
from octgauge.simulation.degradations.family import Family

_PAPER = (
    Family(
        name="speckle",
        apply=paper.add_speckle,
        unit="relative noise SD",
        neutral=0,
        limit=100,
        is_random=True,
    ),
    Family(
        name="gaussian", apply=paper.add_gaussian_noise, unit="noise SD", neutral=0, limit=100, is_random=True
    ),
    Family(name="defocus", apply=paper.blur_image, unit="blur sigma, px", neutral=0, limit=200),
    Family(name="contrast", apply=paper.reduce_contrast, unit="contrast kept", neutral=1, limit=0),
    Family(name="attenuation", apply=paper.scale_signal, unit="signal kept", neutral=1, limit=0),
    Family(name="shadow", apply=paper.add_shadow, unit="shadow depth", neutral=0, limit=1, is_random=True),
    Family(name="axial", apply=paper.reduce_axial_resolution, unit="rows merged", neutral=1, limit=1000),
)
_ACQUISITION = (
    Family(
        name="jitter",
        apply=displacement.jitter_columns,
        unit="motion SD, px",
        neutral=0,
        limit=1000,
        is_random=True,
        compute_shifts=displacement.compute_jitter_shifts,
    ),
    Family(
        name="tilt",
        apply=displacement.tilt_retina,
        unit="slope, degrees",
        neutral=0,
        limit=80,
        is_random=True,
        compute_shifts=displacement.compute_tilt_shifts,
    ),
    Family(
        name="cutoff",
        apply=displacement.cut_off_top,
        unit="tissue cut off",
        neutral=0,
        limit=1,
        compute_shifts=displacement.compute_cutoff_shifts,
    ),
    Family(
        name="vignetting",
        apply=optical_faults.add_vignetting,
        unit="signal lost at the edge",
        neutral=0,
        limit=1,
        is_random=True,
    ),
    Family(
        name="ghost",
        apply=optical_faults.add_ghost,
        unit="ghost brightness",
        neutral=0,
        limit=1,
        is_random=True,
    ),
)
_EXPORT = (
    Family(name="saturation", apply=export_faults.saturate_signal, unit="gain", neutral=1, limit=100),
    Family(name="deep_frame", apply=export_faults.extend_frame, unit="times the height", neutral=1, limit=8),
    Family(
        name="black_band",
        apply=export_faults.add_black_band,
        unit="fraction of the width",
        neutral=0,
        limit=0.9,
        is_random=True,
        compute_shifts=export_faults.compute_band_shifts,
    ),
    Family(
        name="jpeg",
        apply=export_faults.compress_jpeg,
        unit="JPEG quality",
        neutral=100,
        limit=1,
        is_integer=True,
    ),
)
FAMILIES = {family.name: family for family in (*_PAPER, *_ACQUISITION, *_EXPORT)}
PAPER_FAMILIES = tuple(family.name for family in _PAPER)
EXPORT_FAMILIES = tuple(family.name for family in _EXPORT)


def degrade_with_boundaries(
    image: np.ndarray, boundaries: np.ndarray, family: str, parameter: float, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """Degrade an image and move its boundaries with it.

    Parameters
    ----------
    boundaries
        ... x columns, in rows. One that leaves the frame stops at its edge; erased columns become NaN.
    family, parameter
        A key of `FAMILIES`, and its strength in that family's unit.
    """
    return FAMILIES[family].apply_with_boundaries(image, boundaries, parameter, rng)
