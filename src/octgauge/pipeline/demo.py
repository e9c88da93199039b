"""`demo`: write a small cohort of phantoms, and check it like any other."""

import csv
from os import PathLike
from pathlib import Path, PureWindowsPath

import cv2

from octgauge.core.errors import OutputError
from octgauge.pipeline.api import check
from octgauge.pipeline.demo_cohort import SHEET_COLUMNS, generate_demo_files
from octgauge.pipeline.result import CheckResult
from octgauge.results.schemas import SCANS
from octgauge.storage.output_directory import OutputDirectory
from octgauge.storage.result_cache import CACHE_FILE
from octgauge.storage.result_files import DEMO_INPUT_DIRECTORY
from octgauge.tabular.writer import RowWriter

_SHEET = f"{DEMO_INPUT_DIRECTORY}/metadata.csv"


def demo(
    output: str | PathLike[str] = "octgauge-demo", *, workers: int | None = None, progress: bool = False
) -> CheckResult:
    """Write phantoms and their metadata sheet into `output/phantoms`, and check them.

    Parameters
    ----------
    output
        The output directory. It must hold no results but those of an earlier demo.
    workers, progress
        As for `check`.

    Returns
    -------
    CheckResult
    """
    with OutputDirectory(output) as directory:
        directory.begin_run("check")
        _require_no_study(directory)
        with directory.open_file(_SHEET) as stream:
            sheet = RowWriter(stream, SHEET_COLUMNS)
            for name, frames, cells in generate_demo_files():
                suffix = Path(name).suffix
                _, data = (
                    cv2.imencodemulti(suffix, frames) if len(frames) > 1 else cv2.imencode(suffix, frames[0])
                )
                directory.write_file(f"{DEMO_INPUT_DIRECTORY}/{name}", data.tobytes())
                sheet.write_rows([{"path": name, **cells}])
        directory.remove_stale_files(DEMO_INPUT_DIRECTORY)
    inputs = directory.path / DEMO_INPUT_DIRECTORY
    return check(inputs, output, metadata=directory.path / _SHEET, workers=workers, progress=progress)


def _require_no_study(directory: OutputDirectory) -> None:
    """Raise `OutputError` if the directory holds results, finished or not, of inputs other than phantoms."""
    table_path = directory.path / SCANS.file_name
    has_sheet = (directory.path / _SHEET).exists()
    if table_path.is_file():
        with table_path.open(encoding="utf-8", errors="replace", newline="") as file:
            paths = (
                PureWindowsPath(row.get("path") or "") for row in csv.DictReader(file)
            )  # splits at / too
            is_study = not has_sheet or any(path.parent.name != DEMO_INPUT_DIRECTORY for path in paths)
    else:
        is_study = not has_sheet and (directory.path / CACHE_FILE).exists()
    if is_study:
        raise OutputError(
            f"{directory.path} holds the results of other scans. Give demo a directory of its own."
        )
