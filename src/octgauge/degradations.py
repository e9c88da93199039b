"""The degradation functions for users' training pipelines: `from octgauge.degradations import bscan`."""

from octgauge.simulation.degradations import bscan

__all__ = ["bscan"]
