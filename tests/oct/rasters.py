"""A 6 x 6 mm raster whose boundaries are given by formulas, and access to its rows."""

from dataclasses import replace

import numpy as np

from octgauge.core.geometry import Laterality, Pattern, Spacing, create_oct_geometry
from octgauge.core.segmentation import ColumnStatus
from octgauge.oct.measure import measure_oct
from tests.fakes import build_layered_segmentation, build_segmentation

BSCAN_COUNT, COLUMN_COUNT = 49, 121
AXIAL_UM = 3.87
SPACING = Spacing(AXIAL_UM, 50, 125)
SMALL_PHANTOM = {"width": 128, "height": 64, "axial_um": 30.0}
X, Y = np.meshgrid(np.linspace(-3, 3, COLUMN_COUNT), np.linspace(-3, 3, BSCAN_COUNT))


def build_retina(thickness_px=70.0, error_px=1.0, **fields):
    shape = np.shape(thickness_px) if np.ndim(thickness_px) == 2 else X.shape
    return build_layered_segmentation(np.broadcast_to(thickness_px, shape), error_px, **fields)


def build_pit(x_mm=0.0, y_mm=0.0):
    """The thickness in rows of a retina with a fovea, which is given from the raster's centre."""
    return 80 - 60 * np.exp(-((X - x_mm) ** 2 + (Y - y_mm) ** 2) / 0.25)


def remove_columns(segmentation, index, status):
    segmentation.column_status[index] = status
    for values in (segmentation.boundaries, segmentation.expected_error):
        values.transpose(0, 2, 1)[index] = np.nan
    return segmentation


def measure_retina(segmentation, *, pattern=None, options=None, **geometry_fields):
    bscan_count, _, column_count = segmentation.boundaries.shape
    geometry = create_oct_geometry(
        (bscan_count, 128, column_count),
        pattern or (Pattern.RASTER if bscan_count > 1 else Pattern.LINE),
        **{"spacing": SPACING, "laterality": Laterality.OD, **geometry_fields},
    )
    return measure_oct(geometry, segmentation, **(options or {}))


def measure_phantom(phantom, **geometry_fields):
    segmentation = build_segmentation(
        phantom.boundaries, 0.1, axial_scale=AXIAL_UM / phantom.spacing.axial_um
    )
    segmentation.column_status[segmentation.column_status != ColumnStatus.NONE] = ColumnStatus.NO_LAYERS
    return measure_oct(replace(phantom.to_scan().geometry, **geometry_fields), segmentation)


def get_sectors(result, layer="retina"):
    return {row.sector: row for row in result.thickness if row.layer == layer}


def get_lesion_sectors(result, lesion="irf"):
    return {row.sector: row for row in result.lesions if row.lesion == lesion}
