"""`octgauge check`."""

from pathlib import Path
from typing import Any

import click

from octgauge.cli.options import (
    IGNORE_LABEL,
    SCHEDULER,
    WORKERS,
    declare_choice,
    declare_list,
    declare_output,
)
from octgauge.cli.summary import exit_with_summary, report_interruption
from octgauge.core.grid_centre import GridMode
from octgauge.core.modality import Modality
from octgauge.pipeline.choices import ReportImages, VesselMethod
from octgauge.results.exports.formats import ExportFormat


@click.command(short_help="Measure scans, with a verdict for each number.")
@click.argument("inputs", metavar="PATH...", type=Path, nargs=-1, required=True)
@declare_output()
@click.option("--stack", is_flag=True, help="Each directory of images is one volume.")
@click.option(
    "--spacing",
    metavar="AXIALxLATERAL[xBSCAN]",
    help="Micrometres per pixel (3.87x11.5x120), for files that do not say.",
)
@click.option("--field-mm", type=float, metavar="W", help="Width of the angiograms in millimetres, likewise.")
# These three take the same synonyms as the columns of a sheet, such as R and L.
@click.option("--laterality", metavar="OD|OS", help="The eye, likewise.")
@click.option(
    "--bscan-order",
    metavar="superior-first|inferior-first",
    help="The order of a volume's B-scans, likewise.",
)
@click.option("--pattern", metavar="circle", help="The scan pattern, likewise.")
@click.option(
    "--metadata",
    type=Path,
    metavar="FILE",
    help="A sheet with these for each file; its other columns pass through.",
)
@declare_choice("--modality", Modality, help="What plain images show, instead of detecting it.")
@declare_list("--model", metavar="MODEL", help="An ONNX file or module:function; one for each task.")
@click.option("--boundaries", metavar="NAME,...", help="Your layer model's boundaries, from the top.")
@IGNORE_LABEL
@declare_choice(
    "--grid", GridMode, default="auto", help="The centre of the sector grid; auto prefers the fovea."
)
@declare_choice("--vessel-method", VesselMethod, default="network", help="How vessels are found.")
@declare_choice("--export", ExportFormat, multiple=True, help="Further files to write; may be repeated.")
@declare_choice("--report", ReportImages, default="all", help="Which scans have images in the report.")
@WORKERS
@SCHEDULER
def check(**options: Any) -> None:
    """Measure scans, with a verdict for each number. Each PATH is a file, or a directory to search."""
    from octgauge.pipeline import api

    with report_interruption():
        result = api.check(**options, progress=True)
    exit_with_summary(result)
