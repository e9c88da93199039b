"""`octgauge demo`."""

from pathlib import Path

import click

from octgauge.cli.options import WORKERS, declare_output
from octgauge.cli.summary import exit_with_summary


@click.command(short_help="Check generated phantoms, and compare their visits.")
@declare_output(default="octgauge-demo", show_default=True)
@WORKERS
def demo(output: Path, workers: int | None) -> None:
    """Check a small cohort of generated phantoms, and compare their visits."""
    from octgauge.longitudinal.api import compare_visits
    from octgauge.pipeline.demo import demo as check_phantoms

    result = check_phantoms(output, workers=workers, progress=True)
    click.echo(f"Change between visits: {compare_visits(result).report}")
    exit_with_summary(result)
