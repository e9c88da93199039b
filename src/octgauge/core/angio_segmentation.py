"""What the models find in an angiogram: all that is needed to measure it again without models or pixels.

Class and field names are the format of the stored file. Points are (x, y) as fractions of the image's width
and height.
"""

import math
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from octgauge.core.quality import Verdict
from octgauge.core.reasons import Reason


@dataclass(frozen=True)
class ArtifactMark:
    """A polygon around an artifact."""

    artifact: str
    slab: str
    outline: tuple[tuple[float, float], ...]


@dataclass(frozen=True, eq=False)
class Grading:
    """`grades` has all seven artifacts, None where one is not graded. `p_poor` is NaN if nothing is.

    `exceedance` holds the probability of at least grade 1, 2 and 3 for each artifact that the image shows.
    """

    verdict: Verdict
    p_poor: float
    grades: Mapping[str, int | None]
    marks: tuple[ArtifactMark, ...] = ()
    exceedance: np.ndarray | None = None


@dataclass(frozen=True, eq=False, kw_only=True)
class FazSegmentation:
    """The foveal avascular zone of one slab.

    Attributes
    ----------
    outline
        Points x (x, y). None if the FAZ is withheld, and `reasons` then says why.
    relative_error
        The expected error of the area, as a fraction of it.
    """

    outline: np.ndarray | None = None
    relative_error: float = math.nan
    reasons: tuple[Reason, ...] = ()


@dataclass(frozen=True, eq=False, kw_only=True)
class SlabSegmentation:
    """The maps of one slab. Each covers the whole image, at a size of its own, and is None if not computed.

    Attributes
    ----------
    image_shape
        The rows and columns of the input.
    vessel_map, large_vessel_map
        Uint8: 255 times the fraction of each pixel that is perfused, and that lies in an arteriole or venule.
    density_error_map
        Float32: the absolute error of the local density that the image's quality leads the network to expect.
    faz
        None for a slab without a retinal plexus.
    """

    slab: str
    image_shape: tuple[int, int]
    vessel_map: np.ndarray | None = None
    large_vessel_map: np.ndarray | None = None
    density_error_map: np.ndarray | None = None
    faz: FazSegmentation | None = None


@dataclass(frozen=True, eq=False, kw_only=True)
class AngioSegmentation:
    """One acquisition. `slabs` has the superficial slab first."""

    grading: Grading
    slabs: tuple[SlabSegmentation, ...]
    vessel_method: str = "network"
