"""Angiograms with masks of their perfused area, their large vessels or their FAZ, listed in `dataset.csv`."""

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from octgauge.core.errors import DatasetError
from octgauge.datasets.index_file import get_unique_value, read_index_file
from octgauge.datasets.layers import read_dataset_image
from octgauge.datasets.splits import split_cases
from octgauge.tabular.cells import is_blank
from octgauge.tabular.numbers import parse_numbers

MASK_COLUMNS = ("vessels", "large_vessels", "faz")


@dataclass(frozen=True, eq=False)
class MaskedAngiogram:
    """`masks` holds the files of those `MASK_COLUMNS` that the image has. A mask may be of any size."""

    image: Path
    masks: dict[str, Path]
    case: str
    split: str
    slab: str
    field_mm: float | None

    def read_pixels(self) -> np.ndarray:
        return read_dataset_image(self.image)

    def read_mask(self, column: str) -> np.ndarray | None:
        """Return where the mask exceeds half its maximum, so that 0/1 and 0/255 read alike."""
        if column not in self.masks:
            return None
        stored = read_dataset_image(self.masks[column])
        return stored > stored.max() / 2


def load_masked_angiograms(path: Path) -> list[MaskedAngiogram]:
    """Return one entry per image. Without a `split` column, cases are split 70/15/15 within each slab."""
    index = read_index_file(path, known=("slab", "field_mm"))
    cells = {line: row.get("field_mm", "") for line, row in index.rows.items()}
    other_cells = (cell for row in index.rows.values() for cell in row.values())
    fields_mm = parse_numbers(cells, "field_mm", index.path.name, other_cells)
    by_image: dict[Path, MaskedAngiogram] = {}
    splits_by_case: dict[str, list[dict[str, str]]] = {}
    for (line, row), field_mm in zip(index.rows.items(), fields_mm, strict=True):
        image = index.require_file(line, "image")
        angiogram = MaskedAngiogram(
            image,
            {column: file for column in MASK_COLUMNS if (file := index.get_file(line, column))},
            case=row["case"] or image.stem,
            split=row["split"],
            slab="unknown" if is_blank(row.get("slab", "")) else row["slab"].lower(),
            field_mm=float(field_mm) if field_mm > 0 else None,
        )
        splits_by_case.setdefault(angiogram.case, []).append(row)
        if by_image.setdefault(image, angiogram).masks != angiogram.masks:
            raise DatasetError(
                f"{index.path} gives {row['image']} two different sets of masks. Keep one row."
            )
    angiograms = [angiogram for _, angiogram in sorted(by_image.items())]
    splits = {case: get_unique_value(rows, "split", f"case {case}") for case, rows in splits_by_case.items()}
    splits |= split_cases({entry.case: entry.slab for entry in angiograms if not splits[entry.case]})
    return [replace(angiogram, split=splits[angiogram.case]) for angiogram in angiograms]
