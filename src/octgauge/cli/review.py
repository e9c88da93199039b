"""`octgauge review`."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from octgauge.core.errors import SettingsError

if TYPE_CHECKING:
    from octgauge.adjudication.api import ReviewResult

_DATASET_CONTENTS = {"artifacts": "graded angiograms", "layers": "corrected B-scans"}


@click.command(short_help="Merge reviews and corrections into measurements.csv.")
@click.argument("directory", metavar="DIR", type=Path)
@click.argument("files", metavar="[FILE]...", type=Path, nargs=-1)
@click.option("--adjudicator", metavar="NAME", help="The reviewer whose answer resolves a disagreement.")
@click.option("--reviewer", metavar="NAME", help="The author of the files that name nobody.")
@click.option(
    "--rename",
    multiple=True,
    metavar="OLD=NEW",
    help="Move a reviewer's work to another name. May be repeated.",
)
@click.option("--keep-retakes", is_flag=True, help="Include every usable retake, not only the best.")
@click.option("--keep-poor-values", is_flag=True, help="Leave included scans' poor values in their columns.")
@click.option("--fresh", is_flag=True, help="Leave out earlier merges.")
@click.option(
    "--dataset",
    type=Path,
    metavar="DIR",
    help="Also write graded angiograms and corrected B-scans for training.",
)
def review(directory: Path, files: tuple[Path, ...], rename: tuple[str, ...], **options: Any) -> None:
    """Merge people's decisions and corrections with the automatic results, and write measurements.csv.

    DIR is the output directory of check. Each FILE holds reviews or corrections, as CSV or Excel.
    """
    from octgauge.adjudication import api

    _print_summary(api.review(directory, files, rename=dict(map(_parse_rename, rename)), **options))


def _parse_rename(text: str) -> tuple[str, str]:
    old_name, _, new_name = (part.strip() for part in text.rpartition("="))
    if not old_name or not new_name:
        raise SettingsError(f"--rename must be OLD=NEW, got {text!r}.")
    return old_name, new_name


def _print_summary(result: "ReviewResult") -> None:
    from octgauge.adjudication.api import DISAGREEMENTS_FILE, MEASUREMENTS_FILE, METHODS_FILE

    counts = result.decisions.dropna(subset="decision").reviewer.value_counts().sort_index()
    click.echo("Decisions: " + (", ".join(f"{count} by {name}" for name, count in counts.items()) or "none"))
    if corrected_count := result.measurements.corrected.sum():
        click.echo(f"Scans measured again with corrections: {corrected_count}")
    for title, table in (("Exclusion flow", result.flow), ("Agreement", result.agreement.round(2))):
        if len(table):
            click.echo(f"\n{title}\n{table.astype(object).where(table.notna(), '').to_string(index=False)}")
    click.echo()
    if audit := result.audit:
        click.echo(
            f"Audit: {audit.failed} of {audit.scans} good scans were rejected or disputed "
            f"(95% interval {audit.ci_low:.1%} to {audit.ci_high:.1%})."
        )
    if disputed_count := result.disagreements.scan_id.nunique():
        click.echo(
            f"Scans for a third reader: {disputed_count}, listed in {result.folder / DISAGREEMENTS_FILE}"
        )
    for notice in result.notices:
        click.echo(notice)
    for recipe, path in result.datasets.items():
        click.echo(f"The {_DATASET_CONTENTS[recipe]} are in {path}, for: octgauge train {recipe}")
    click.echo(f"A methods paragraph is in {result.folder / METHODS_FILE}, and flow.svg beside it.")
    click.echo(f"The table for your statistics is {result.folder / MEASUREMENTS_FILE}")
