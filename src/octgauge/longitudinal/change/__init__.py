"""Differences between two aligned scans, and the noise that they are held against."""
