"""The recipe of the image classifier."""
