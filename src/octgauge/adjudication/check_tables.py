"""The tables that `check` left in its output directory."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import pandas as pd

from octgauge.core.errors import SettingsError
from octgauge.core.grid_centre import GridMode
from octgauge.metadata.headings import StudyRole, find_study_column
from octgauge.octa.quality.grades import ARTIFACTS
from octgauge.results.schemas import ANGIOGRAMS, SCANS
from octgauge.results.stored_table import read_result_table
from octgauge.storage.run_info import read_run_info, require_complete_run
from octgauge.tabular.cells import is_blank


@dataclass(frozen=True, eq=False)
class CheckTables:
    """The tables with a row per scan. The longer ones are read on demand, by `Study.read_table`.

    `files` is `scans.csv`, duplicates and refused files included; its blank text cells are empty strings.
    `run_info` is `run.json`, or empty.
    """

    directory: Path
    files: pd.DataFrame
    angiograms: pd.DataFrame
    run_info: dict[str, Any]

    @cached_property
    def scans(self) -> pd.DataFrame:
        """By `scan_id`, the row of the copy that was measured."""
        return self.files[(self.files.scan_id != "") & (self.files.duplicate != 1)].set_index("scan_id")

    @cached_property
    def grades(self) -> dict[str, dict[str, int]]:
        """The automatic grades of each angiogram, by `scan_id` and artifact."""
        return {
            scan_id: {name: int(grade) for name, grade in row.items() if pd.notna(grade)}
            for scan_id, row in self.angiograms[list(ARTIFACTS)].to_dict("index").items()
        }

    @property
    def sheet_columns(self) -> list[str]:
        """The columns of `files` that came from the user's metadata sheet."""
        return [column for column in self.files if column not in SCANS.column_names]

    @property
    def grid_mode(self) -> GridMode:
        """The `--grid` of the run."""
        if (mode := self.run_info.get("settings", {}).get("grid")) is None:
            raise SettingsError(f"{self.directory} has no run.json. Run check again to restore it.")
        return GridMode(mode)

    def get_study_column(self, role: StudyRole) -> pd.Series:
        """Return the sheet's value for each row of `files`; empty where it has none, or one such as NA."""
        column = find_study_column(self.sheet_columns, role)
        if column is None:
            return pd.Series("", self.files.index, str)
        return self.files[column].mask(self.files[column].map(is_blank).astype(bool), "")


def require_check_results(directory: Path) -> None:
    """Raise an `OctgaugeError` unless `directory` holds the results of a finished run of `check`."""
    require_complete_run(directory)
    if not (directory / SCANS.file_name).is_file():
        raise SettingsError(
            f"{directory} has no {SCANS.file_name}. Give the output directory of check first."
        )


def read_check_tables(directory: Path) -> CheckTables:
    """Read the results of `check`, of any format version."""
    require_check_results(directory)
    # Originals first, so that their metadata takes precedence over that of their copies.
    files = read_result_table(directory, SCANS).sort_values("duplicate", kind="stable")
    numeric = {column.name for column in SCANS.columns if column.is_number}
    files = files.fillna({column: "" for column in files if column not in numeric})
    angiograms = read_result_table(directory, ANGIOGRAMS).set_index("scan_id")
    return CheckTables(directory, files, angiograms, read_run_info(directory) or {})
