"""`octgauge crashtest`."""

from pathlib import Path
from typing import Any

import click

from octgauge.cli.options import (
    IGNORE_LABEL,
    SCHEDULER,
    SEED,
    WORKERS,
    declare_choice,
    declare_list,
    declare_output,
)
from octgauge.cli.study_options import BOUNDARIES, MODELS, SPLIT, finish_study
from octgauge.core.modality import Modality


@click.command(short_help="Find what breaks a layer or vessel model.")
@click.argument("dataset", type=Path)
@declare_output()
@MODELS
@click.option(
    "--ladder", metavar="standard|harsh|FILE", help="The parameter at each severity.", show_default="standard"
)
@SPLIT
@declare_list(
    "--families",
    "--family",
    metavar="NAME,...",
    help="Families (see degrade --help), pairs such as gaussian+defocus, or the groups paper, "
    "export, all and pairs.",
    show_default="paper",
)
@BOUNDARIES
@IGNORE_LABEL
@click.option(
    "--margin-px", type=float, help="The change in MAE within which a condition passes.", show_default="1"
)
@click.option("--margin-dice", type=float, help="Likewise for Dice.", show_default="0.02")
@click.option(
    "--bisections",
    type=int,
    metavar="N",
    help="How often the bracket around each limit is halved.",
    show_default="3",
)
@SEED
@click.option("--stack", is_flag=True, help="Without labels: a directory of images is one volume.")
@declare_choice(
    "--modality",
    Modality,
    help="oct takes every unlabelled image as a B-scan. octa applies AROMA's artifacts to "
    "angiograms; its models include otsu and local-mean.",
)
@click.option(
    "--report/--no-report", default=True, show_default=True, help="Draw the figures and the report."
)
@WORKERS
@SCHEDULER
def crashtest(dataset: Path, output: Path, **options: Any) -> None:
    """Find what breaks a layer or vessel model first, at what strength, and where.

    DATASET is OCT5k, a directory with dataset.csv, or any directory of scans without labels.
    """
    from octgauge import robustness as study

    result = study.crashtest(dataset, output, **options, progress=True)
    if result.reused:
        click.echo(f"Kept {result.reused} images from an earlier run.")
    click.echo(result.headline)
    click.echo(f"The report is {result.report}" if result.report else f"The tables are in {result.output}")
    finish_study(result.notes, result.unreadable, result.first_error)
