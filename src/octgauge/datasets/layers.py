"""B-scans with annotated boundaries, lesion masks or both: a `dataset.csv` directory or OCT5k.

Pixels and annotations are read on demand.
"""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from PIL import Image

from octgauge.core.errors import DatasetError, OctgaugeError
from octgauge.core.segmentation import BOUNDARY_NAMES, LESION_NAMES
from octgauge.datasets.index_file import (
    INDEX_FILE_NAME,
    IndexFile,
    find_index_file,
    get_unique_value,
    read_index_columns,
    read_index_file,
)
from octgauge.datasets.oct5k import find_oct5k_root, read_oct5k_index
from octgauge.datasets.splits import SEED, split_cases
from octgauge.oct.segmentation.loader import parse_boundary_names
from octgauge.readers.formats.image import read_image
from octgauge.tabular.numbers import parse_numbers
from octgauge.tabular.reader import read_cells

_ANNOTATION_COLUMNS = {"boundaries", "lesions"}
_NUMBER_PREFIX = re.compile(r"[+-]?[.,]?\d")


@dataclass(frozen=True, eq=False)
class AnnotatedBScan:
    """A B-scan (uint8, rows x columns) and its annotations.

    `gradings` is graders x boundaries x columns, and `consensus` their median; both are NaN in invalid
    columns, and throughout for a B-scan without a boundary file. `lesions` is uint8, rows x columns: 0 for
    none and k for `LESION_NAMES[k - 1]`, by the graders' majority; None for a B-scan without a mask.
    """

    pixels: np.ndarray
    gradings: np.ndarray
    consensus: np.ndarray
    lesions: np.ndarray | None = None


@dataclass(frozen=True, kw_only=True)
class LabelledScan:
    """`key` is the image's path within the set. `case` and `split` are empty where the set gives none."""

    key: str
    image: Path
    boundary_files: tuple[Path, ...]
    lesion_files: tuple[Path, ...]
    names: tuple[str, ...]
    case: str
    group: str
    split: str

    def read(self) -> AnnotatedBScan:
        """Read the image and all its annotations."""
        pixels = read_dataset_image(self.image)
        gradings = np.full((max(len(self.boundary_files), 1), len(self.names), pixels.shape[1]), np.nan)
        for index, path in enumerate(self.boundary_files):
            gradings[index] = _read_boundary_file(path, self.names, *pixels.shape)
        gradings[..., ~find_valid_columns(gradings)] = np.nan
        masks = [_read_lesion_mask(path, pixels.shape) for path in self.lesion_files]
        return AnnotatedBScan(pixels, gradings, np.median(gradings, axis=0), _vote_lesions(masks))


@dataclass(frozen=True)
class LayerSet:
    """`names` are the annotated boundaries: none for a set that has only lesion masks."""

    names: tuple[str, ...]
    scans: tuple[LabelledScan, ...]

    @property
    def has_lesions(self) -> bool:
        return any(scan.lesion_files for scan in self.scans)

    @property
    def recorded_split(self) -> dict[str, str]:
        """Each case's split, as the set itself states it."""
        return {scan.case or scan.key: scan.split for scan in self.scans if scan.split}

    def split(self, seed: int = SEED) -> dict[str, str]:
        """Return each case's recorded split, or else a seeded one."""
        groups = {scan.case or scan.key: scan.group for scan in self.scans}
        return self.recorded_split or split_cases(groups, seed)


def read_dataset_image(path: Path) -> np.ndarray:
    """Read an image of a labelled set as uint8, naming the file in any error."""
    try:
        return read_image(path)
    except OctgaugeError as error:
        raise DatasetError(f"{path}: {error}") from error


def find_valid_columns(gradings: np.ndarray) -> np.ndarray:
    """Return where every grader marked every boundary, in order."""
    return np.isfinite(gradings).all(axis=(0, 1)) & (np.diff(gradings, axis=1) >= 0).all(axis=(0, 1))


def is_layer_set(path: Path) -> bool:
    """Return whether `path` is a set of B-scans with boundaries or lesion masks."""
    if find_index_file(path):
        return not _ANNOTATION_COLUMNS.isdisjoint(read_index_columns(path))
    return find_oct5k_root(path) is not None


def load_layer_set(path: Path) -> LayerSet:
    """Load a set's index, given its directory or its `dataset.csv`, and check that its files exist."""
    if find_index_file(path):
        return _build_layer_set(read_index_file(path))
    if root := find_oct5k_root(path):
        return _build_layer_set(read_oct5k_index(root))
    raise DatasetError(f"{path} is neither an OCT5k directory nor a directory with {INDEX_FILE_NAME}.")


