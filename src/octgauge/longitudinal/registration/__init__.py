"""Aligning a follow-up scan with its baseline."""
