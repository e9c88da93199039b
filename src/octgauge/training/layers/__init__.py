"""The recipe of the shipped layer model."""
