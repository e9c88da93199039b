"""The output directory, its manifest of written files and the result cache."""
