"""Which slabs hold a retinal capillary plexus."""

# These have no capillary network and no FAZ, even when the scan is free of artifacts.
NON_PLEXUS_SLABS = frozenset(
    {"vitreous", "outer_retina", "avascular", "orcc", "rpe_fit", "choriocapillaris", "choroid"}
)
