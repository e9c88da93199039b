"""The settings that crash tests of either modality share."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from octgauge.core.modality import Modality
from octgauge.evaluation.study.score_store import Execution
from octgauge.inference.model_reference import Model


@dataclass(frozen=True, eq=False, kw_only=True)
class StudySettings:
    """The validated arguments of `crashtest`. `modality` is None unless the user stated it."""

    dataset: Path | np.ndarray
    output: Path
    models: Mapping[str, Model]
    split: str | None
    families: str | Sequence[str] | None
    seed: int
    stack: bool
    modality: Modality | None
    report: bool
    execution: Execution
