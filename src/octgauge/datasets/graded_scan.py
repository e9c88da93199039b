"""An angiography scan with the grades that people, or models, gave it."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import cast

import numpy as np
import pandas as pd

from octgauge.core.errors import DatasetError
from octgauge.core.scan import AngioScan, EnFaceContent
from octgauge.datasets.index_file import get_unique_value
from octgauge.datasets.splits import parse_split
from octgauge.metadata.headings import STUDY_HEADINGS, StudyRole
from octgauge.octa.quality.grades import ARTIFACTS, is_poor_by_grades
from octgauge.readers.formats.en_face.acquisition import EnFaceImage, read_acquisition

_HEADING_ALIASES = {  # the AROMA paper's own, in its text and in Tables 2 and 3
    "motion": ("motion/blink", "movement", "movement or blink", "movement/blink", "motion or blink"),
    "defocus": ("focus",),
    "decentration": ("decentration/z-offset", "decentration or z-offset", "z-offset"),
    "shadow": ("shadow/masking", "masking"),
    "faz_segmentation": ("faz", "segmentation faz"),
    "refractive_shift": ("refraction shift", "refractive"),
    "case": STUDY_HEADINGS[StudyRole.PARTICIPANT],
    "grader": ("reader", "reviewer"),
}
HEADINGS = {
    alias + suffix: name
    for name in {*ARTIFACTS, *_HEADING_ALIASES}
    for alias in (name, *_HEADING_ALIASES.get(name, ()))
    for suffix in (("", " artifact", " grade") if name in ARTIFACTS else ("",))
}


@dataclass(frozen=True, eq=False)
class GradedScan:
    """`readings` is graders x ARTIFACTS, NaN where not graded. `split` is empty if the set states none."""

    name: str
    images: Mapping[tuple[str, EnFaceContent], Path]
    readings: np.ndarray
    case: str
    group: str = ""
    split: str = ""
    graders: tuple[str, ...] = ()

    @classmethod
    def from_rows(
        cls,
        name: str,
        images: Mapping[tuple[str, EnFaceContent], Path],
        rows: pd.DataFrame,
        grades: np.ndarray,
    ) -> "GradedScan":
        """Build a scan with one reading per grader: the maximum over that grader's rows for its slabs."""
        location = f"{rows.attrs['source']}, line {rows.index[-1]}"
        records = [
            row | {"split": parse_split(row.get("split", ""), location)} for row in rows.to_dict("records")
        ]
        case, group, split = (
            get_unique_value(records, column, f"scan {name} ({location})")
            for column in ("case", "group", "split")
        )
        if "grader" in rows:
            graders = rows["grader"].to_numpy()
            _reject_conflicting_rows(name, rows, grades)
        else:  # a further row for the same image is a further reading
            graders = (
                rows.groupby("image").cumcount().to_numpy() if "image" in rows else rows.index.to_numpy()
            )
        readings = np.stack([np.fmax.reduce(grades[graders == grader]) for grader in sorted(set(graders))])
        grader_names = tuple(sorted(set(rows.get("grader", ()))))
        return cls(name, images, readings, case or name, group, split, grader_names)

    @property
    def poor_fraction(self) -> float:
        """The fraction of the readings by which the scan is poor."""
        return float(is_poor_by_grades(self.readings).mean())

    def load(self) -> AngioScan:
        """Read the scan as `check` would."""
        images = [EnFaceImage(path, *key) for key, path in self.images.items()]
        results = list(read_acquisition(images, AngioScan(self.name)))
        for result in results:
            if result.error is not None:
                raise DatasetError(f"{result.path.name}: {result.error}") from result.error
        return cast(AngioScan, results[0].scan)


def _reject_conflicting_rows(name: str, rows: pd.DataFrame, grades: np.ndarray) -> None:
    """Differing rows of one grader for one image are ambiguous."""
    first_grades: dict[tuple[str, str], np.ndarray] = {}
    images = rows.get("image", [name] * len(rows))
    for line, grader, image, row_grades in zip(rows.index, rows["grader"], images, grades, strict=True):
        if not np.array_equal(
            first_grades.setdefault((grader, image), row_grades), row_grades, equal_nan=True
        ):
            raise DatasetError(
                f"{rows.attrs['source']}, line {line}: {grader or 'an unnamed grader'} has already graded "
                f"{image}, differently. Remove one row, or give it a grader's name of its own."
            )
