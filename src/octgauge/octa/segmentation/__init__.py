"""From an angiogram's pixels to its vessel maps and FAZ outline."""
