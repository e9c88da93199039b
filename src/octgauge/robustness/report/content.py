"""What a crash test's report shows. Nothing here holds a path."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import pandas as pd

from octgauge.simulation.degradations.conditions import Condition


@dataclass(frozen=True, kw_only=True)
class OutcomeStyle:
    """An outcome's format. A panel spans at least `min_range`, so that a trivial change looks small."""

    label: str
    decimals: int
    min_range: tuple[float, float]


@dataclass(frozen=True, kw_only=True)
class ReportContent:
    """`tables` are the output directory's, by file name. `outcomes` are the tested ones."""

    title: str
    model_names: Sequence[str]
    conditions: tuple[Condition, ...]
    outcomes: Mapping[str, OutcomeStyle]
    tables: Mapping[str, pd.DataFrame | None]
    notes: Sequence[str]
    methods: str

    @property
    def families(self) -> dict[str, list[Condition]]:
        """Each family's conditions, mildest first."""
        names = dict.fromkeys(condition.family for condition in self.conditions[1:])
        return {
            name: [condition for condition in self.conditions if condition.family == name] for name in names
        }

    @property
    def extreme_conditions(self) -> list[Condition]:
        """The clean condition, and each family's highest severity."""
        return [self.conditions[0], *(conditions[-1] for conditions in self.families.values())]

    def get_table(self, name: str, model: str | None = None) -> pd.DataFrame:
        """Return a table, or its rows of one model; empty if the study has no such table."""
        if (table := self.tables.get(name)) is None:
            return pd.DataFrame()
        return table if model is None else table[table["model"] == model]
