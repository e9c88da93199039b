"""The closing output of `check` and `demo`."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, NoReturn

import click

from octgauge.adjudication.outputs.phrases import format_count

if TYPE_CHECKING:
    from octgauge.pipeline.result import CheckResult


@contextmanager
def report_interruption() -> Iterator[None]:
    """Tell the user after Ctrl-C that the run can be resumed."""
    try:
        yield
    except KeyboardInterrupt:
        click.echo("Stopped. The same command resumes from here.", err=True)
        raise


def exit_with_summary(result: "CheckResult") -> NoReturn:
    """Print the counts, the notes, the first errors and the report's path, and exit with the run's status."""
    counts = {verdict.value: count for verdict, count in result.counts.items()}
    skipped_count, error_count = counts.pop("skipped"), counts.pop("error")
    verdicts = ", ".join(f"{count:,} {verdict}" for verdict, count in counts.items() if count)
    lines = [
        f"Measured {format_count(result.measured, 'scan')}: {verdicts}."
        if verdicts
        else "No scan was measured."
    ]
    if result.reused:
        lines.append(f"Unchanged since the last run: {format_count(result.reused, 'input')}.")
    if result.duplicates:
        lines.append(f"Counted once: {format_count(result.duplicates, 'duplicate')}.")
    if skipped_count:
        lines.append(f"Skipped as no usable scan: {format_count(skipped_count, 'file')}.")
    click.echo("\n".join([*lines, *result.notes]))
    if error_count:
        ending = "." if result.is_temporary else "; scans.csv has each cause."
        click.echo(f"{format_count(error_count, 'file')} could not be measured{ending}", err=True)
        for path, message in result.first_errors:
            printable = "".join(
                character if character.isprintable() else "?" for character in f"{path}: {message}"
            )
            click.echo(f"  {printable}", err=True)
    if not result.is_temporary:
        click.echo(f"Report: {result.report}")
    sys.exit(result.exit_status)
