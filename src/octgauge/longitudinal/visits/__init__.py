"""Ordering visits, and choosing the scans to compare."""