def _build_layer_set(index: IndexFile) -> LayerSet:
    if _ANNOTATION_COLUMNS.isdisjoint(index.columns):
        raise DatasetError(
            f"{index.path} has no column boundaries or lesions. Its headings are: {', '.join(index.columns)}."
        )
    lines_by_image = defaultdict(list)
    for line, row in index.rows.items():
        index.require_file(line, "image")
        if not any(map(row.get, _ANNOTATION_COLUMNS)):
            raise DatasetError(
                f"{index.path.name}, line {line}: neither boundaries nor lesions names a file."
            )
        lines_by_image[row["image"]].append(line)

    def get_files(lines: Sequence[int], column: str) -> tuple[Path, ...]:
        files = filter(None, (index.get_file(line, column) for line in lines))
        return tuple(dict.fromkeys(file.absolute() for file in files))

    first_boundary_file = next(
        filter(None, (index.get_file(line, "boundaries") for line in index.rows)), None
    )
    names = _read_boundary_names(first_boundary_file) if first_boundary_file else ()
    cases = {
        key: get_unique_value((index.rows[line] for line in lines), "case", f"image {key}")
        for key, lines in sorted(lines_by_image.items())
    }
    rows_by_case: dict[str, list[dict[str, str]]] = defaultdict(list)
    for key, case in cases.items():
        rows_by_case[case or key] += [index.rows[line] for line in lines_by_image[key]]
    # A case's group may be typed on one row only, and a patient may have several diagnoses.
    groups = {
        case: "+".join(sorted({row["group"] for row in rows} - {""})) for case, rows in rows_by_case.items()
    }
    split_by_case = {
        case: get_unique_value(rows, "split", f"case {case}") for case, rows in rows_by_case.items()
    }
    scans = (
        LabelledScan(
            key=key,
            image=index.path.absolute().parent / key,
            boundary_files=get_files(lines_by_image[key], "boundaries"),
            lesion_files=get_files(lines_by_image[key], "lesions"),
            names=names,
            case=case,
            group=groups[case or key],
            split=split_by_case[case or key],
        )
        for key, case in cases.items()
    )
    return LayerSet(names, tuple(scans))


def _read_boundary_names(path: Path) -> tuple[str, ...]:
    """A column without a single number, such as one of remarks, is no boundary."""
    sheet = read_cells(path, required=("x",), known=BOUNDARY_NAMES)
    numeric = {
        name for name in sheet.columns if any(map(_NUMBER_PREFIX.match, sheet.get_column(name).values()))
    }
    headings = [name for name in sheet.columns if name in BOUNDARY_NAMES or name in numeric - {"x"}]
    if not headings:
        raise DatasetError(f"{path} has no boundary beside x. Name each in the header, such as ILM.")
    names = parse_boundary_names(headings)
    return tuple(sorted(names, key=BOUNDARY_NAMES.index)) if set(names) <= set(BOUNDARY_NAMES) else names


def _read_boundary_file(path: Path, names: tuple[str, ...], row_count: int, column_count: int) -> np.ndarray:
    try:
        sheet = read_cells(path, required=("x", *names))
        x, *positions = (parse_numbers(sheet.get_column(name), name, path.name) for name in ("x", *names))
    except OctgaugeError as error:
        raise DatasetError(f"In {path.parent}: {error}") from error
    if not np.isin(x, np.arange(column_count)).all() or len(np.unique(x)) < len(x):
        raise DatasetError(f"{path}: x must name each column at most once, from 0 to {column_count - 1}.")
    boundaries = np.full((len(names), column_count), np.nan)
    boundaries[:, x.astype(int)] = positions
    boundaries[(boundaries < 0) | (boundaries > row_count)] = np.nan  # some tools write -1 for unmarked
    return boundaries


def _read_lesion_mask(path: Path, shape: tuple[int, ...]) -> np.ndarray:
    """The stored values, not the displayed ones: an indexed PNG's palette is ignored."""
    try:
        with Image.open(path) as image:
            if image.size[::-1] != shape:
                raise DatasetError(f"{path} has the shape {image.size[::-1]}, but its image has {shape}.")
            channels = np.atleast_3d(np.asarray(image.convert("RGB") if len(image.getbands()) > 1 else image))
    except (OSError, Image.DecompressionBombError) as error:
        raise DatasetError(f"{path} is not a readable mask. Save it again as PNG.") from error
    mask = channels[..., 0]
    if (channels != mask[..., None]).any() or not np.isin(mask, range(len(LESION_NAMES) + 1)).all():
        legend = ", ".join(f"{value} for {name}" for value, name in enumerate(("none", *LESION_NAMES)))
        raise DatasetError(f"{path} has values up to {channels.max()}, but a lesion mask holds {legend}.")
    return mask.astype(np.uint8)


def _vote_lesions(masks: Sequence[np.ndarray]) -> np.ndarray | None:
    """The most frequent label of each pixel. A tie goes to the lower label."""
    if len(masks) < 2:
        return masks[0] if masks else None
    votes = [np.sum(np.equal(masks, label), axis=0) for label in range(len(LESION_NAMES) + 1)]
    return np.argmax(votes, axis=0).astype(np.uint8)
