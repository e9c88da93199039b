"""AROMA's artifacts and capillary dropout, simulated on angiograms."""
