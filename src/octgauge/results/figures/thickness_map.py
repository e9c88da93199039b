"""A layer's thickness map, with the sector grid and its values."""

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Circle

from octgauge.core.errors import SettingsError
from octgauge.core.geometry import Laterality, OctGeometry, RasterGeometry
from octgauge.core.results.oct import GridPlacement, OctResult
from octgauge.core.sectors import CIRCLE, CIRCLE_BORDERS_DEG, CIRCLE_RADIUS_MM, ETDRS, ETDRS_RADII_MM
from octgauge.core.segmentation import RETINA
from octgauge.oct.measurement.layer_samples import compute_layer_samples
from octgauge.oct.measurement.raster import build_raster
from octgauge.results.figures.annotations import (
    COLUMN_WIDTH_INCHES,
    LABEL_STYLE,
    POOR_VALUE_NOTE,
    draw_directions,
    draw_scale_bar,
    format_thickness,
    format_title,
    format_unit,
)
from octgauge.results.figures.canvas import STYLE

_MAP_SIDE_PX = 512
_COLOUR_PERCENTILES = (0.5, 99.5)
_DISC_SPOKE_RADII_MM = (0.9, CIRCLE_RADIUS_MM)


@matplotlib.rc_context(STYLE)
def plot_thickness_map(geometry: OctGeometry, result: OctResult, layer: str = RETINA) -> Figure:
    """Plot a raster's thickness of `layer` in the examiner's view."""
    raster, samples = build_raster(geometry), compute_layer_samples(result.segmentation)
    if raster is None or not isinstance(geometry, RasterGeometry):
        raise SettingsError(
            f"Only a raster has a thickness map, and this scan's pattern is {geometry.pattern}."
        )
    if layer not in samples.layers:
        raise SettingsError(f"layer is {layer!r}; give one of {', '.join(samples.layers)}.")
    axial_um = geometry.spacing.axial_um
    unit = "um" if axial_um else "px"
    thickness = samples.get_thickness(layer) * (axial_um or 1)
    values = raster.sample_points(thickness[None], *raster.build_lattice(_MAP_SIDE_PX))[0]
    low, high = np.nanpercentile(values, _COLOUR_PERCENTILES) if np.isfinite(values).any() else (0, 1)
    (left, top), (right, bottom) = raster.bounds

    aspect = float(np.clip(raster.size[1] / raster.size[0], 0.4, 1.6))
    figure = Figure((COLUMN_WIDTH_INCHES, 2.75 * aspect + 0.45), layout="constrained")
    axes = figure.add_subplot(xticks=[], yticks=[], facecolor="0.85")
    axes.spines[:].set_visible(False)
    image = axes.imshow(values, cmap="viridis", vmin=low, vmax=high, extent=(left, right, bottom, top))
    axes.set_autoscale_on(False)
    figure.colorbar(image, cax=axes.inset_axes((1.03, 0, 0.04, 1)), label=f"Thickness ({format_unit(unit)})")
    laterality = geometry.laterality if geometry.horizontal_orientation_known else None
    draw_directions(axes, laterality, is_vertical_known=geometry.vertical_orientation_known)
    if raster.is_to_scale:
        draw_scale_bar(axes, "1 mm", 1 / raster.size[0])
    if result.placement is not None:
        labels = {row.sector: format_thickness(row, unit) for row in result.thickness if row.layer == layer}
        if any("(" in label for label in _draw_grid(axes, result.placement, laterality, labels)):
            axes.set_xlabel(POOR_VALUE_NOTE, fontsize=7)
    axes.set_title(
        format_title(layer[0].upper() + layer[1:], geometry.laterality, result.verdict), loc="left"
    )
    return figure


def _draw_grid(
    axes: Axes, placement: GridPlacement, laterality: Laterality | None, labels: dict[str, str]
) -> list[str]:
    """Draw the sectors, and return the labels that were drawn in them."""
    centre = np.array(placement.centre_mm)

    def to_direction(degrees: float) -> np.ndarray:
        """From temporal through superior; an unknown eye is drawn as a right one."""
        radians = np.radians(degrees)
        return np.array([np.cos(radians) * (1 if laterality is Laterality.OS else -1), -np.sin(radians)])

    if placement.is_disc:
        layout, radii, spokes = CIRCLE, _DISC_SPOKE_RADII_MM, CIRCLE_BORDERS_DEG
        label_radii, label_degrees = [sum(radii) / 2], np.array(spokes) - CIRCLE.cell_areas / 2
    else:
        layout, radii, spokes = ETDRS, ETDRS_RADII_MM, (45, 135, 225, 315)  # type: ignore[assignment]
        label_radii, label_degrees = [0.0, *np.convolve(radii, (0.5, 0.5), "valid")], np.arange(0, 360, 90)
    for radius in radii:
        axes.add_patch(Circle(placement.centre_mm, radius, fill=False, color="white", linewidth=0.7))
    for degrees in spokes:
        axes.plot(
            *(centre + np.outer((radii[0], radii[-1]), to_direction(degrees))).T, color="white", linewidth=0.7
        )
    # The layout itself names the sector at each position, so the labels cannot disagree with the tables.
    offsets = np.array(
        [radius * to_direction(degrees) for radius in label_radii for degrees in label_degrees]
    )
    positions = dict(
        zip(
            (layout.cells[cell] for cell in layout.label_points(offsets[:, 0], offsets[:, 1], laterality)),
            offsets,
            strict=True,
        )
    )
    positions |= {"G": np.zeros(2)} if placement.is_disc else {}
    drawn = {sector: labels[sector] for sector in positions if sector in labels}
    for sector, label in drawn.items():
        x, y = centre + positions[sector]
        axes.text(x, y, label, ha="center", va="center", clip_on=True, **LABEL_STYLE)
    return list(drawn.values())
