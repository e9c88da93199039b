"""Arguments and messages; no logic."""
