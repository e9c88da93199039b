"""Annotations that a field of a table's row type can carry."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Wide:
    """Declares the field's column in `measurements.csv`: `Annotated[float, Wide("{layer}_{sector}_um")]`.

    Attributes
    ----------
    template
        The column's name, formatted with the row's key columns.
    sector
        If given, only the rows of this sector give a column.
    fallback_for
        With `sector`: the rows of other sectors give a column too, where this field is missing.
    verdict
        The field that grades this one. It marks a measure: a value that is withheld when it is `poor`, and
        that is compared between visits.
    error
        The field that holds a measure's expected error, in the measure's unit.
    """

    template: str
    sector: str | None = None
    fallback_for: str | None = None
    verdict: str | None = None
    error: str | None = None
