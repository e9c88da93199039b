"""The crash test of vessel models and the artifact grader on angiograms."""
