"""From vessel maps and outlines to numbers. Nothing here needs a model or the pixels."""
