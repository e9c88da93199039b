"""The baseline models of the two papers."""
