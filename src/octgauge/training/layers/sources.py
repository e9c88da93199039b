"""The B-scans that synthesis starts from, with labels of any precision: exact, bounded or unknown."""

from dataclasses import dataclass, replace
from functools import cached_property

import cv2
import numpy as np

from octgauge.core.errors import DatasetError
from octgauge.core.pixels import resize_image
from octgauge.core.segmentation import BOUNDARY_NAMES, LESION_NAMES, ColumnStatus
from octgauge.oct.segmentation.band import mask_rows

UNBOUNDED_ROWS = 1e4
UNKNOWN_STATUS = -1
LESION_COUNT = len(LESION_NAMES)
ALL_LESIONS_UNKNOWN = (2**LESION_COUNT - 1) << LESION_COUNT
IRF, SRF, SHRM, SUB_RPE = range(LESION_COUNT)
ILM, RNFL_GCL, IPL_INL, INL_OPL, OPL, IS_OS, IBRPE, OBRPE = range(len(BOUNDARY_NAMES))
SOURCE_WIDTHS = (512, 768)  # B-scans of 6 and of 9 mm, at about the native sampling
RPE_ROWS = 8  # an outline of a druse may include the RPE
# Each boundary's depth between ILM and OBRPE in a healthy macula; it positions those that a set lacks.
_TYPICAL_DEPTH = np.array([0, 0.12, 0.33, 0.43, 0.52, 0.77, 0.85, 1])
_TYPICAL_RETINA_ROWS = 100
_MAX_STRAY_PIXELS = 30


@dataclass(frozen=True, eq=False, kw_only=True)
class Source:
    """A uint8 B-scan and what is known about it.

    Attributes
    ----------
    boundaries
        Boundaries x columns, complete and ordered: the best estimate, or a placeholder.
    bounds
        2 x boundaries x columns: the range of rows in which each boundary lies.
    label_error
        Boundaries x columns: the expected error of `boundaries` in rows; NaN for a placeholder.
    lesions
        Rows x columns, from `pack_lesions`.
    status
        A `ColumnStatus` or `UNKNOWN_STATUS` per column.
    scale
        The image's rows per native row.
    outlines
        A grader's lesion mask on a B-scan without traced boundaries.
    corrected_bruch
        Bruch's membrane from `bruch_corrections`: a row per column, or NaN.
    is_healthy
        Whether the diagnosis excludes lesions.
    """

    image: np.ndarray
    boundaries: np.ndarray
    bounds: np.ndarray
    label_error: np.ndarray
    lesions: np.ndarray
    status: np.ndarray
    scale: float = 1.0
    dataset: str = ""
    outlines: np.ndarray | None = None
    corrected_bruch: np.ndarray | None = None
    is_traced: bool = False
    is_healthy: bool = False

    @cached_property
    def is_reliable(self) -> bool:
        """Whether the boundaries are close enough everywhere to paint around the retina."""
        is_close = (self.label_error < 2) & (self.status == ColumnStatus.NONE)
        return self.is_traced or bool(is_close.mean() > 0.9 and is_close[[ILM, OBRPE]].mean() > 0.96)

    @cached_property
    def lesion_pixel_count(self) -> int:
        return int(np.count_nonzero(self.lesions & (2**LESION_COUNT - 1)))

    @cached_property
    def lesion_columns(self) -> np.ndarray:
        return np.flatnonzero((self.lesions & (2**LESION_COUNT - 1)).any(axis=0))

    @cached_property
    def is_reshapable(self) -> bool:
        """Whether synthetic disease can be added, which assumes a retina without lesions."""
        is_only_traced = self.is_traced and bool((self.lesions == ALL_LESIONS_UNKNOWN).all())
        return is_only_traced or (
            self.is_reliable and int(np.count_nonzero(self.lesions)) < _MAX_STRAY_PIXELS
        )


def pack_lesions(is_present: np.ndarray, is_unknown: np.ndarray) -> np.ndarray:
    """Pack two boolean arrays of lesions x rows x columns into the low and high bits of one uint8 image."""
    encoded = np.zeros(is_present.shape[1:], np.uint8)
    for bit, plane in enumerate((*is_present, *(is_unknown & ~is_present))):
        encoded |= plane.astype(np.uint8) << bit
    return encoded


