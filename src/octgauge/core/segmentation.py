"""The boundaries of the retina, the layers between them, and a model's result for a stack of B-scans."""

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass
from enum import IntEnum
from itertools import pairwise
from typing import Protocol

import numpy as np

from octgauge.core.geometry import Spacing

BOUNDARY_NAMES = ("ILM", "RNFL-GCL", "IPL-INL", "INL-OPL", "OPL", "IS-OS", "IBRPE", "OBRPE")
LESION_NAMES = ("irf", "srf", "shrm", "sub_rpe")
# The upper and lower boundary between which each lesion can lie.
LESION_BOUNDS = {
    "irf": ("ILM", "IS-OS"),
    "srf": ("IS-OS", "IBRPE"),
    "shrm": ("IS-OS", "IBRPE"),
    "sub_rpe": ("IBRPE", "OBRPE"),
}
RETINA = "retina"
NOMINAL_AXIAL_UM = 3.87  # the row height at which `axial_scale` is 1
STEPS_PER_PX = 16  # stored precision: far finer than any boundary's error, and it compresses well
_LAYER_NAMES = dict(
    zip(pairwise(BOUNDARY_NAMES), ("RNFL", "GCIPL", "INL", "OPL", "ONL", "OS", "RPE"), strict=True)
)


def get_region_names(names: Sequence[str]) -> tuple[str, ...]:
    """Return the name of the region between each pair of adjacent boundaries."""
    return tuple(_LAYER_NAMES.get(pair, "_to_".join(pair)) for pair in pairwise(names))


def get_layer_indices(names: Sequence[str]) -> dict[str, tuple[int, int]]:
    """Return each layer's upper and lower boundary index, the whole retina first."""
    whole = {RETINA: (names.index("ILM"), names.index("OBRPE"))} if {"ILM", "OBRPE"} <= set(names) else {}
    return whole | {layer: (k, k + 1) for k, layer in enumerate(get_region_names(names))}


def get_measured_layers(names: Sequence[str]) -> dict[str, tuple[int, int]]:
    """Return `get_layer_indices` and the ganglion cell complex, which spans two layers."""
    layers = get_layer_indices(names)
    if {"ILM", "IPL-INL"} <= set(names):
        layers["GCC"] = names.index("ILM"), names.index("IPL-INL")
    return layers


def round_to_stored_precision(values_px: np.ndarray) -> np.ndarray:
    """Round to multiples of 1 / `STEPS_PER_PX`, half to even, as float32."""
    return np.rint(values_px * STEPS_PER_PX).astype(np.float32, copy=False) / np.float32(STEPS_PER_PX)


class ColumnStatus(IntEnum):
    """Why the model drew no boundaries in a column. From CUT_OFF on, a retina was there and is lost."""

    NONE = 0
    PADDING = 1
    NO_LAYERS = 2  # as at the optic disc
    CUT_OFF = 3
    FOLDED = 4
    DARK = 5


@dataclass(frozen=True, eq=False, kw_only=True)
class SignalStatistics:
    """Image statistics of a segmented scan: one float per B-scan, NaN without retina or vitreous.

    Intensities are displayed gray levels from 0 to 255. `contrast` is retina minus vitreous, `grain` the
    mean step between adjacent columns, and `sharpness` the step between adjacent rows over that between
    rows four apart (0.25 for pure blur). `darkest_band` and `typical_band` are the local minimum and the
    upper quartile, across columns, of the brightest retinal band: a shadow dims it, and fluid does not.
    """

    snr_db: np.ndarray
    cnr: np.ndarray
    mtci: np.ndarray
    contrast: np.ndarray
    grain: np.ndarray
    sharpness: np.ndarray
    darkest_band: np.ndarray
    typical_band: np.ndarray
    device_quality: np.ndarray


@dataclass(frozen=True, eq=False)
class OctSegmentation:
    """Everything that is needed to measure a scan without its pixels or the model.

    Positions, heights and errors are float32, in the rows of the scan's own pixels.

    Attributes
    ----------
    names
        The boundaries, from the top.
    boundaries
        B-scans x boundaries x columns: the number of rows above each boundary, NaN where there is none.
    expected_error
        Of the same shape: the mean absolute error against a grader who follows the model's conventions.
        None for a model that gives no uncertainty.
    column_status
        B-scans x columns of `ColumnStatus`, as uint8.
    axial_scale
        The number of rows in `NOMINAL_AXIAL_UM`, from the spacing or else as the model estimated it.
    lesions
        B-scans x rows x columns, as uint8: 0 for none, else 1 + the index in `lesion_names`.
    lesion_error
        B-scans x lesions x columns: the expected absolute error of each lesion's height in each column.
    en_face
        B-scans x columns, as uint8: the mean intensity of the outer retina, in which vessels cast shadows.
    excluded
        B-scans x boundaries, boolean: too uncertain to enter a raster's means. Set by `measure_oct`.
    corrected
        Of the shape of `boundaries`, boolean: drawn by a reviewer.
    """

    names: tuple[str, ...]
    boundaries: np.ndarray
    expected_error: np.ndarray | None = None
    column_status: np.ndarray | None = None
    axial_scale: float = 1.0
    _: KW_ONLY
    lesions: np.ndarray | None = None
    lesion_names: tuple[str, ...] = ()
    lesion_error: np.ndarray | None = None
    signal: SignalStatistics | None = None
    en_face: np.ndarray | None = None
    excluded: np.ndarray | None = None
    corrected: np.ndarray | None = None

    def get_boundary(self, name: str) -> np.ndarray:
        """Return one boundary as B-scans x columns."""
        return self.boundaries[:, self.names.index(name)]

    def convert_to_rows(self, nominal_um: float) -> float:
        """Convert a threshold to rows by `axial_scale`, so that no verdict depends on a given spacing."""
        return nominal_um / NOMINAL_AXIAL_UM * self.axial_scale

    def get_outer_names(self) -> tuple[str, str]:
        """Return `ILM` and `OBRPE`, or in place of a missing one the model's outermost boundary."""
        names = self.names
        return "ILM" if "ILM" in names else names[0], "OBRPE" if "OBRPE" in names else names[-1]


class Segmenter(Protocol):
    """Any layer model."""

    @property
    def names(self) -> tuple[str, ...]: ...

    def segment(self, bscans: np.ndarray, spacing: Spacing, *, is_circle: bool = False) -> OctSegmentation:
        """Segment B-scans x rows x columns: uint8, uint16, or float32 in [0, 1].

        With `is_circle`, the last column of each B-scan adjoins its first.
        """
        ...
