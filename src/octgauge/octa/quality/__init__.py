"""Artifact grades, expected errors and verdicts of angiograms."""
