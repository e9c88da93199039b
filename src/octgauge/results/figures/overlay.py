"""A B-scan with its boundaries and lesions."""

from itertools import cycle

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import to_rgba_array
from matplotlib.figure import Figure
from matplotlib.patches import Patch

from octgauge.core.errors import SettingsError
from octgauge.core.geometry import OctGeometry
from octgauge.core.pixels import to_uint8
from octgauge.core.results.oct import OctResult
from octgauge.core.scan import OctScan
from octgauge.oct.measurement.raster import build_raster
from octgauge.results.figures.annotations import PAGE_WIDTH_INCHES, PALETTE, draw_scale_bar, format_title
from octgauge.results.figures.canvas import STYLE
from octgauge.results.redaction import find_tissue

_AXIAL_STRETCH = 3.0  # as in devices' viewers; at true scale the layers are too thin to see
_MAX_HEIGHT_INCHES = 4.5
_SCALE_BAR_UM = 200
_LESION_OPACITY = 0.5
_LESION_STYLES = {
    "irf": ("intraretinal fluid", "#00E5FF"),
    "srf": ("subretinal fluid", "#2962FF"),
    "shrm": ("hyperreflective material", "#FF4081"),
    "sub_rpe": ("sub-RPE space", "#FFD600"),
}


def find_central_bscan(geometry: OctGeometry, result: OctResult) -> int:
    """Return the index of the B-scan nearest to the grid's centre, or else the middle one."""
    raster = build_raster(geometry)
    if raster is None or result.placement is None:
        return geometry.shape[0] // 2
    ranks, *_ = raster.locate_points(*np.array(result.placement.centre_mm)[:, None])
    return int(raster.order[round(float(ranks[0]))])


@matplotlib.rc_context(STYLE)
def plot_overlay(scan: OctScan, result: OctResult, bscan_index: int) -> Figure:
    """Plot one B-scan. As in the report, only tissue is shown. Uncertain stretches are dotted."""
    bscan_count, _, column_count = scan.pixels.shape
    if not 0 <= bscan_index < bscan_count:
        raise SettingsError(f"bscan must be from 0 to {bscan_count - 1}, got {bscan_index}.")
    segmentation, spacing = result.segmentation, scan.spacing
    tissue = find_tissue(scan.pixels, segmentation)
    top, bottom = tissue.get_row_range(bscan_index)
    pixel_aspect = (
        _AXIAL_STRETCH * spacing.axial_um / spacing.lateral_um
        if spacing.axial_um and spacing.lateral_um
        else 1
    )
    height = min(PAGE_WIDTH_INCHES * pixel_aspect * (bottom - top) / column_count, _MAX_HEIGHT_INCHES)
    figure = Figure((PAGE_WIDTH_INCHES, max(height, 0.8) + 0.75), layout="constrained")
    axes = figure.add_subplot(xticks=[], yticks=[], frame_on=False)
    image = to_uint8(tissue.redact_bscan(scan.pixels[bscan_index], bscan_index)[top:bottom])
    extent = (0, column_count, bottom, top)
    axes.imshow(image, cmap="gray", vmin=0, vmax=255, extent=extent, aspect="auto")
    axes.set_autoscale_on(False)
    lesion_handles = []
    if segmentation.lesions is not None:
        labels = segmentation.lesions[bscan_index, top:bottom]
        styles = [_LESION_STYLES.get(name, (name, "white")) for name in segmentation.lesion_names]
        colours = to_rgba_array(
            ["black", *(colour for _, colour in styles)], [0, *[_LESION_OPACITY] * len(styles)]
        )
        axes.imshow(colours[labels], extent=extent, aspect="auto")
        present = (styles[label - 1] for label in np.unique(labels) if label)
        lesion_handles = [Patch(color=colour, alpha=_LESION_OPACITY, label=name) for name, colour in present]
    _draw_boundaries(axes, result, bscan_index)
    if spacing.axial_um and spacing.lateral_um:
        size = (
            _SCALE_BAR_UM / spacing.lateral_um / column_count,
            _SCALE_BAR_UM / spacing.axial_um / (bottom - top),
        )
        draw_scale_bar(axes, f"{_SCALE_BAR_UM} \N{MICRO SIGN}m", *size)
    subject = f"B-scan {bscan_index}" if bscan_count > 1 else "B-scan"
    axes.set_title(format_title(subject, scan.laterality, result.bscans[bscan_index].verdict), loc="left")
    legend_style = {"frameon": False, "fontsize": 7, "handlelength": 1.2, "columnspacing": 1.0}
    handles = [*axes.get_legend_handles_labels()[0], *lesion_handles]
    figure.legend(
        handles=handles,
        loc="outside lower center",
        ncols=min(len(handles), 6 if lesion_handles else 9),
        **legend_style,
    )
    return figure


def _draw_boundaries(axes: Axes, result: OctResult, bscan_index: int) -> None:
    segmentation = result.segmentation
    boundaries = segmentation.boundaries[bscan_index]
    is_uncertain = np.zeros(boundaries.shape, bool)
    if segmentation.expected_error is not None:
        is_uncertain = segmentation.expected_error[bscan_index] > result.poor_above_px
    x = np.arange(boundaries.shape[1]) + 0.5
    for name, rows, mask, colour in zip(segmentation.names, boundaries, is_uncertain, cycle(PALETTE)):
        axes.plot(x, np.where(mask, np.nan, rows), color=colour, linewidth=0.7, label=name)
        axes.plot(x, np.where(mask, rows, np.nan), color=colour, linewidth=0.7, linestyle=":")
    if is_uncertain.any():
        axes.plot([], [], color="black", linewidth=0.7, linestyle=":", label="uncertain")
