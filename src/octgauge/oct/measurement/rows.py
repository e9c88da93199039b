"""Convert arrays of measures x sectors to typed rows."""

from collections.abc import Mapping
from dataclasses import fields
from typing import TypeVar

import numpy as np

from octgauge.core.results.oct import LesionResult, ThicknessResult

Row = TypeVar("Row", ThicknessResult, LesionResult)


def build_rows(
    row_type: type[Row], arrays: Mapping[str, np.ndarray], is_reported: np.ndarray
) -> tuple[Row, ...]:
    """Build a row for each true element of `is_reported`, from arrays that broadcast to it, by field name."""
    columns = (
        np.broadcast_to(arrays[field.name], is_reported.shape)[is_reported].tolist()
        for field in fields(row_type)
    )
    return tuple(map(row_type, *columns))
