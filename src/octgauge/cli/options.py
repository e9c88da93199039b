"""Options that several commands share. Commands pass their options to the API under the same names."""

from collections.abc import Callable
from enum import StrEnum
from pathlib import Path
from typing import Any, TypeAlias

import click

Decorator: TypeAlias = Callable[[Callable[..., Any]], Callable[..., Any]]


def declare_choice(flag: str, choices: type[StrEnum], **attributes: Any) -> Decorator:
    """Declare an option that takes the values of an enum, in any letter case."""
    values = click.Choice([choice.value for choice in choices], case_sensitive=False)
    return click.option(flag, type=values, show_default=True, **attributes)


def declare_list(*flags: str, **attributes: Any) -> Decorator:
    """Declare an option that may be repeated. Its value is a list, or None if it is absent."""
    return click.option(
        *flags, multiple=True, callback=lambda _, __, values: list(values) or None, **attributes
    )


def declare_output(metavar: str = "DIR", help: str = "The output directory.", **default: Any) -> Decorator:
    """Declare `--output`, which is required unless it has a default."""
    return click.option(
        "--output", "-o", type=Path, metavar=metavar, help=help, required=not default, **default
    )


WORKERS = click.option(
    "--workers",
    type=click.IntRange(min=1),
    metavar="N",
    help="The number of worker processes.",
    show_default="all usable cores",
)
SCHEDULER = click.option(
    "--scheduler", metavar="ADDRESS", help="Run on the Dask cluster with this scheduler."
)
IGNORE_LABEL = click.option(
    "--ignore-label",
    type=int,
    metavar="N",
    help="A class of your layer model, such as fluid, that is no layer.",
)
SEED = click.option(
    "--seed", default=20260927, metavar="N", show_default=True, help="The same seed gives the same result."
)
