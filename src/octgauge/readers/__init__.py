"""File discovery, the format registry and the construction of scan geometry."""
