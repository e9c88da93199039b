"""The tables of `compare-visits`, whose columns are the fields of their row types."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any

import pandas as pd

from octgauge.longitudinal.rows import MeasureChange, PairKey, PairOutcome, RepeatabilityRow
from octgauge.storage.output_directory import OutputDirectory
from octgauge.tabular.cells import unescape_cell
from octgauge.tabular.writer import encode_csv_rows

DECIMALS = 6  # volumes in cubic millimetres change in the fourth
_TEXT_COLUMNS = ("participant", "visit", "baseline_visit")


@dataclass(frozen=True)
class ChangeTable:
    """A table of `row_type`, led by the columns of `PairKey` if `is_keyed`."""

    file_name: str
    row_type: Any
    is_keyed: bool = True

    @contextmanager
    def open_writer(self, output: OutputDirectory) -> Iterator[Callable[..., None]]:
        """Yield a function that appends rows, given their key. The file appears when the block ends."""
        columns = (*(fields(PairKey) if self.is_keyed else ()), *fields(self.row_type))

        def write_rows(rows: Iterable[Any], key: PairKey | None = None) -> None:
            key_cells = list(vars(key).values()) if key else []
            stream.write(encode_csv_rows([*key_cells, *map(_round_cell, vars(row).values())] for row in rows))

        with output.open_file(self.file_name) as stream:
            stream.write(encode_csv_rows([[column.name for column in columns]]))
            yield write_rows

    def read_frame(self, directory: Path) -> pd.DataFrame:
        """Read the table back. The sheet's labels stay text, so that participant 007 keeps its zeros."""
        converters = dict.fromkeys(_TEXT_COLUMNS if self.is_keyed else (), unescape_cell)
        return pd.read_csv(
            directory / self.file_name, converters=converters, keep_default_na=False, na_values=[""]
        )


def _round_cell(value: object) -> object:
    return round(value, DECIMALS) + 0.0 if isinstance(value, float) else value  # adding 0 turns -0 into 0


CHANGES = ChangeTable("changes.csv", MeasureChange)
VISIT_PAIRS = ChangeTable("visit_pairs.csv", PairOutcome)
REPEATABILITY = ChangeTable("repeatability.csv", RepeatabilityRow, is_keyed=False)