def unpack_lesions(encoded: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Invert `pack_lesions`."""
    planes = np.unpackbits(encoded[None], axis=0, bitorder="little").astype(bool)
    return planes[:LESION_COUNT], planes[LESION_COUNT:]


def build_source(
    image: np.ndarray,
    *,
    names: tuple[str, ...] = (),
    boundaries: np.ndarray | None = None,
    mask: np.ndarray | None = None,
    dataset: str = "",
    is_healthy: bool = False,
) -> Source:
    """Build a source from a B-scan and whichever annotations it has.

    `boundaries` is `names` x columns with NaN in invalid columns, and `mask` holds 0 or a lesion's number.
    """
    height, width = len(image), SOURCE_WIDTHS[image.shape[1] > sum(SOURCE_WIDTHS) / 2]
    columns = ((np.arange(width) + 0.5) * image.shape[1] / width).astype(int)
    lesions = np.full((height, width), 0 if is_healthy else ALL_LESIONS_UNKNOWN, np.uint8)
    middle = height / 2
    if mask is not None:
        mask = mask[:, columns]
        lesions = pack_lesions(_split_mask(mask), np.zeros((LESION_COUNT, height, width), bool))
        middle = float(np.nonzero(mask)[0].mean()) if mask.any() else middle
    placeholder = np.repeat(middle + _TYPICAL_RETINA_ROWS * (_TYPICAL_DEPTH[:, None] - 0.7), width, axis=1)
    source = Source(
        image=resize_image(image, (height, width)),
        boundaries=placeholder,
        bounds=np.stack([placeholder - UNBOUNDED_ROWS, placeholder + UNBOUNDED_ROWS]),
        label_error=np.full_like(placeholder, np.nan),
        lesions=lesions,
        status=np.full(width, UNKNOWN_STATUS),
        dataset=dataset,
        is_healthy=is_healthy,
    )
    if boundaries is not None and len(names) and np.isfinite(boundaries).all(axis=0).any():
        return _add_tracing(source, names, boundaries[:, columns])
    return source if mask is None else apply_outlines(replace(source, outlines=mask))


def interpolate_gaps(boundaries: np.ndarray) -> np.ndarray:
    """Fill the columns of boundaries x columns that hold a NaN. At least one column must be complete."""
    valid = np.flatnonzero(np.isfinite(boundaries).all(axis=0))
    return np.stack([np.interp(np.arange(len(rows)), valid, rows[valid]) for rows in boundaries])


def _split_mask(mask: np.ndarray) -> np.ndarray:
    return mask == np.arange(1, LESION_COUNT + 1)[:, None, None]


def _add_tracing(source: Source, names: tuple[str, ...], traced: np.ndarray) -> Source:
    if not {"ILM", "OBRPE"} <= set(names) <= set(BOUNDARY_NAMES):
        raise DatasetError(
            f"The layers recipe needs ILM and OBRPE, and knows only {', '.join(BOUNDARY_NAMES)}; "
            f"got {', '.join(names)}."
        )
    is_valid = np.isfinite(traced).all(axis=0)
    known = [BOUNDARY_NAMES.index(name) for name in names]
    weights = np.stack(
        [np.interp(_TYPICAL_DEPTH, _TYPICAL_DEPTH[known], unit) for unit in np.eye(len(known))]
    )
    boundaries = weights.T @ interpolate_gaps(traced)
    is_known = np.zeros(boundaries.shape, bool)
    is_known[known] = is_valid
    tolerance = np.where(is_known, 0, UNBOUNDED_ROWS)
    return replace(
        source,
        boundaries=boundaries,
        bounds=np.stack([boundaries - tolerance, boundaries + tolerance]),
        label_error=np.where(is_known, 0.0, np.nan),
        status=np.where(is_valid, ColumnStatus.NONE, UNKNOWN_STATUS),
        is_traced=True,
    )


def apply_outlines(source: Source) -> Source:
    """Narrow the boundaries' ranges by a grader's lesion outlines, and take the lesion labels from them.

    Outlines of deposits are coarse: one of drusen may include the RPE, and one of hyperreflective material
    may include the RPE and what lies under it. Where `IBRPE` is known, it divides such an outline.
    """
    if source.outlines is None:
        return source
    height, outlined = len(source.image), _split_mask(source.outlines)
    lower, upper = _compute_outline_bounds(outlined)
    is_conflicting = (source.bounds[0] > upper) | (source.bounds[1] < lower)
    bounds = np.where(is_conflicting, [lower, upper], source.bounds.clip(lower, upper))
    is_estimated = np.isfinite(source.label_error)
    boundaries = np.where(is_estimated, source.boundaries.clip(lower, upper), source.boundaries)
    boundaries = np.maximum.accumulate(boundaries)

    deposits, is_present = outlined[SHRM] | outlined[SUB_RPE], outlined.copy()
    is_unknown = np.zeros_like(outlined)
    is_unknown[[SHRM, SUB_RPE]] = outlined[SHRM]
    is_unknown[SUB_RPE] |= cv2.dilate(deposits.astype(np.uint8), np.ones((5, 7), np.uint8)) > 0
    under_rpe = mask_rows(height, boundaries[IBRPE] + RPE_ROWS, boundaries[OBRPE] - 1)
    is_present[SUB_RPE] = deposits & under_rpe & is_estimated[IBRPE]
    is_present[SHRM] &= mask_rows(height, boundaries[IS_OS] + 4, boundaries[IBRPE] - 2) & is_estimated[IBRPE]
    # Inside the coarse outlines, keep what the model is confident of.
    predicted, is_uncertain = unpack_lesions(source.lesions)
    if is_estimated.any():
        is_present |= predicted & is_unknown
        is_unknown &= is_uncertain | outlined
        is_unknown[SHRM] &= ~under_rpe
    return replace(
        source,
        boundaries=boundaries,
        bounds=bounds,
        label_error=np.maximum(source.label_error, np.abs(boundaries - source.boundaries) / 2),
        lesions=pack_lesions(is_present, is_unknown),
    )


def _compute_outline_bounds(outlined: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    height, width = outlined.shape[1:]
    lower, upper = (np.full((len(BOUNDARY_NAMES), width), sign * UNBOUNDED_ROWS) for sign in (-1, 1))
    tops, bottoms = outlined.argmax(axis=1), height - outlined[:, ::-1].argmax(axis=1)
    # (lesion, boundary, the outline's edge, min and max rows from that edge)
    constraints = (
        (IRF, RNFL_GCL, tops, -np.inf, 1),
        (IRF, IS_OS, bottoms, -1, np.inf),
        (SRF, IS_OS, tops, -np.inf, 0),
        (SRF, IBRPE, bottoms, -2, np.inf),
        (SHRM, IS_OS, tops, -np.inf, 4),
        (SHRM, IBRPE, tops, -3, np.inf),
        (SHRM, OBRPE, bottoms, -5, np.inf),
        (SUB_RPE, IBRPE, tops, -RPE_ROWS, 3),
        (SUB_RPE, OBRPE, bottoms, -5, 3),
    )
    for lesion, boundary, edges, low, high in constraints:
        # An outline's rounded ends say nothing about the boundaries.
        columns = (
            cv2.erode(outlined[lesion].any(axis=0)[None].astype(np.uint8), np.ones((1, 7), np.uint8))[0] > 0
        )
        lower[boundary, columns] = np.maximum(lower[boundary], edges[lesion] + low)[columns]
        upper[boundary, columns] = np.minimum(upper[boundary], edges[lesion] + high)[columns]
    lower, upper = np.maximum.accumulate(lower), np.minimum.accumulate(upper[::-1])[::-1]
    return np.minimum(lower, upper), np.maximum(lower, upper)


def resample_source(source: Source) -> Source:
    """Return the source with its rows resized to the native sampling."""
    height, width = max(round(len(source.image) / source.scale), 4), source.image.shape[1]
    zoom = height / len(source.image)
    rows = ((np.arange(height) + 0.5) / zoom).astype(int)
    return replace(
        source,
        image=resize_image(source.image, (height, width)),
        boundaries=source.boundaries * zoom,
        bounds=source.bounds * zoom,
        label_error=source.label_error * zoom,
        lesions=source.lesions[rows],
        outlines=None if source.outlines is None else source.outlines[rows],
        corrected_bruch=None if source.corrected_bruch is None else source.corrected_bruch * zoom,
        scale=1.0,
    )
