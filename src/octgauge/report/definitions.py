"""The constants that the page shares with Python, so that each is written once."""

from typing import Any

from octgauge import __version__
from octgauge.core import sectors
from octgauge.core.quality import VERDICTS_BEST_FIRST
from octgauge.core.reasons import Reason
from octgauge.core.segmentation import BOUNDARY_NAMES, LESION_BOUNDS, NOMINAL_AXIAL_UM, STEPS_PER_PX
from octgauge.metadata.missing import MissingMetadata
from octgauge.oct.measurement.sector_grids import CIRCLE_POINT_COUNT, LATTICE_STEP_MM
from octgauge.octa.quality.grades import MAX_ACCEPTABLE_SUM
from octgauge.results.review_schema import build_report_schema


def build_definitions() -> dict[str, Any]:
    """Return the JSON that static/state/definitions.js reads."""
    circle_borders = (sectors.CIRCLE_BORDERS_DEG[-1] - 360, *sectors.CIRCLE_BORDERS_DEG)
    return {
        "version": __version__,
        "schema": build_report_schema(),
        "reasons": {reason: {"label": reason.label, "advice": reason.advice} for reason in Reason},
        "missingMetadata": {
            missing: {"consequence": missing.consequence, "flag": missing.flag, "column": missing.column}
            for missing in MissingMetadata
        },
        "verdictsWorstFirst": VERDICTS_BEST_FIRST[::-1],
        "maxAcceptableGradeSum": MAX_ACCEPTABLE_SUM,
        "boundaryNames": BOUNDARY_NAMES,
        "lesionBounds": LESION_BOUNDS,
        "nominalAxialUm": NOMINAL_AXIAL_UM,
        "stepsPerPx": STEPS_PER_PX,
        "latticeStepMm": LATTICE_STEP_MM,
        "minCoverage": sectors.MIN_COVERAGE,
        "layouts": {
            "etdrs": _describe_layout(sectors.ETDRS, radiiMm=sectors.ETDRS_RADII_MM),
            "annulus": _describe_layout(
                sectors.ANNULUS, radiiMm=sectors.ANNULUS_RADII_MM, aspectRatio=sectors.ANNULUS_ASPECT_RATIO
            ),
            "circle": _describe_layout(
                sectors.CIRCLE,
                radiiMm=[sectors.CIRCLE_RADIUS_MM],
                borders=circle_borders,
                pointCount=CIRCLE_POINT_COUNT,
            ),
        },
    }


def _describe_layout(layout: sectors.SectorLayout, **dimensions: object) -> dict[str, object]:
    return {"cells": layout.cells, "areas": layout.cell_areas.tolist(), "unions": layout.unions, **dimensions}
