"""The AROMA data set: images named by Zeiss's ARI Network, and a table of grades."""

import re
from collections import defaultdict
from pathlib import Path

import numpy as np
import pandas as pd

from octgauge.core.errors import DatasetError, TableError
from octgauge.core.scan import EnFaceContent
from octgauge.datasets.grade_cells import parse_grades
from octgauge.datasets.graded_scan import HEADINGS, GradedScan
from octgauge.datasets.index_file import TABLE_SUFFIXES
from octgauge.datasets.unlabelled import IMAGE_SUFFIXES
from octgauge.octa.quality.baseline_input import PAPER_IMAGES
from octgauge.octa.quality.grades import ARTIFACTS, IMAGE_ARTIFACTS
from octgauge.readers.formats.en_face.file_names import group_acquisitions, parse_en_face_name
from octgauge.tabular.cells import is_blank, normalize_heading
from octgauge.tabular.reader import read_sheet

_OPTIONAL_COLUMNS = ("faz_segmentation", "case", "grader", "split", "group")

_Images = dict[tuple[str, EnFaceContent], Path]
_Tokens = tuple[str, ...]


def has_ari_images(directory: Path) -> bool:
    """Return whether any image under `directory` has an ARI Network file name."""
    return any(
        "enface" in normalize_heading(file.stem) and parse_en_face_name(file.stem)
        for file in _list_files(directory, IMAGE_SUFFIXES)
    )


def load_aroma(directory: Path) -> list[GradedScan]:
    """Return every graded scan. A row is matched to its images by the cells that occur in their paths."""
    images_by_scan = _group_images_by_scan(directory)
    if not images_by_scan:
        raise DatasetError(
            f"{directory} has neither a dataset.csv nor images with the ARI Network's names, such as "
            "<scan>_SuperficialAngioEnface.png."
        )
    sheet = _read_grade_table(directory)
    grades = parse_grades(sheet)
    graded = ~np.isnan(grades).all(1)
    if not graded.any():
        raise DatasetError(f"{sheet.attrs['source']} has the headings, but no row with grades.")
    sheet, grades = sheet[graded], grades[graded]
    names = np.array(_match_rows_to_scans(sheet, list(images_by_scan)))
    scans = []
    for name in dict.fromkeys(names.tolist()):
        if missing := [
            f"{slab} {content}"
            for slab, content in PAPER_IMAGES
            if (slab, content) not in images_by_scan[name]
        ]:
            raise DatasetError(f"The scan {name} lacks these of the six model inputs: {', '.join(missing)}.")
        scans.append(
            GradedScan.from_rows(name, images_by_scan[name], sheet[names == name], grades[names == name])
        )
    return scans


def _list_files(directory: Path, suffixes: tuple[str, ...]) -> list[Path]:
    hidden = (".", "~$", "__MACOSX")
    return sorted(
        file
        for file in directory.rglob("*")
        if file.suffix.lower() in suffixes
        and not any(part.startswith(hidden) for part in file.relative_to(directory).parts)
    )


def _group_images_by_scan(directory: Path) -> dict[str, _Images]:
    by_directory = defaultdict(list)
    for file in _list_files(directory, IMAGE_SUFFIXES):
        by_directory[file.parent].append(file)
    scans: dict[str, _Images] = {}
    for parent, files in by_directory.items():
        for group in group_acquisitions(files):
            for file in group:
                if parsed_name := parse_en_face_name(file.stem):
                    name = (parent.relative_to(directory) / parsed_name.acquisition).as_posix()
                    scans.setdefault(name, {}).setdefault((parsed_name.slab, parsed_name.content), file)
    return scans


def _read_grade_table(directory: Path) -> pd.DataFrame:
    sheets, errors = [], []
    for file in _list_files(directory, TABLE_SUFFIXES):
        try:
            sheets.append(
                read_sheet(file, required=IMAGE_ARTIFACTS, known=_OPTIONAL_COLUMNS, aliases=HEADINGS)
            )
        except TableError as error:
            errors.append(str(error))
    if not sheets:
        message = f"{directory} has no table of grades, with the columns {', '.join(IMAGE_ARTIFACTS)}."
        raise DatasetError(" ".join([message, *errors[:3]]))
    if any(not sheet.reset_index(drop=True).equals(sheets[0].reset_index(drop=True)) for sheet in sheets):
        names = ", ".join(sheet.attrs["source"] for sheet in sheets)
        raise DatasetError(f"{directory} has tables of grades that differ ({names}). Keep one.")
    return sheets[0]


def _split_tokens(text: str) -> _Tokens:
    """Runs of letters and of digits. Zeros in front are dropped, as a spreadsheet drops them."""
    text = re.sub(r"\.(png|bmp|jpe?g|tiff?)$", "", text.casefold())
    return tuple(word.lstrip("0") or "0" for word in re.findall(r"\d+|[^\W\d_]+", text))


def _select_name_column(sheet: pd.DataFrame, matches: dict[str, list[set[str]]]) -> str:
    """Of columns that each name one scan per row, the most specific: "eye 2", not a running number."""
    detail = {c: (sheet[c].nunique(), sum(len(_split_tokens(cell)) for cell in sheet[c])) for c in matches}
    best = max(matches, key=detail.__getitem__)
    for column in matches:
        if detail[column] == detail[best] and matches[column] != matches[best]:
            raise DatasetError(
                f"In {sheet.attrs['source']}, both {best} and {column} could name the scans, and they "
                "differ. Remove the one that does not."
            )
    return best


def _match_rows_to_scans(sheet: pd.DataFrame, names: list[str]) -> list[str]:
    """Keep the columns whose every cell is part of some scan's name; together they must leave one scan."""
    exact, within = defaultdict(set), defaultdict(set)
    for name in names:
        tokens = _split_tokens(name)
        for part in (name, *name.split("/")):
            exact[_split_tokens(part)].add(name)
        for start in range(len(tokens)):
            for stop in range(start + 1, len(tokens) + 1):
                within[tokens[start:stop]].add(name)

    def match_scans(cell: str) -> set[str]:
        parsed_name = parse_en_face_name(Path(cell).stem)  # a cell may name one of the scan's files
        tokens = _split_tokens(parsed_name.acquisition if parsed_name else cell)
        return set() if is_blank(cell) else exact.get(tokens) or within.get(tokens, set())

    unrelated = {*ARTIFACTS, "grader", "split", "group"}
    columns = [c for c in sheet.columns if c not in unrelated and not re.search("signal|quality", c, re.I)]
    matches = {column: [match_scans(cell) for cell in sheet[column]] for column in columns}
    source = sheet.attrs["source"]
    keys = [column for column in columns if 2 * sum(map(bool, matches[column])) > len(sheet)]
    if not keys:
        raise DatasetError(f"No column of {source} names the scans. Add one with names such as {names[0]}.")
    # A column that identifies every scan by itself suffices; the others might match by chance.
    if unique_keys := [column for column in keys if all(len(scans) == 1 for scans in matches[column])]:
        keys = [_select_name_column(sheet, {column: matches[column] for column in unique_keys})]
    row_scans = []
    for row, line in enumerate(sheet.index):
        candidates = sorted(set.intersection(*(matches[column][row] for column in keys)))
        if len(candidates) != 1:
            cells = ", ".join(f"{column} {sheet[column][line]!r}" for column in keys)
            cause = (
                f"fits {' and '.join(candidates[:2])}. Add a column that names the scan"
                if candidates
                else "has no images"
            )
            raise DatasetError(f"{source}, line {line}: {cells} {cause}.")
        row_scans.append(candidates[0])
    return row_scans
