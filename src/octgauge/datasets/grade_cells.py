"""The artifact grades in a sheet's cells, for graded sets and for review files."""

import numpy as np
import pandas as pd

from octgauge.core.errors import DatasetError
from octgauge.octa.quality.grades import ARTIFACTS, MAX_GRADE
from octgauge.tabular.numbers import parse_number_column


def parse_grades(sheet: pd.DataFrame) -> np.ndarray:
    """Return rows x ARTIFACTS from a sheet of `read_sheet`; NaN for a blank cell or an absent column."""
    grades = np.full((len(sheet), len(ARTIFACTS)), np.nan)
    for index, name in enumerate(ARTIFACTS):
        if name in sheet:
            grades[:, index] = parse_number_column(sheet, name)
    for row, index in np.argwhere(~np.isnan(grades) & ~np.isin(grades, range(MAX_GRADE + 1))):
        raise DatasetError(
            f"{sheet.attrs['source']}, line {sheet.index[row]}: {ARTIFACTS[index]} is "
            f"{grades[row, index]:g}, but a grade is 0, 1, 2 or 3."
        )
    return grades
