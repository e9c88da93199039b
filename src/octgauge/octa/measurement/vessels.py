"""The formula of each vessel measure, applied to a sector's means."""

import math
from dataclasses import replace

import cv2
import numpy as np

from octgauge.core.angio_segmentation import FazSegmentation
from octgauge.core.quality import Verdict
from octgauge.core.sectors import MIN_COVERAGE
from octgauge.octa.measurement.faz import find_fd300_band
from octgauge.octa.measurement.grid import MAX_FOVEA_FAZ_ERROR
from octgauge.octa.measurement.sector_means import SectorMeans
from octgauge.octa.quality import errors
from octgauge.octa.quality.errors import Estimate

MIN_CENTRELINE_PX = 40  # of large vessels in a sector, for a diameter or a tortuosity


def estimate_sector_measures(sector: SectorMeans, pixel_mm: float) -> dict[str, Estimate]:
    """Return each measure by its column in `vessels.csv`. `pixel_mm` is NaN without a field size."""
    perfused, length, image_error, large, trunk_area, trunk_length, arc, chord = (
        sector.means.get(name, math.nan)
        for name in (
            "perfused",
            "length",
            "image_error",
            "large",
            "trunk_area",
            "trunk_length",
            "arc",
            "chord",
        )
    )
    pixel_count, density_shift = sector.pixel_count, sector.placement_errors["perfused"]
    trunk_px, chord_px = trunk_length * pixel_count, chord * pixel_count
    diameter_um = 1000 * pixel_mm * trunk_area / trunk_length if trunk_px >= MIN_CENTRELINE_PX else math.nan
    pixel_bias = errors.DIAMETER_BIAS_PX * 1000 * pixel_mm / diameter_um
    diameter_model = replace(errors.DIAMETER, bias=math.hypot(errors.DIAMETER.bias, pixel_bias))
    tortuosity = arc / chord if chord_px >= MIN_CENTRELINE_PX else math.nan
    capillary_density = (perfused - large) / (1 - large) if large < 1 else math.nan
    return {
        "vessel_density": errors.DENSITY.estimate_error(
            perfused, image_error, pixel_count, placement_error=density_shift
        ),
        "vessel_length_density": errors.LENGTH_DENSITY.estimate_error(
            length / pixel_mm,
            image_error,
            pixel_count,
            placement_error=sector.placement_errors["length"] / pixel_mm,
            scale=1 / pixel_mm,
        ),
        "capillary_density": errors.CAPILLARY_DENSITY.estimate_error(
            capillary_density, image_error, pixel_count, placement_error=density_shift
        ),
        "vessel_diameter_um": diameter_model.estimate_error(
            diameter_um, image_error, trunk_px, scale=diameter_um
        ),
        "tortuosity": errors.TORTUOSITY.estimate_error(tortuosity, image_error, chord_px, scale=tortuosity),
    }


def estimate_fd300(
    faz: FazSegmentation | None, planes: dict[str, np.ndarray], size_mm: tuple[float, float] | None
) -> Estimate:
    """Return the vessel density in the band 0.3 mm wide around the FAZ."""
    if faz is None or faz.outline is None or size_mm is None:
        return Estimate()
    shape = planes["perfused"].shape
    rows, columns = find_fd300_band(faz.outline, shape, size_mm)
    is_in_image = (rows >= 0) & (rows < shape[0]) & (columns >= 0) & (columns < shape[1])
    if not is_in_image.any() or is_in_image.mean() < MIN_COVERAGE:
        return Estimate()
    band = rows[is_in_image], columns[is_in_image]
    density = float(planes["perfused"][band].mean())
    image_error = float(planes["image_error"][band].mean()) if "image_error" in planes else math.nan
    # Half of the outline's errors make it too small, which puts avascular area into the band.
    faz_px = cv2.contourArea((faz.outline * shape[::-1]).astype(np.float32))
    outline_error = 0.5 * density * faz.relative_error * faz_px / len(rows)
    estimate = errors.DENSITY.estimate_error(
        density, image_error, len(band[0]), placement_error=outline_error
    )
    return replace(estimate, verdict=Verdict.POOR) if faz.relative_error > MAX_FOVEA_FAZ_ERROR else estimate
