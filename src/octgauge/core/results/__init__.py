"""Typed results of measuring one scan."""
