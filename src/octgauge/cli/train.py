"""`octgauge train`."""

from pathlib import Path
from typing import Any

import click

from octgauge.cli.options import declare_output

_RECIPE_DEFAULT = "the recipe's own"


@click.command(short_help="Train a model, or adapt a shipped one.")
@click.argument("recipe")
@click.argument("datasets", metavar="DATASET...", type=Path, nargs=-1, required=True)
@declare_output("FILE.onnx", "The model to write.")
@click.option("--from", "start_from", metavar="MODEL", help="Adapt this model file, or 'shipped'.")
@click.option(
    "--steps",
    type=click.IntRange(min=1),
    metavar="N",
    help="Batches to train on.",
    show_default=_RECIPE_DEFAULT,
)
@click.option(
    "--epochs",
    type=click.IntRange(min=1),
    metavar="N",
    help="Passes over the set.",
    show_default=_RECIPE_DEFAULT,
)
@click.option(
    "--seed",
    type=click.IntRange(min=0),
    metavar="N",
    help="Seed of the random draws.",
    show_default=_RECIPE_DEFAULT,
)
def train(recipe: str, datasets: tuple[Path, ...], output: Path, **options: Any) -> None:
    """Train a model on the DATASET directories. The same command resumes an interrupted run.

    RECIPE is layers, unet, pca-vgg16, six-channel, artifacts, vessels or triage.
    """
    from octgauge.training import api

    api.train(recipe, datasets, output, **options)
    click.echo(f"The model is {output}")
