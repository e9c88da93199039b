"""Structural OCT: boundaries, expected error, verdicts and thickness."""
