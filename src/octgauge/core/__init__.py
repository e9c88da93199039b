"""The value types that every package shares: scans, geometry, segmentations, verdicts and results."""
