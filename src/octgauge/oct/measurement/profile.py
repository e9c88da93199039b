"""The RNFL's thickness around the optic disc (TSNIT), from a circle scan or a disc cube."""

import numpy as np

from octgauge.core.geometry import CircleGeometry, OctGeometry, RasterGeometry
from octgauge.core.results.oct import CircleProfile, GridPlacement
from octgauge.core.sectors import CIRCLE
from octgauge.core.segmentation import OctSegmentation
from octgauge.oct.measurement.layer_samples import LayerSamples
from octgauge.oct.measurement.raster import Raster
from octgauge.oct.measurement.sector_grids import (
    compute_circle_degrees,
    compute_circle_points,
    get_standard_bscans,
    select_sectors,
    transform_points,
)
from octgauge.oct.quality.expected_error import compute_point_errors

PROFILE_LAYER = "RNFL"


def build_profile(
    geometry: OctGeometry,
    segmentation: OctSegmentation,
    samples: LayerSamples,
    raster: Raster | None,
    placement: GridPlacement | None,
) -> CircleProfile | None:
    """Return None for any other scan, and for a model without an RNFL. Repeated circles are averaged."""
    is_disc_cube = placement is not None and placement.is_disc
    if PROFILE_LAYER not in samples.layers or not (is_disc_cube or isinstance(geometry, CircleGeometry)):
        return None
    thickness = samples.get_thickness(PROFILE_LAYER)
    values = np.stack([thickness, compute_point_errors(segmentation, *samples.layers[PROFILE_LAYER])])
    if isinstance(geometry, CircleGeometry):
        degrees = geometry.compute_column_angles()
        order = np.argsort(degrees)
        means = (
            np.ma.masked_invalid(values[:, get_standard_bscans(geometry)])
            .mean(axis=1)
            .filled(np.nan)[:, order]
        )
        return CircleProfile(PROFILE_LAYER, degrees[order], means[0], means[1], geometry.start_angle_known)
    assert isinstance(geometry, RasterGeometry) and raster and placement
    x, y = transform_points(*compute_circle_points(geometry.laterality), placement)
    sampled = raster.sample_points(values, x[None], y[None])[:, 0]
    is_oriented = select_sectors(CIRCLE, geometry).keys() >= set(CIRCLE.cells)
    return CircleProfile(PROFILE_LAYER, compute_circle_degrees(), sampled[0], sampled[1], is_oriented)
