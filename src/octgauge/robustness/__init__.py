"""The crash test: a model under graded degradations, with the statistics of its failure."""

from octgauge.robustness.api import crashtest
from octgauge.robustness.result import CrashtestResult

__all__ = ["CrashtestResult", "crashtest"]
