"""The inputs and the output of aligning two stored scans."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from octgauge.adjudication.corrections.remeasurement import apply_to_stored_scan, measure_stored_scan
from octgauge.core.corrections import Corrections
from octgauge.core.geometry import AngioGeometry, OctGeometry
from octgauge.core.grid_centre import GridMode
from octgauge.core.results.oct import OctResult
from octgauge.core.results.octa import AngioResult
from octgauge.longitudinal.change.noise import NoiseModel
from octgauge.longitudinal.registration.features import (
    NOMINAL_FIELD_MM,
    FeatureMaps,
    extract_angiogram_features,
    extract_raster_features,
)
from octgauge.longitudinal.registration.rigid import Registration
from octgauge.longitudinal.rows import PairOutcome
from octgauge.oct.measurement.layer_samples import LayerSamples, compute_layer_samples
from octgauge.oct.measurement.raster import Raster, build_raster
from octgauge.results.segmentation_file import StoredScan

Result = OctResult | AngioResult


@dataclass(frozen=True, eq=False)
class PreparedScan:
    """A stored scan with its corrections. What is derived from it is computed once, for all its pairs."""

    automatic: StoredScan
    corrections: Corrections
    grid: GridMode

    @cached_property
    def corrected(self) -> StoredScan:
        return apply_to_stored_scan(self.automatic, self.corrections)

    @cached_property
    def result(self) -> Result:
        """The scan's own measurements, in its own grid."""
        return measure_stored_scan(self.automatic, self.corrections, self.grid)

    @cached_property
    def raster(self) -> Raster | None:
        geometry = self.automatic.geometry
        return build_raster(geometry) if isinstance(geometry, OctGeometry) else None

    @cached_property
    def samples(self) -> LayerSamples:
        return compute_layer_samples(self.corrected.segmentation)

    @cached_property
    def is_measured(self) -> np.ndarray:
        """B-scans x columns."""
        return np.isfinite(self.samples.thickness_px).any(axis=0)

    @cached_property
    def size_mm(self) -> tuple[float, float]:
        """An angiogram's (width, height), nominally if its field is unknown."""
        geometry = self.automatic.geometry
        assert isinstance(geometry, AngioGeometry)
        row_count, column_count = self.automatic.segmentation.slabs[0].image_shape
        width_mm = geometry.field_mm or NOMINAL_FIELD_MM
        return width_mm, geometry.field_height_mm or width_mm * row_count / column_count

    @cached_property
    def features(self) -> FeatureMaps:
        if self.raster is not None:
            return extract_raster_features(self.raster, self.corrected.segmentation, self.samples)
        return extract_angiogram_features(self.automatic.segmentation.slabs[0].vessel_map, self.size_mm)


@dataclass(frozen=True, eq=False)
class Alignment:
    """The outcome of a registration and, if it succeeded, the two results and their noise model."""

    outcome: PairOutcome
    results: tuple[Result, Result, NoiseModel] | None = None
    registration: Registration | None = None
