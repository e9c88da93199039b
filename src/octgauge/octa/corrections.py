"""A reviewer's FAZ outlines, applied to a segmented angiogram."""

from dataclasses import replace

import cv2
import numpy as np
from numpy.typing import ArrayLike

from octgauge.core.angio_segmentation import AngioSegmentation, FazSegmentation
from octgauge.core.corrections import Corrections
from octgauge.core.errors import SettingsError
from octgauge.octa.quality.errors import FAZ_GRADER_ERROR


def convert_pixels_to_fractions(points: ArrayLike, image_shape: tuple[int, int]) -> np.ndarray:
    """Convert (x, y) with pixel centres at integers to fractions of the image's width and height."""
    return (np.asarray(points, float) + 0.5) / image_shape[::-1]


def apply_faz_corrections(segmentation: AngioSegmentation, corrections: Corrections) -> AngioSegmentation:
    """Replace the FAZ of each corrected slab. A drawn outline has a grader's expected error."""
    slabs = {slab.slab: slab for slab in segmentation.slabs}
    for correction in corrections.faz_outlines:
        if correction.slab not in slabs:
            raise SettingsError(f"slab must be one of {', '.join(slabs)}, got {correction.slab!r}.")
        outline = convert_pixels_to_fractions(correction.points, slabs[correction.slab].image_shape)
        if len(outline) < 3 or cv2.contourArea(outline.astype(np.float32)) < 1e-6:
            raise SettingsError(f"The FAZ outline of the slab {correction.slab!r} encloses no area.")
        faz = FazSegmentation(outline=outline, relative_error=FAZ_GRADER_ERROR)
        slabs[correction.slab] = replace(slabs[correction.slab], faz=faz)
    return replace(segmentation, slabs=tuple(slabs.values()))
