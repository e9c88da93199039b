"""Options and closing messages that `evaluate` and `crashtest` share."""

import sys
from collections.abc import Mapping, Sequence
from itertools import islice

import click

from octgauge.cli.options import (
    declare_list,
)

EXIT_UNREADABLE = 1
_MAX_LISTED = 10


MODELS = declare_list(
    "--model",
    metavar="MODEL",
    help="An ONNX file, module:function, or 'shipped'. Repeat it to compare models.",
    show_default="shipped",
)
SPLIT = click.option(
    "--split",
    metavar="test|all",
    help="The cases to score.",
    show_default="test if the dataset or the model records a split, else all",
)
BOUNDARIES = click.option(
    "--boundaries",
    metavar="NAME,...",
    help="Your model's boundaries, top to bottom. Any model is scored on these only.",
    show_default="the dataset's",
)


def finish_study(notes: Sequence[str], unreadable: Mapping[str, str], first_error: str) -> None:
    """Print what the figures leave out, and exit with status 1 if some files could not be read."""
    for note in notes:
        click.echo(f"Note: {note}")
    if first_error:
        click.echo(f"The first failure: {first_error}", err=True)
    for name, cause in islice(unreadable.items(), _MAX_LISTED):
        click.echo(f"Left out {name}: {cause}", err=True)
    if len(unreadable) > _MAX_LISTED:
        click.echo(f"Left out {len(unreadable) - _MAX_LISTED} more.", err=True)
    if unreadable:
        sys.exit(EXIT_UNREADABLE)
