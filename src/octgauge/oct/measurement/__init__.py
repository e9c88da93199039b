"""Measurements of a segmentation: one module per measure."""
