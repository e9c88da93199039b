"""Sets of graded angiograms, in a directory with `dataset.csv` or in AROMA's layout, and their splits."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from octgauge.core.errors import DatasetError
from octgauge.core.scan import EnFaceContent
from octgauge.datasets.aroma import has_ari_images, load_aroma
from octgauge.datasets.grade_cells import parse_grades
from octgauge.datasets.graded_scan import HEADINGS, GradedScan
from octgauge.datasets.index_file import (
    IndexFile,
    find_index_file,
    get_unique_value,
    read_index_columns,
    read_index_file,
)
from octgauge.datasets.splits import split_cases
from octgauge.inference.session import load_network
from octgauge.octa.quality.grades import ARTIFACTS
from octgauge.readers.formats.en_face.file_names import infer_slab_from_name, parse_en_face_name

TEST_FRACTION = 36 / 281  # the paper's; the rest is split 80/20
VALIDATION_FRACTION = 0.2
_KNOWN_COLUMNS = ("scan_id", "slab", "content", *ARTIFACTS)


def is_graded_set(path: Path) -> bool:
    """Return whether a dataset holds artifact grades, and not layer boundaries or masks."""
    if any(column in ARTIFACTS for column in read_index_columns(path, known=ARTIFACTS, aliases=HEADINGS)):
        return True
    return path.is_dir() and has_ari_images(path)


def load_graded_set(path: Path) -> list[GradedScan]:
    """Return the scans that have a grade. Their images must exist, and are read on demand."""
    if not path.exists():
        raise DatasetError(f"There is no dataset {path}.")
    index_path = find_index_file(path)
    directory = index_path.parent if index_path else path
    if index_path and ("image" in read_index_columns(path) or not has_ari_images(directory)):
        scans = _load_indexed_scans(read_index_file(path, known=_KNOWN_COLUMNS, aliases=HEADINGS))
    else:
        scans = load_aroma(directory)
    rows_by_case = defaultdict(list)
    for scan in scans:
        rows_by_case[scan.case].append({"split": scan.split})
    splits = {case: get_unique_value(rows, "split", f"case {case}") for case, rows in rows_by_case.items()}
    return [replace(scan, split=splits[scan.case]) for scan in scans]


def _load_indexed_scans(index: IndexFile) -> list[GradedScan]:
    source = index.path.name
    sheet = pd.DataFrame(list(index.rows.values()), index=list(index.rows), dtype=str)
    sheet.attrs["source"] = source
    grades = parse_grades(sheet)
    if np.isnan(grades).all():
        raise DatasetError(f"{index.path} needs grades in some of the columns {', '.join(ARTIFACTS)}.")
    images: dict[str, dict[tuple[str, EnFaceContent], Path]] = defaultdict(dict)
    graded_rows = defaultdict(list)
    for row_index, (line, row) in enumerate(index.rows.items()):
        file = index.require_file(line, "image")
        name = row.get("scan_id") or row["image"]
        key = _parse_slab_and_content(row, file, f"{source}, line {line}")
        if images[name].setdefault(key, file) != file:
            raise DatasetError(
                f"{source}, line {line}: the scan {name} already has an image of this slab and content. "
                "Distinguish them in the columns slab and content."
            )
        if not np.isnan(grades[row_index]).all():
            graded_rows[name].append(row_index)
    for name in graded_rows:
        if all(content is not EnFaceContent.ANGIO for _, content in images[name]):
            raise DatasetError(f"{source}: the scan {name} has grades, but no angiogram.")
    return [
        GradedScan.from_rows(name, images[name], sheet.iloc[indices], grades[indices])
        for name, indices in graded_rows.items()
    ]


def _parse_slab_and_content(row: dict[str, str], file: Path, location: str) -> tuple[str, EnFaceContent]:
    parsed_name = parse_en_face_name(file.stem)
    slab = row.get("slab", "").lower() or (
        parsed_name.slab if parsed_name else infer_slab_from_name(file.stem)
    )
    content = row.get("content", "").lower().replace(" ", "_") or (
        parsed_name.content if parsed_name else EnFaceContent.ANGIO
    )
    if content not in list(EnFaceContent):
        raise DatasetError(
            f"{location}: content is {content!r}, but must be one of {', '.join(EnFaceContent)}."
        )
    return slab, EnFaceContent(content)


def load_graded_training_sets(datasets: Sequence[Path], seed: int) -> list[GradedScan]:
    """Return the scans of all `datasets`, each in the split that its set states, or else in a seeded one."""
    scans = [scan for path in datasets for scan in load_graded_set(Path(path))]
    stated_splits = {scan.case: scan.split for scan in scans if scan.split}
    unassigned = [scan for scan in scans if scan.case not in stated_splits]
    splits = stated_splits | split_cases_as_aroma(unassigned, seed)
    scans = [replace(scan, split=scan.split or splits[scan.case]) for scan in scans]
    if not any(scan.split == "train" for scan in scans):
        raise DatasetError("No graded scan is in the split train, so there is nothing to train on.")
    return scans


def split_cases_as_aroma(scans: Sequence[GradedScan], seed: int) -> dict[str, str]:
    """Return each case's split, stratified so that every split has cases with a poor scan."""
    fractions = (TEST_FRACTION, VALIDATION_FRACTION * (1 - TEST_FRACTION))
    return split_cases(_get_strata(scans), seed, fractions=fractions)


def ensure_validation_split(scans: Sequence[GradedScan], seed: int) -> list[GradedScan]:
    """Move some training cases to validation, unless there are validation cases already."""
    if any(scan.split == "validation" for scan in scans):
        return list(scans)
    training_scans = [scan for scan in scans if scan.split == "train"]
    splits = split_cases(_get_strata(training_scans), seed, fractions=(0, VALIDATION_FRACTION))
    held_out = {case for case, split in splits.items() if split != "train"}
    return [replace(scan, split="validation") if scan.case in held_out else scan for scan in scans]


def _get_strata(scans: Sequence[GradedScan]) -> dict[str, str]:
    poor_cases = {scan.case for scan in scans if scan.poor_fraction >= 0.5}
    return {scan.case: f"{scan.group}/{scan.case in poor_cases}" for scan in scans}


def describe_split(scans: Sequence[GradedScan], start_from: Path | None) -> dict[str, Any]:
    """Return the model metadata that lets `evaluate` score only cases that training never saw."""
    earlier_cases = load_network(start_from).spec.training_cases if start_from else ()
    training_cases = {scan.case for scan in scans if scan.split != "test"}.union(earlier_cases)
    return {"training_cases": sorted(training_cases), "split": {scan.case: scan.split for scan in scans}}
