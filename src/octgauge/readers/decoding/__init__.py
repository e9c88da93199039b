"""Decoders for the image encodings that several formats share."""
