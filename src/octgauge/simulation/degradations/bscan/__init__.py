"""Degradations of a B-scan, as plain functions of (image, parameter, rng), each named after its family.

An image is rows x columns: floats in [0, 1], uint8 or uint16. Each function returns a new float32 image,
clipped to [0, 1]. `degrade_with_boundaries` also moves the annotations with the retina.
"""

from octgauge.simulation.degradations.bscan import displacement, export_faults, optical_faults, paper
from octgauge.simulation.degradations.bscan.families import (
    EXPORT_FAMILIES,
    FAMILIES,
    PAPER_FAMILIES,
    degrade_with_boundaries,
)

speckle = paper.add_speckle
gaussian = paper.add_gaussian_noise
defocus = paper.blur_image
contrast = paper.reduce_contrast
attenuation = paper.scale_signal
shadow = paper.add_shadow
axial = paper.reduce_axial_resolution
jitter = displacement.jitter_columns
tilt = displacement.tilt_retina
cutoff = displacement.cut_off_top
vignetting = optical_faults.add_vignetting
ghost = optical_faults.add_ghost
saturation = export_faults.saturate_signal
deep_frame = export_faults.extend_frame
black_band = export_faults.add_black_band
jpeg = export_faults.compress_jpeg

__all__ = [
    "EXPORT_FAMILIES", "FAMILIES", "PAPER_FAMILIES", "attenuation", "axial", "black_band", "contrast",
    "cutoff", "deep_frame", "defocus", "degrade_with_boundaries", "gaussian", "ghost", "jitter", "jpeg",
    "saturation", "shadow", "speckle", "tilt", "vignetting",
]  # fmt: skip
