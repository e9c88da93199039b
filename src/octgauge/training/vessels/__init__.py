"""The recipe of the vessel and FAZ model."""
