"""Labelled and unlabelled datasets, their consensus labels and their splits."""
