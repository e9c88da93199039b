"""Accuracy metrics and their statistics."""
