"""Corrections: validating them against a scan, resolving conflicts, and measuring again."""
