"""Panels laid out in inches, and their files. Automatic layout would draw each figure twice more."""

import io
import math
from typing import Any

import matplotlib
from matplotlib.axes import Axes
from matplotlib.figure import Figure

SCREEN_DPI, PRINT_DPI = 150, 300
STYLE: dict[Any, Any] = {
    "font.size": 8,
    "axes.titlesize": 8.5,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "legend.frameon": False,
    "pdf.fonttype": 42,  # journals refuse Type 3 fonts
    "text.parse_math": False,  # users' names stay text
}
LEGEND_INCHES = 0.3


def create_panels(
    count: int, columns: int, size: tuple[float, float], margins: tuple[float, float, float]
) -> tuple[Figure, list[Axes]]:
    """Lay out panels of `size` (width, height) and `margins` (left, below, above), over a legend."""
    columns = min(columns, count)
    rows = math.ceil(count / columns)
    left, below, above = margins
    cell_width, cell_height = size[0] + left, size[1] + below + above
    width, height = columns * cell_width + 0.12, rows * cell_height + LEGEND_INCHES
    figure, axes = Figure((width, height)), []
    for row, column in (divmod(index, columns) for index in range(count)):
        x, y = column * cell_width + left, height - (row + 1) * cell_height + below
        axes.append(figure.add_axes((x / width, y / height, size[0] / width, size[1] / height)))
    return figure, axes


@matplotlib.rc_context(STYLE)
def encode_figure(figure: Figure, *, dpi: int = SCREEN_DPI) -> dict[str, bytes]:
    """Return the PNG and the PDF, by extension. The PDF has no date, so that it is reproducible."""
    png, pdf = io.BytesIO(), io.BytesIO()
    figure.savefig(png, format="png", dpi=dpi, pil_kwargs={"compress_level": 3})
    figure.savefig(pdf, format="pdf", dpi=dpi, metadata={"CreationDate": None})
    return {"png": png.getvalue(), "pdf": pdf.getvalue()}
