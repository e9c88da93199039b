"""`octgauge evaluate`."""

from pathlib import Path
from typing import Any

import click

from octgauge.cli.options import IGNORE_LABEL, WORKERS, declare_output
from octgauge.cli.study_options import BOUNDARIES, MODELS, SPLIT, finish_study


@click.command(short_help="Score and compare models on a labelled set.")
@click.argument("dataset", type=Path)
@declare_output()
@MODELS
@SPLIT
@BOUNDARIES
@IGNORE_LABEL
@WORKERS
def evaluate(dataset: Path, output: Path, **options: Any) -> None:
    """Score and compare layer models or artifact graders on a labelled set.

    DATASET is an OCT5k or AROMA directory, or one with dataset.csv.
    """
    from octgauge.evaluation import api as study

    result = study.evaluate(dataset, output, **options, progress=True)
    click.echo(f"{result.headline}\nThe tables are in {output}")
    finish_study(result.notes, result.unreadable, result.first_error)
