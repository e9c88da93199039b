"""Decide where the sectors of a raster lie: around the fovea, or around the optic disc."""

import math

from octgauge.core.geometry import Anatomy, Point, RasterGeometry
from octgauge.core.grid_centre import GridCentre, GridMode, choose_grid_centre
from octgauge.core.reasons import Reason
from octgauge.core.results.oct import GridPlacement
from octgauge.core.segmentation import OctSegmentation
from octgauge.oct.measurement.disc import is_peripapillary, locate_disc
from octgauge.oct.measurement.fovea import DISC_RNFL_RATIO, Fovea, locate_fovea
from octgauge.oct.measurement.layer_samples import LayerSamples
from octgauge.oct.measurement.raster import Raster

OFF_CENTRE_MM = 0.5  # beyond it, the fovea is outside the central subfield
FIXATION_ERROR_MM = 0.3  # a third of patients fixate 0.3 to 0.45 mm beside the scan's centre
LANDMARK_ERROR_MM = 0.05  # of a centre that a person marked, and of the disc's centroid
WIDE_SCAN_ERROR_MM = 2.0  # a wide scan is centred between the fovea and the disc
MIN_WIDE_SCAN_MM = 10.0


def find_fovea(geometry: RasterGeometry, samples: LayerSamples, raster: Raster) -> Fovea | None:
    """Run `locate_fovea` with the fixation point that the geometry implies, unless this is a disc cube."""
    if geometry.anatomy is Anatomy.DISC:
        return None
    fixation_mm = geometry.device_centre_mm or (None if _is_wide(geometry, raster) else raster.centre)
    return locate_fovea(samples, raster, fixation_mm)


def place_grid(
    geometry: RasterGeometry,
    segmentation: OctSegmentation,
    samples: LayerSamples,
    raster: Raster,
    *,
    fovea: Fovea | None,
    mode: GridMode,
    corrected_centre_mm: Point | None,
) -> GridPlacement:
    """Choose the grid's centre on a raster that is to scale, and say how far off it may be."""
    is_disc, disc_mm = _identify_disc_cube(geometry, segmentation, samples, raster, fovea)
    centres = {
        GridCentre.MANUAL: corrected_centre_mm,
        GridCentre.SHEET: geometry.sheet_centre_mm,
        GridCentre.FOVEA: fovea.centre_mm if fovea else None,
        GridCentre.DEVICE: geometry.device_centre_mm,
    }
    source = choose_grid_centre(mode, [source for source, centre in centres.items() if centre is not None])
    centre_mm = centres.get(source) or raster.centre

    is_automatic = mode in (GridMode.AUTO, GridMode.FOVEA)
    is_marked = source in (GridCentre.MANUAL, GridCentre.SHEET)
    if is_disc and disc_mm is not None and not is_marked and is_automatic:
        return GridPlacement(GridCentre.DISC, disc_mm, is_disc=True, displacement_mm=LANDMARK_ERROR_MM)
    displacement_mm, reason = 0.0, None
    if is_marked:
        displacement_mm = LANDMARK_ERROR_MM
    elif fovea is None:
        if source is GridCentre.SCAN and not is_disc and _is_wide(geometry, raster):
            displacement_mm, reason = WIDE_SCAN_ERROR_MM, Reason.CENTRE_NOT_FOUND
        elif is_automatic:
            displacement_mm, reason = FIXATION_ERROR_MM, Reason.CENTRE_NOT_FOUND
    elif source is GridCentre.FOVEA:
        displacement_mm = fovea.error_mm
    # A centre that `mode` asked for defines the numbers, for as long as C0 still holds the fovea.
    elif (distance_mm := math.dist(fovea.centre_mm, centre_mm)) > OFF_CENTRE_MM:
        return GridPlacement(
            source,
            centre_mm,
            displacement_mm=distance_mm,
            landmark_mm=fovea.centre_mm,
            reason=Reason.OFF_CENTRE,
        )
    return GridPlacement(source, centre_mm, is_disc=is_disc, displacement_mm=displacement_mm, reason=reason)


def _identify_disc_cube(
    geometry: RasterGeometry,
    segmentation: OctSegmentation,
    samples: LayerSamples,
    raster: Raster,
    fovea: Fovea | None,
) -> tuple[bool, Point | None]:
    """Return whether the raster is a disc cube, by its file or else its content, and the disc's centre."""
    if geometry.anatomy is Anatomy.DISC:
        return True, locate_disc(segmentation, raster)
    if geometry.anatomy is not Anatomy.UNKNOWN or fovea is not None or _is_wide(geometry, raster):
        return False, None
    disc_mm = locate_disc(segmentation, raster)
    # Where a disc was found, a thinner RNFL suffices, as in advanced glaucoma.
    min_ratio = DISC_RNFL_RATIO if disc_mm is None else 1.0
    return is_peripapillary(samples, raster, disc_mm or raster.centre, min_ratio), disc_mm


def _is_wide(geometry: RasterGeometry, raster: Raster) -> bool:
    if geometry.anatomy is Anatomy.UNKNOWN:
        return bool(raster.size.max() > MIN_WIDE_SCAN_MM)
    return geometry.anatomy is Anatomy.WIDE
