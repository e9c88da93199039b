"""The peripapillary thickness profile, from temporal through superior, nasal and inferior (TSNIT)."""

import matplotlib
import numpy as np
from matplotlib.figure import Figure

from octgauge.core.errors import SettingsError
from octgauge.core.geometry import OctGeometry
from octgauge.core.results.oct import OctResult
from octgauge.core.sectors import CIRCLE_BORDERS_DEG, CIRCLE_SECTORS
from octgauge.results.figures.annotations import (
    COLUMN_WIDTH_INCHES,
    POOR_VALUE_NOTE,
    format_thickness,
    format_title,
    format_unit,
)
from octgauge.results.figures.canvas import STYLE

_COLOUR = "#0072B2"


@matplotlib.rc_context(STYLE)
def plot_tsnit(geometry: OctGeometry, result: OctResult) -> Figure:
    """Plot the profile with a band of its expected error, and the mean of each sector."""
    profile, axial_um = result.profile, geometry.spacing.axial_um
    if profile is None:
        raise SettingsError("Only a circle scan, or a cube in which the disc was found, has a TSNIT profile.")
    unit = "um" if axial_um else "px"
    thickness, error = (
        values * (axial_um or 1) for values in (profile.thickness_px, profile.expected_error_px)
    )
    labels = {
        row.sector: format_thickness(row, unit) for row in result.thickness if row.layer == profile.layer
    }
    labels = {sector: labels[sector] for sector in ("G", *CIRCLE_SECTORS) if sector in labels}

    figure = Figure((1.4 * COLUMN_WIDTH_INCHES, 2.4), layout="constrained")
    axes = figure.add_subplot(xlim=(0, 360), ylabel=f"{profile.layer} thickness ({format_unit(unit)})")
    axes.fill_between(
        profile.degrees, thickness - error, thickness + error, color=_COLOUR, alpha=0.25, linewidth=0
    )
    axes.plot(profile.degrees, thickness, color=_COLOUR, linewidth=1)
    axes.set_ylim(0, 1.35 * np.max(thickness, initial=1, where=np.isfinite(thickness)))
    ticks = range(0, 361, 90)
    axes.set_xticks(
        ticks,
        [f"{tick}°" + f"\n{name}" * profile.is_oriented for tick, name in zip(ticks, "TSNIT", strict=True)],
    )
    notes = [] if profile.is_oriented else ["From the first column: the orientation is unknown."]
    notes += [POOR_VALUE_NOTE] * any("(" in label for label in labels.values())
    axes.set_xlabel(" ".join(notes), fontsize=7)
    if profile.is_oriented:
        edges = (0, *CIRCLE_BORDERS_DEG, 360)
        for sector, start, end in zip((*CIRCLE_SECTORS, "T"), edges, edges[1:], strict=False):
            axes.axvline(start, color="0.85", linewidth=0.5, zorder=0)
            text = f"{sector}\n{labels.get(sector, '')}"
            axes.text(
                (start + end) / 2,
                1,
                text,
                transform=axes.get_xaxis_transform(),
                ha="center",
                va="top",
                fontsize=7,
            )
    axes.set_title(format_title("Peripapillary profile", geometry.laterality, result.verdict), loc="left")
    if "G" in labels:
        axes.set_title(f"G {labels['G']} {format_unit(unit)}", loc="right")
    return figure
