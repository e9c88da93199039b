"""Metadata that the user supplies through flags or a sheet."""
