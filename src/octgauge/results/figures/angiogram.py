"""An angiogram's slab with the outline of its foveal avascular zone (FAZ)."""

import math

import matplotlib
from matplotlib.figure import Figure
from matplotlib.patches import Polygon

from octgauge.core.quality import Verdict
from octgauge.core.results.octa import AngioResult, SlabResult
from octgauge.core.scan import AngioScan
from octgauge.results.figures.annotations import (
    COLUMN_WIDTH_INCHES,
    PALETTE,
    draw_directions,
    draw_scale_bar,
    format_title,
)
from octgauge.results.figures.canvas import STYLE
from octgauge.results.redaction import redact_text

_SCALE_BAR_MM = 0.5


@matplotlib.rc_context(STYLE)
def plot_angiogram(scan: AngioScan, result: AngioResult, measured: SlabResult) -> Figure:
    """Plot one of `result.slabs`, without any burned-in text. A poor FAZ outline is dotted."""
    slab = measured.slab
    image, height_mm = scan.slabs[slab], scan.geometry.field_height_mm
    aspect = height_mm / scan.field_mm if height_mm and scan.field_mm else image.shape[0] / image.shape[1]
    figure = Figure((COLUMN_WIDTH_INCHES, (COLUMN_WIDTH_INCHES - 0.1) * aspect + 0.5), layout="constrained")
    axes = figure.add_subplot(xticks=[], yticks=[], frame_on=False)
    axes.imshow(redact_text(image), cmap="gray", vmin=0, vmax=255, extent=(0, 1, 1, 0), aspect=aspect)
    axes.set_autoscale_on(False)
    if (faz := measured.faz) is not None:
        verdict = measured.densities[0].faz_verdict
        style = ":" if verdict is Verdict.POOR else "-"
        axes.add_patch(Polygon(faz.outline, fill=False, color=PALETTE[3], linewidth=1, linestyle=style))
        area = f"{faz.area_px:.0f} px²" if math.isnan(faz.area_mm2) else f"{faz.area_mm2:.2f} mm²"
        axes.set_xlabel(f"FAZ {area} (verdict: {verdict})")
    if scan.field_mm:
        draw_scale_bar(axes, f"{_SCALE_BAR_MM} mm", _SCALE_BAR_MM / scan.field_mm)
    draw_directions(axes, scan.laterality, is_vertical_known=True)
    subject = "Angiogram" if slab == "unknown" else f"{slab.capitalize()} slab"
    axes.set_title(format_title(subject, scan.laterality, result.verdict), loc="left")
    return figure
