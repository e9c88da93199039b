"""Scoring models against reference labels."""
