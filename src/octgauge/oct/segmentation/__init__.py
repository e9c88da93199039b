"""From B-scan pixels to boundaries: the only OCT step that runs a model."""
