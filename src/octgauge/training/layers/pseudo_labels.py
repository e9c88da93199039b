"""Labels for B-scans that nobody traced, from a model's consensus over a B-scan and its mirror image."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from octgauge.core.geometry import Spacing
from octgauge.core.segmentation import ColumnStatus, Segmenter
from octgauge.oct.segmentation.band import choose_curve_degree, fit_bruch_curve, mask_rows
from octgauge.oct.segmentation.lesions import mask_lesion_zones
from octgauge.parallel.progress import track_progress
from octgauge.training.layers.bruch_corrections import apply_bruch_correction
from octgauge.training.layers.sources import (
    ALL_LESIONS_UNKNOWN,
    IBRPE,
    LESION_COUNT,
    OBRPE,
    RPE_ROWS,
    SRF,
    UNBOUNDED_ROWS,
    UNKNOWN_STATUS,
    Source,
    apply_outlines,
    interpolate_gaps,
    pack_lesions,
    resample_source,
    unpack_lesions,
)

EXACT_ERROR_ROWS, MAX_ERROR_ROWS = 1.2, 5.0  # between them, a boundary is labelled as a range
MAX_LOG_SCALE_BIAS = 0.15
MAX_SOURCE_SCALE = 1.45  # a source further from the native sampling is resized
MAX_BRUCH_ELEVATION_ROWS, BOWING_FRACTION = 4.0, 0.25
UNCERTAIN_LESION_ROWS = 0.2  # in a column with more, "absent" is no label: it would reinforce misses
ABSENT, UNKNOWN, PRESENT = range(3)


@dataclass(frozen=True, eq=False, kw_only=True)
class PseudoLabel:
    """A model's result in a source's pixels. `lesions` is lesions x rows x columns of ABSENT to PRESENT."""

    boundaries: np.ndarray
    error: np.ndarray
    status: np.ndarray
    scale: float
    lesions: np.ndarray


def label_sources(segmenter: Segmenter, sources: Sequence[Source], *, progress: bool = False) -> list[Source]:
    """Return `sources` with whatever their annotations leave unknown filled in by `segmenter`."""
    labelled = [
        apply_pseudo_label(source, predict_label(segmenter, source))
        for source in track_progress(sources, "Labelling" if progress else None, len(sources))
    ]
    labelled = [
        replace(source, scale=scale)
        for source, scale in zip(labelled, _estimate_scales(labelled), strict=True)
    ]
    return [
        source if 1 / MAX_SOURCE_SCALE < source.scale < MAX_SOURCE_SCALE else resample_source(source)
        for source in labelled
    ]


def predict_label(segmenter: Segmenter, source: Source) -> PseudoLabel:
    """Segment a B-scan and its mirror image, and combine the two results."""
    result = segmenter.segment(np.stack([source.image, source.image[:, ::-1]]), Spacing())
    assert result.expected_error is not None and result.column_status is not None
    first, second = result.boundaries[0], result.boundaries[1, :, ::-1]
    error = np.hypot(result.expected_error[0], (first - second) / 2)
    boundaries = interpolate_gaps((first + second) / 2) if np.isfinite(error).any() else source.boundaries
    status, mirrored_status = result.column_status[0].astype(int), result.column_status[1, ::-1]
    lesions = np.full((LESION_COUNT, *source.image.shape), UNKNOWN, np.uint8)
    if result.lesions is not None and result.lesion_error is not None:
        numbers = np.arange(1, LESION_COUNT + 1)[:, None, None]
        votes = np.add(result.lesions[0] == numbers, result.lesions[1, :, ::-1] == numbers, dtype=np.uint8)
        is_uncertain = result.lesion_error[0] > UNCERTAIN_LESION_ROWS
        lesions = np.maximum(votes, mask_lesion_zones(boundaries, len(source.image)) & is_uncertain[:, None])
    return PseudoLabel(
        boundaries=boundaries,
        error=error,
        status=np.where(status == mirrored_status, status, UNKNOWN_STATUS),
        scale=result.axial_scale,
        lesions=lesions,
    )


def apply_pseudo_label(source: Source, label: PseudoLabel) -> Source:
    """Merge a label into a source. Tracings, outlines and a healthy diagnosis override the model."""
    boundaries = source.boundaries if source.is_traced else label.boundaries.astype(float)
    is_unknown = (label.lesions != ABSENT) & (not source.is_healthy)
    is_present = is_unknown & (label.lesions == PRESENT)
    if is_present.any():
        is_present &= mask_lesion_zones(boundaries, len(source.image))
    if source.is_traced:
        is_annotated, is_unannotated = unpack_lesions(source.lesions)
        lesions = pack_lesions(is_annotated | (is_present & is_unannotated), is_unknown & is_unannotated)
        return replace(source, lesions=lesions, scale=label.scale)
    has_layers = label.status == ColumnStatus.NONE
    tolerance = np.maximum(label.error - EXACT_ERROR_ROWS, 0) * 2
    tolerance = np.where(has_layers & (label.error < MAX_ERROR_ROWS), tolerance, UNBOUNDED_ROWS)
    predicted = replace(
        source,
        boundaries=boundaries,
        bounds=np.stack([boundaries - tolerance, boundaries + tolerance]),
        label_error=np.where(has_layers, label.error, np.nan),
        lesions=pack_lesions(is_present, is_unknown),
        status=label.status,
        scale=label.scale,
    )
    if source.corrected_bruch is not None:
        return apply_bruch_correction(predicted, source.corrected_bruch)
    return apply_outlines(_distrust_elevated_bruch(predicted) if is_present[SRF:].any() else predicted)


def _distrust_elevated_bruch(source: Source) -> Source:
    """Models let Bruch's membrane climb into large detachments. Keep such a label only as an upper limit."""
    bruch, x = source.boundaries[OBRPE], np.linspace(-1, 1, source.image.shape[1])
    is_known = np.isfinite(source.label_error[OBRPE])
    if is_known.mean() < 0.5:
        return source
    elevation = (
        np.polyval(fit_bruch_curve(x[is_known], bruch[is_known], choose_curve_degree(len(x))), x) - bruch
    )
    # The membrane also bows outwards under a tall lesion, so that a straight line is too high.
    elevation = np.maximum(elevation, BOWING_FRACTION * (bruch - source.boundaries[IBRPE] - RPE_ROWS))
    is_elevated = elevation > MAX_BRUCH_ELEVATION_ROWS
    bounds, label_error, lesions = source.bounds.copy(), source.label_error.copy(), source.lesions.copy()
    bounds[1, OBRPE, is_elevated] = UNBOUNDED_ROWS
    bounds[1, IBRPE] += elevation * is_elevated
    label_error[OBRPE] = np.maximum(label_error[OBRPE], is_elevated * elevation / 2)
    lesions[mask_rows(len(lesions), bruch - elevation, np.inf) & is_elevated] = ALL_LESIONS_UNKNOWN
    return replace(source, bounds=bounds, label_error=label_error, lesions=lesions)


def _estimate_scales(sources: Sequence[Source]) -> list[float]:
    """Disease biases one B-scan's estimate, so prefer the median of its dataset."""
    log_scales, datasets = (
        np.log([source.scale for source in sources]),
        np.array([source.dataset for source in sources]),
    )
    for dataset in set(datasets):
        members = datasets == dataset
        median = np.median(log_scales[members])
        deviation = log_scales[members] - median
        excess = deviation - deviation.clip(-MAX_LOG_SCALE_BIAS, MAX_LOG_SCALE_BIAS)
        log_scales[members] = median * (abs(median) > MAX_LOG_SCALE_BIAS / 2) + excess
    return [float(scale) for scale in np.exp(log_scales)]
