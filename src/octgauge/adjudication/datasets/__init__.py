"""Labelled sets from what reviewers graded and corrected, for `octgauge train`."""
