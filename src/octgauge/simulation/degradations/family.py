"""A family of degradations: one function, and the range and unit of its parameter."""

import math
from collections.abc import Callable
from copy import deepcopy
from dataclasses import dataclass

import numpy as np

Degradation = Callable[[np.ndarray, float, np.random.Generator], np.ndarray]


@dataclass(frozen=True, kw_only=True)
class Family:
    """A degradation with one parameter.

    Attributes
    ----------
    neutral, limit
        The parameter that changes nothing, and the far end of its range; NaN where unknown.
    is_random
        Whether the result depends on the generator, so that a study needs several realizations.
    compute_shifts
        For the same arguments as `apply`, the rows by which each column moves down: NaN if it is erased.
    """

    name: str
    apply: Degradation
    unit: str = ""
    neutral: float = math.nan
    limit: float = math.nan
    is_random: bool = False
    is_integer: bool = False
    compute_shifts: Degradation | None = None

    def apply_with_boundaries(
        self, image: np.ndarray, boundaries: np.ndarray, parameter: float, rng: np.random.Generator
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return the degraded image and its `boundaries` (... x columns), which stop at the frame's edge."""
        if self.compute_shifts is not None:
            shifts = self.compute_shifts(image, parameter, deepcopy(rng))
            boundaries = np.clip(boundaries + shifts.astype(boundaries.dtype), 0, len(image))
        return self.apply(image, parameter, rng), boundaries
