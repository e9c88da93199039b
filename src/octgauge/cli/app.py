"""The `octgauge` command: its subcommands, and errors as messages."""

import atexit
import gc
import io
import sys
from typing import Any

import click

from octgauge import __version__
from octgauge.cli.check import check
from octgauge.cli.compare_visits import compare_visits
from octgauge.cli.crashtest import crashtest
from octgauge.cli.degrade import degrade
from octgauge.cli.demo import demo
from octgauge.cli.evaluate import evaluate
from octgauge.cli.review import review
from octgauge.cli.train import train
from octgauge.core.choices import normalize_choice
from octgauge.core.errors import OctgaugeError

EXIT_STATUS_FAILURE, EXIT_STATUS_INTERRUPTED = 2, 130
_GC_ALLOCATION_THRESHOLD = 50_000


class _CommandGroup(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(self.commands)  # in the order of a study, not of the alphabet

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except KeyboardInterrupt:  # Click would exit with 1, which means that the run was completed
            sys.exit(EXIT_STATUS_INTERRUPTED)


@click.group(
    cls=_CommandGroup,
    commands=[demo, check, review, compare_visits, crashtest, evaluate, train, degrade],
    context_settings={"help_option_names": ["-h", "--help"], "token_normalize_func": normalize_choice},
)
@click.version_option(__version__, message="octgauge %(version)s")
def app() -> None:
    """Measure retinal OCT and OCT angiography, and learn how far each number can be trusted.

    For research; not a medical device. Start with: octgauge demo
    """


def main() -> None:
    """Run the command line, and print an `OctgaugeError` as a message."""
    # Collecting the libraries' objects, during their import and at exit, takes a sixth of a short run.
    gc.set_threshold(_GC_ALLOCATION_THRESHOLD)
    atexit.register(gc.freeze)
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):  # a cp1252 console cannot show every file name
            stream.reconfigure(errors="backslashreplace")
    try:
        app(prog_name="octgauge")
    except OctgaugeError as error:
        click.echo(f"Error: {error}", err=True)
        sys.exit(EXIT_STATUS_FAILURE)
