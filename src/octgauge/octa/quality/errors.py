"""The expected error, repeatability and verdict of each number of an angiogram.

`angiogram_errors` and `vessel_accuracy` in `benchmarks/accuracy/octa` print the figures behind the constants.
"""

import math
from dataclasses import dataclass

import numpy as np

from octgauge.core.quality import Verdict, grade_error

REFERENCE_PIXEL_COUNT = 10_000
# At grade 3 of these, the image shows other retina or no capillaries, which the error map can miss. The error
# was measured under decentration.
WHOLE_IMAGE_ARTIFACTS = ("decentration", "defocus")
SEVERE_ARTIFACT_ERROR = 0.055
MAX_MEDIAN_IMAGE_ERROR = 0.1  # above that of every real plexus in the training data


@dataclass(frozen=True, kw_only=True)
class Estimate:
    """A number with its errors, which are mean absolute errors in its own unit."""

    value: float = math.nan
    expected_error: float = math.nan
    repeatability_error: float = math.nan
    limit: float = math.nan
    verdict: Verdict | None = None

    def get_quality_fields(self, prefix: str = "", unit: str = "") -> dict[str, float | Verdict | None]:
        """Return everything except the value, under the names that `VesselRow` has."""
        errors = {
            prefix + name + unit: getattr(self, name)
            for name in ("expected_error", "repeatability_error", "limit")
        }
        return errors | {prefix + "verdict": self.verdict}


@dataclass(frozen=True, kw_only=True)
class ErrorModel:
    """Independent parts of an error, which add in quadrature.

    Attributes
    ----------
    bias
        The part that is the same in every scan of an eye.
    noise
        The part that differs between two artifact-free scans, however large the sector.
    sampling
        The further part in a sample of `REFERENCE_PIXEL_COUNT` pixels. It falls with the root of the count.
    image_gain, image_floor
        The gain multiplies the density error that the network expects from the image's quality, less the
        floor: what it expects in a clean image too, and the parts above already include.
    limit
        The largest usable expected error.
    """

    bias: float
    noise: float
    sampling: float
    image_gain: float
    image_floor: float = 0.0
    limit: float

    def estimate_error(
        self,
        value: float,
        image_error: float,
        pixel_count: float,
        *,
        placement_error: float = 0.0,
        scale: float = 1.0,
    ) -> Estimate:
        """Grade `value`. `scale` converts the model's unit to that of `value` and `placement_error`."""
        if math.isnan(value):
            return Estimate()
        sampling = self.sampling * math.sqrt(REFERENCE_PIXEL_COUNT / max(pixel_count, 1))
        image_part = self.image_gain * max(image_error - self.image_floor, 0)  # NaN stays NaN
        repeatability = math.hypot(scale * math.hypot(self.noise, sampling, image_part), placement_error)
        expected_error, limit = math.hypot(repeatability, scale * self.bias), scale * self.limit
        return Estimate(
            value=value,
            expected_error=expected_error,
            repeatability_error=repeatability,
            limit=limit,
            verdict=grade_error(expected_error, limit),
        )


DENSITY = ErrorModel(bias=0.01, noise=0.004, sampling=0.004, image_gain=1.1, image_floor=0.01, limit=0.036)
CAPILLARY_DENSITY = ErrorModel(
    bias=0.01, noise=0.004, sampling=0.003, image_gain=1.1, image_floor=0.01, limit=0.04
)
# In pixels of length per pixel of the vessel map.
LENGTH_DENSITY = ErrorModel(bias=0.008, noise=0.005, sampling=0.004, image_gain=1.0, limit=0.035)
# As fractions of the value. Their sample is the pixels of the large vessels' centrelines.
DIAMETER = ErrorModel(bias=0.03, noise=0.035, sampling=0.008, image_gain=1.0, limit=0.2)
DIAMETER_BIAS_PX = 0.4  # how far a device blurs and saturates a vessel is unknown, whatever its width
TORTUOSITY = ErrorModel(bias=0.01, noise=0.003, sampling=0.003, image_gain=0.1, limit=0.05)

# As fractions of the FAZ's area.
FAZ_LIMIT = 0.125  # half of the 25% from which an area is grossly wrong
FAZ_BIAS, FAZ_SOFTNESS_GAIN = 0.055, 1.8
DEEP_FAZ_BIAS, DEEP_FAZ_SOFTNESS_GAIN = 0.095, 1.35  # tracings of a fading edge vary, however sharp the map
FAZ_GRADER_ERROR = 0.05  # of an outline that a reviewer drew
FAZ_REPEATABILITY_FRACTION = 0.9
FAZ_PERIMETER_BIAS, FAZ_CIRCULARITY_BIAS = 0.06, 0.08


def estimate_faz_error(softness: float, *, is_deep: bool) -> float:
    """Return the expected error of a FAZ's area, as a fraction, from the softness of its probability map."""
    bias, gain = (DEEP_FAZ_BIAS, DEEP_FAZ_SOFTNESS_GAIN) if is_deep else (FAZ_BIAS, FAZ_SOFTNESS_GAIN)
    return math.hypot(bias, gain * softness**2)


def has_flow_signal(density_error_map: np.ndarray | None) -> bool:
    """Return False for noise or an avascular slab, whose speckle must not be reported as a density."""
    return density_error_map is None or float(np.median(density_error_map)) <= MAX_MEDIAN_IMAGE_ERROR
