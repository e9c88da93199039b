"""What a user can set for any recipe."""

from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class TrainOptions:
    """None leaves the recipe's own value. `start_from` is an octgauge model to adapt."""

    steps: int | None = None
    epochs: int | None = None
    seed: int | None = None
    start_from: Path | None = None
    progress: bool = True
