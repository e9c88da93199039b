"""`octgauge degrade`."""

from pathlib import Path
from typing import Any

import click

from octgauge.cli.options import SEED, declare_choice, declare_output
from octgauge.core.modality import Modality


@click.command(short_help="Apply one simulated degradation to one image.")
@click.argument("image", type=Path)
@declare_output("FILE", "A new image, or .npy for unrounded values.")
@click.option(
    "--family",
    required=True,
    metavar="NAME",
    help="For B-scans: speckle, gaussian, defocus, contrast, attenuation, shadow, axial, jitter, tilt, "
    "cutoff, vignetting, ghost, saturation, deep_frame, black_band, jpeg, or a pair such as "
    "gaussian+defocus. For angiograms: motion, defocus, tilt, decentration, shadow, faz_segmentation, "
    "refractive_shift.",
)
@click.option(
    "--severity",
    required=True,
    type=int,
    metavar="N",
    help="A step of the ladder (1-5), or an angiogram's grade (1-3).",
)
@click.option("--ladder", metavar="standard|harsh|FILE", help="For B-scans.", show_default="standard")
@SEED
@declare_choice("--modality", Modality, help="For a family that both have; by default the image decides.")
def degrade(image: Path, output: Path, family: str, severity: int, **options: Any) -> None:
    """Apply one simulated degradation to IMAGE, a B-scan or an angiogram in PNG, JPEG, BMP or TIFF."""
    from octgauge.simulation import degrade as degradation

    result = degradation.degrade(image, output, family=family, severity=severity, **options)
    click.echo(f"Wrote {output}: {family} at severity {severity} ({result.modality}).")
