"""The pure step from a segmented angiogram to its rows: it needs neither a model nor the pixels."""

from dataclasses import fields
from typing import Any

import numpy as np

from octgauge.core.angio_segmentation import AngioSegmentation
from octgauge.core.corrections import Corrections
from octgauge.core.geometry import AngioGeometry, Point
from octgauge.core.grid_centre import GridMode
from octgauge.core.quality import Verdict
from octgauge.core.reasons import Reason
from octgauge.core.results.octa import AngioResult
from octgauge.core.results.octa_rows import AngiogramRow
from octgauge.octa.corrections import apply_faz_corrections, convert_pixels_to_fractions
from octgauge.octa.measurement.grid import place_grid
from octgauge.octa.measurement.slab import measure_slab
from octgauge.octa.quality.grades import list_artifact_reasons

_ANGIOGRAM_FAZ_FIELDS = [
    field.name
    for field in fields(AngiogramRow)
    if field.name.startswith("faz_") and field.name != "faz_segmentation"
]


def measure_angiogram(
    geometry: AngioGeometry,
    segmentation: AngioSegmentation,
    *,
    grid: GridMode = GridMode.AUTO,
    corrections: Corrections | None = None,
    centre: Point | None = None,
    rotation_deg: float = 0.0,
    area_mask: np.ndarray | None = None,
) -> AngioResult:
    """Measure every slab, and give each number its expected error and verdict.

    Parameters
    ----------
    grid
        How the centre of the ETDRS grid is chosen.
    corrections
        A reviewer's FAZ outlines and grid centre.
    centre
        The grid's centre (x, y) as fractions of the image's width and height. It overrides the two above.
    rotation_deg
        The grid's rotation about its centre, clockwise as the examiner sees the fundus.
    area_mask
        Boolean, of any shape, covering the image: the area that the sectors average.
    """
    if corrections is not None:
        segmentation = apply_faz_corrections(segmentation, corrections)
        if centre is None and corrections.grid_centre is not None:
            x, y = convert_pixels_to_fractions(corrections.grid_centre, segmentation.slabs[0].image_shape)
            centre = (x, y)
    placement = place_grid(geometry, segmentation, grid, centre, rotation_deg)
    slabs = tuple(
        measure_slab(geometry, segmentation, slab, placement, area_mask) for slab in segmentation.slabs
    )
    grading, first_row = segmentation.grading, slabs[0].densities[0]
    grades: dict[str, Any] = dict(grading.grades)
    faz_fields = {name: getattr(first_row, name) for name in _ANGIOGRAM_FAZ_FIELDS}
    # AROMA's rule grades the artifacts of an angiogram, and so cannot vouch for an image without vessels.
    has_flow = any(Reason.NO_FLOW_SIGNAL not in slab.densities[0].reasons for slab in slabs)
    row = AngiogramRow(
        verdict=grading.verdict if has_flow else Verdict.POOR,
        reasons=list_artifact_reasons(grading.grades) if has_flow else (Reason.NO_FLOW_SIGNAL,),
        p_poor=grading.p_poor,
        slab=first_row.slab,
        field_mm=geometry.field_mm,
        **faz_fields | grades,
    )
    return AngioResult(
        segmentation=segmentation, row=row, slabs=slabs, grid=placement.source if placement else None
    )
