"""A methods paragraph for a paper, which states only what the results hold.

Its order follows the APOSTEL checklist (Cruz-Herranz et al., Neurology 2016; Aytulun et al., Neurology 2021).
"""

from collections.abc import Iterator

import pandas as pd

from octgauge.adjudication.methods.acquisition import describe_acquisition
from octgauge.adjudication.methods.analysis import describe_analysis
from octgauge.adjudication.methods.selection import describe_selection
from octgauge.adjudication.outputs.audit import Audit
from octgauge.adjudication.outputs.measurements import Measurements
from octgauge.adjudication.study import Study


def compose_methods(
    study: Study, measurements: Measurements, flow: pd.DataFrame, agreement: pd.DataFrame, audit: Audit | None
) -> str:
    """Return devices, protocols, software, definitions, quality criteria, exclusions and corrections."""
    parts: list[Iterator[str]] = [
        describe_acquisition(study),
        describe_analysis(study, measurements),
        describe_selection(study, flow, agreement, audit),
    ]
    return " ".join(sentence for part in parts for sentence in part)
