"""The paper's Figures 2, 4, 5 and 8: boundaries on B-scans."""

from collections.abc import Sequence
from itertools import cycle

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from octgauge.core.pixels import to_uint8
from octgauge.results.figures.canvas import create_panels
from octgauge.robustness.layers.report.examples import FigureExamples, Overlay, find_shown_rows

BOUNDARY_COLOURS = ("#56b4e9", "#e69f00", "#00c896", "#f0e442", "#ff6e32", "#e896c8", "#8c9bff", "#b4e664")
WIDE_PANEL = (6.0, 2.6)
SMALL_PANEL = (2.9, 1.5)
_MARGINS = (0.1, 0.05, 0.25)


def draw_references(names: Sequence[str], examples: FigureExamples) -> Figure:
    """Draw the consensus on one scan of each group."""
    figure, axes = create_panels(
        len(examples.groups), 3, WIDE_PANEL if len(examples.groups) == 1 else (3.4, 2.0), _MARGINS
    )
    for panel, overlay in zip(axes, examples.groups, strict=True):
        _draw_image(panel, overlay, overlay.title, find_shown_rows([overlay], slice(0)))
        _draw_boundaries(panel, overlay.reference, BOUNDARY_COLOURS)
    _draw_legend(figure, list(zip(names, cycle(BOUNDARY_COLOURS), cycle("-"))))
    return figure


def draw_graders(names: Sequence[str], examples: FigureExamples) -> Figure:
    """Draw each grader, the consensus and the model, at the boundary with the largest clean error."""
    overlay, index = examples.typical, examples.worst_clean_boundary
    figure, (panel,) = create_panels(1, 1, WIDE_PANEL, _MARGINS)
    _draw_image(panel, overlay, names[index], find_shown_rows([overlay], slice(index, index + 1)))
    entries = [("consensus", BOUNDARY_COLOURS[0], "-"), ("model", BOUNDARY_COLOURS[4], "--")]
    if overlay.gradings is not None and len(overlay.gradings) > 1:
        _draw_boundaries(panel, overlay.gradings[:, index], [BOUNDARY_COLOURS[3]], width=0.5)
        entries.insert(0, ("each grader", BOUNDARY_COLOURS[3], "-"))
    _draw_boundaries(panel, overlay.reference[[index]], [BOUNDARY_COLOURS[0]])
    _draw_boundaries(panel, overlay.predicted[[index]], [BOUNDARY_COLOURS[4]], "--")
    _draw_legend(figure, entries)
    return figure


def draw_comparisons(
    names: Sequence[str], groups: Sequence[Sequence[Overlay]], panel_size: tuple[float, float]
) -> Figure:
    """Draw the reference and the model on every image. The images of one group are cropped alike."""
    figure, axes = create_panels(sum(map(len, groups)), 4, panel_size, _MARGINS)
    panels = iter(axes)
    for overlays in groups:
        for overlay, panel in zip(overlays, panels, strict=False):
            scores = f"{overlay.outcomes['macro_mae']:.1f} px, Dice {overlay.outcomes['macro_dice']:.2f}"
            _draw_image(
                panel,
                overlay,
                f"{overlay.title}: {scores}" if overlay.title else scores,
                find_shown_rows(overlays),
            )
            _draw_boundaries(panel, overlay.reference, BOUNDARY_COLOURS, width=0.5)
            _draw_boundaries(panel, overlay.predicted, BOUNDARY_COLOURS, "--")
    reference_name = "clean result" if groups[0][0].gradings is None else "consensus"
    styles = [(reference_name, "0.3", "-"), ("model", "0.3", "--")]
    _draw_legend(figure, [*zip(names, cycle(BOUNDARY_COLOURS), cycle("-")), *styles])
    return figure


def _draw_image(panel: Axes, overlay: Overlay, title: str, rows: tuple[int, int]) -> None:
    """The gray scale is fixed, so that a loss of signal shows."""
    top = min(rows[0], len(overlay.image) - 1)
    gray = to_uint8(overlay.image[top : rows[1]])
    panel.imshow(np.dstack([gray] * 3), extent=(0, gray.shape[1], top + len(gray), top), aspect="auto")
    panel.set_autoscale_on(False)
    panel.set_title(title, y=1, pad=3)
    panel.set_axis_off()


def _draw_boundaries(
    panel: Axes, boundaries: np.ndarray, colours: Sequence[str], style: str = "-", width: float = 0.9
) -> None:
    for boundary, colour in zip(boundaries, cycle(colours)):
        panel.plot(np.arange(len(boundary)) + 0.5, boundary, style, color=colour, linewidth=width)


def _draw_legend(figure: Figure, entries: Sequence[tuple[str, str, str]]) -> None:
    handles = [figure.axes[0].plot([], [], style, color=colour)[0] for _, colour, style in entries]
    labels = [label for label, _, _ in entries]
    spacing = {"handlelength": 1.4, "columnspacing": 0.8, "handletextpad": 0.3}
    figure.legend(handles, labels, loc="lower center", ncols=len(labels), fontsize=7, **spacing)
