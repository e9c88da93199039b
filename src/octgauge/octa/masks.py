"""Binary masks of a segmented slab, in the input's pixels, for export."""

import numpy as np

from octgauge.core.angio_segmentation import SlabSegmentation
from octgauge.core.pixels import resize_image, to_float32
from octgauge.octa.measurement.centrelines import binarize_vessel_map
from octgauge.octa.outlines import rasterize_outline


def build_slab_masks(slab: SlabSegmentation) -> dict[str, np.ndarray]:
    """Return those of the boolean masks `vessels`, `large_vessels` and `faz` that the slab has."""
    maps = {"vessels": slab.vessel_map, "large_vessels": slab.large_vessel_map}
    masks = {
        name: binarize_vessel_map(resize_image(to_float32(fractions), slab.image_shape, cubic=True))
        for name, fractions in maps.items()
        if fractions is not None
    }
    if "large_vessels" in masks:
        masks["large_vessels"] &= masks["vessels"]
    if slab.faz is not None and slab.faz.outline is not None:
        masks["faz"] = rasterize_outline(slab.faz.outline, slab.image_shape)
    return masks
