"""`compare-visits`: real change between the visits of an eye, told from noise."""
