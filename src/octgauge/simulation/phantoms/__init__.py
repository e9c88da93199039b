"""Generated images with an exact ground truth."""
