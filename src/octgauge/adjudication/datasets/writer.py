"""Write the labelled sets of `review --dataset`. Files are named by `scan_id`, never by participant."""

from collections.abc import Iterable, Sequence
from pathlib import Path

import pandas as pd

from octgauge.adjudication.datasets.bscans import (
    BSCAN_COLUMNS,
    generate_bscan_samples,
    select_corrected_scans,
)
from octgauge.adjudication.datasets.grades import GRADE_COLUMNS, generate_grade_samples, select_graded_scans
from octgauge.adjudication.study import Study
from octgauge.core.errors import DatasetError
from octgauge.datasets.index_file import INDEX_FILE_NAME
from octgauge.storage.output_directory import OutputDirectory
from octgauge.storage.run_info import read_run_info
from octgauge.tabular.writer import encode_dataframe

_SUBDIRECTORIES = ("images", "boundaries", "lesions")


def write_datasets(directory: Path, study: Study) -> dict[str, Path]:
    """Write the graded angiograms and the corrected B-scans as labelled sets.

    Returns
    -------
    dict
        The directory of each set, by the recipe that trains on it. If there are both, that of `layers` is a
        subdirectory, because one `dataset.csv` describes one kind of set.
    """
    if read_run_info(directory) is not None:
        raise DatasetError(f"dataset is {directory}, which holds results. Give it a directory of its own.")
    directories = {}
    if select_graded_scans(study):
        directories["artifacts"] = directory
        _write_samples(directory, GRADE_COLUMNS, generate_grade_samples(study), study)
    if select_corrected_scans(study):
        directories["layers"] = directory / "layers" if directories else directory
        _write_samples(directories["layers"], BSCAN_COLUMNS, generate_bscan_samples(study), study)
    if not directories:
        raise DatasetError(
            "No angiogram is graded and no B-scan is corrected, so there is no dataset to write."
        )
    return directories


def _write_samples(
    directory: Path,
    columns: Sequence[str],
    samples: Iterable[tuple[dict[str, object], dict[str, bytes]]],
    study: Study,
) -> None:
    rows = []
    with OutputDirectory(directory) as output:
        output.require_no_foreign_files([INDEX_FILE_NAME])
        for cells, files in samples:
            for name, content in files.items():
                output.write_file(name, content)
            case = study.design.participant[cells["scan_id"]] or cells["scan_id"]
            rows.append(cells | {"case": case, "grader": "review"})
        output.write_file(INDEX_FILE_NAME, encode_dataframe(pd.DataFrame(rows, columns=columns)))
        for subdirectory in _SUBDIRECTORIES:
            output.remove_stale_files(subdirectory)
