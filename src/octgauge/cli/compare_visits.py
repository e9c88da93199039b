"""`octgauge compare-visits`."""

import sys
from pathlib import Path

import click

from octgauge.cli.options import (
    WORKERS,
)


@click.command("compare-visits", short_help="Tell real change between visits from noise.")
@click.argument("results", metavar="DIR", type=Path)
@WORKERS
def compare_visits(results: Path, workers: int | None) -> None:
    """Tell real change between visits from noise. DIR is the output directory of check."""
    from octgauge.adjudication.outputs.phrases import format_count
    from octgauge.longitudinal import api
    from octgauge.longitudinal.rows import PairStatus

    result = api.compare_visits(results, workers=workers, progress=True)
    counts = result.counts
    click.echo(
        f"Compared {format_count(counts[PairStatus.COMPARED], 'follow-up visit')} with the baseline; "
        f"{counts[PairStatus.MISSED]:,} missed, {counts[PairStatus.EXCLUDED]:,} without a usable scan."
    )
    for note in result.notes:
        click.echo(f"Note: {note}")
    click.echo(f"Table: {result.output_directory / 'changes.csv'}\nReport: {result.report}")
    sys.exit(1 if result.has_unordered_visits else 0)
