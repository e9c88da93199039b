"""Fit the expected error on validation scans, through the same code that users run."""

from collections.abc import Iterator, Sequence

import numpy as np

from octgauge.core.geometry import Spacing
from octgauge.core.segmentation import NOMINAL_AXIAL_UM
from octgauge.inference.session import Network
from octgauge.oct.segmentation.calibration import ErrorCalibration
from octgauge.oct.segmentation.layer_model import LayerModel
from octgauge.training.layers.data import group_sources
from octgauge.training.layers.sources import LESION_COUNT, Source, unpack_lesions
from octgauge.training.layers.synthesis.sample import Sample, draw_sample

SAMPLES_PER_SOURCE, MAX_SAMPLES = 8, 400
SAMPLE_SHAPE = (352, 512)
EXPONENTS = np.linspace(0.8, 1.3, 11)
_PRIOR_LESION_ROWS = 200.0  # keeps a gain near its default where the scans have few lesions


def fit_calibration(
    network: Network, validation: Sequence[Source], default: ErrorCalibration, seed: int
) -> ErrorCalibration:
    """Fit on the validation scans as they are, and with synthetic disease and degradation.

    A model-labelled reference adds its own expected error to the measured one. `default` is returned if no
    boundary can be compared.
    """
    model = LayerModel(network, ErrorCalibration())
    estimates, errors = [], []
    lesion_errors, lesion_estimates = (
        _PRIOR_LESION_ROWS * np.array(default.lesion_gains),
        np.full(LESION_COUNT, _PRIOR_LESION_ROWS),
    )
    for scan in _generate_references(validation, seed):
        image = scan.image * scan.in_frame if isinstance(scan, Sample) else scan.image
        result = model.segment(image[None], Spacing(axial_um=NOMINAL_AXIAL_UM / scan.scale))
        assert (
            result.expected_error is not None
            and result.lesions is not None
            and result.lesion_error is not None
        )
        estimates.append(result.expected_error[0] / result.axial_scale)
        errors.append(np.hypot(result.boundaries[0] - scan.boundaries, scan.label_error) / result.axial_scale)
        is_present, is_unknown = unpack_lesions(scan.lesions)
        predicted = result.lesions == np.arange(1, LESION_COUNT + 1)[:, None, None]
        difference = (predicted & ~is_unknown).sum(axis=1) - is_present.sum(axis=1)
        is_compared = np.isfinite(result.boundaries[0, 0]) & (is_unknown.sum(axis=1) <= 2)
        lesion_errors += (np.abs(difference) * is_compared).sum(axis=1)
        lesion_estimates += (result.lesion_error[0] * is_compared).sum(axis=1)
    if not errors or not np.isfinite(np.hstack(errors)).any():
        return default
    exponent, gains = fit_power_law(np.hstack(estimates), np.hstack(errors))
    return ErrorCalibration(
        exponent=round(exponent, 3),
        boundary_gains=tuple(gains.round(3).tolist()),
        lesion_gains=tuple((lesion_errors / lesion_estimates).round(3).tolist()),
    )


def fit_power_law(estimates: np.ndarray, errors: np.ndarray) -> tuple[float, np.ndarray]:
    """Return the exponent, and each row's gain, that minimize the Tweedie deviance of power 1.5.

    Both arrays are boundaries x columns, and `errors` is NaN where unknown. A boundary without any known
    error gets the pooled gain.
    """
    is_known = np.isfinite(errors)
    fits = []
    for exponent in EXPONENTS:
        root = estimates.astype(float) ** (exponent / 2)
        ratios, roots = (np.sum(values, axis=1, where=is_known) for values in (errors / root, root))
        gains = np.divide(ratios, roots, out=np.full(len(roots), ratios.sum() / roots.sum()), where=roots > 0)
        fits.append((np.sqrt(ratios * roots).sum(), float(exponent), gains))
    return min(fits, key=lambda fit: fit[0])[1:]


def _generate_references(validation: Sequence[Source], seed: int) -> Iterator[Source | Sample]:
    yield from validation
    rng, groups = np.random.default_rng(seed), group_sources(validation)
    total_weight = sum(group.weight for group in groups)
    for group in groups:
        for _ in range(
            round(min(SAMPLES_PER_SOURCE * len(validation), MAX_SAMPLES) * group.weight / total_weight)
        ):
            yield draw_sample(group.sources, (), SAMPLE_SHAPE, rng, flatten=False)
