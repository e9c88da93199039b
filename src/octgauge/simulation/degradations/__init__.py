"""Degradations of B-scans and angiograms, and their severity ladders."""
