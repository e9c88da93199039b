"""Synthetic disease. Each function changes a retina's thicknesses, and appends a painter for its image.

Sizes are in native rows (3.87 micrometres) and columns; intensities are from 0 to 1.
"""

from octgauge.training.layers.synthesis.disease import anatomy, edema, outer, vitreoretinal

# Each with its probability in a diseased sample.
DISEASES = (
    (edema.add_edema, 0.36),
    (edema.add_foveal_cyst, 0.16),
    (edema.add_microcysts, 0.12),
    (outer.add_subretinal_fluid, 0.26),
    (outer.add_subretinal_material, 0.09),
    (outer.add_drusen, 0.2),
    (outer.add_pigment_epithelial_detachment, 0.22),
    (outer.add_neovascular_scar, 0.12),
    (outer.add_atrophy, 0.1),
    (outer.add_photoreceptor_loss, 0.1),
    (edema.add_bright_foci, 0.12),
    (edema.add_exudate_plaque, 0.08),
    (edema.add_inner_ischemia, 0.05),
    (vitreoretinal.add_epiretinal_membrane, 0.12),
    (vitreoretinal.add_traction, 0.03),
    (vitreoretinal.add_macular_hole, 0.16),
)
# Each with its probability in any reshaped sample.
FINDINGS = (
    (anatomy.add_vessels, 0.3),
    (vitreoretinal.add_detached_hyaloid, 0.14),
    (vitreoretinal.add_vitreous_haze, 0.06),
    (anatomy.add_thin_choroid, 0.13),
    (anatomy.add_optic_disc, 0.08),
)
