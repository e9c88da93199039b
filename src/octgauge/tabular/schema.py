"""A table's columns, derived from the dataclass of its rows."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, fields
from enum import Enum
from functools import cached_property
from operator import attrgetter
from types import NoneType, UnionType
from typing import Annotated, Any, Generic, TypeVar, Union, get_args, get_origin, get_type_hints

import numpy as np

from octgauge.core.results.columns import Wide

Row = TypeVar("Row")

ID_COLUMN = "scan_id"
LIST_SEPARATOR = ";"
DECIMALS = 4


@dataclass(frozen=True)
class Column:
    """`value_type` is the field's type without `None`; for a tuple (`is_list`), the type of its items."""

    name: str
    value_type: type
    is_list: bool = False
    wide: Wide | None = None

    @property
    def is_number(self) -> bool:
        return self.value_type in (int, float, bool) and not self.is_list


@dataclass(frozen=True)
class TableSchema(Generic[Row]):
    """A table whose columns are `scan_id` and then the fields of `row_type`.

    `keys` are the columns that tell one scan's rows apart.
    """

    name: str
    row_type: type[Row]
    keys: tuple[str, ...] = ()

    @property
    def file_name(self) -> str:
        return f"{self.name}.csv"

    @cached_property
    def columns(self) -> tuple[Column, ...]:
        return (Column(ID_COLUMN, str), *self._row_columns)

    @cached_property
    def column_names(self) -> tuple[str, ...]:
        return tuple(column.name for column in self.columns)

    def to_cells(self, scan_id: str, row: Row) -> list[Any]:
        """Return the values of `columns` as they are written: rounded, joined, and None where missing."""
        return [scan_id, *map(to_cell, self.to_values(row))]

    def to_values(self, row: Row) -> tuple[Any, ...]:
        """Return the row's field values, in order."""
        return self._get_values(row)

    def from_values(self, values: Sequence[Any]) -> Row:
        """Rebuild a row from `to_values` after a round trip through JSON."""
        by_name = dict(zip(self.column_names[1:], values, strict=True))
        for name, convert in self._converters:
            if by_name[name] is not None:
                by_name[name] = convert(by_name[name])
        return self.row_type(**by_name)

    @cached_property
    def _row_columns(self) -> tuple[Column, ...]:
        hints = get_type_hints(self.row_type, include_extras=True)
        return tuple(_build_column(field.name, hints[field.name]) for field in fields(self.row_type))  # type: ignore[arg-type]

    @cached_property
    def _get_values(self) -> Callable[[Row], tuple[Any, ...]]:
        return attrgetter(*self.column_names[1:])

    @cached_property
    def _converters(self) -> list[tuple[str, Callable[[Any], Any]]]:
        def build_converter(column: Column) -> Callable[[Any], Any]:
            return (
                (lambda items: tuple(map(column.value_type, items))) if column.is_list else column.value_type
            )

        converted = (c for c in self._row_columns if c.is_list or issubclass(c.value_type, Enum))
        return [(column.name, build_converter(column)) for column in converted]


def to_cell(value: Any) -> Any:
    """Convert a field's value to the plain value that a table holds, or to None for a blank."""
    if isinstance(value, np.generic):
        value = value.item()
    if isinstance(value, float):
        return round(value, DECIMALS) + 0.0 if math.isfinite(value) else None  # adding 0 turns -0 into 0
    if isinstance(value, tuple):
        value = LIST_SEPARATOR.join(value)
    return None if value == "" else value


def _build_column(name: str, hint: Any) -> Column:
    wide = None
    if get_origin(hint) is Annotated:
        hint, *annotations = get_args(hint)
        wide = next((annotation for annotation in annotations if isinstance(annotation, Wide)), None)
    if get_origin(hint) in (Union, UnionType):
        (hint,) = (member for member in get_args(hint) if member is not NoneType)
    is_list = get_origin(hint) is tuple
    return Column(name, get_args(hint)[0] if is_list else hint, is_list, wide)
