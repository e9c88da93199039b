"""Write the figures as files, and render the one page that holds them with the tables."""

import base64
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

import matplotlib as mpl
from matplotlib.figure import Figure

from octgauge.evaluation.study.output import REPORT_FILE
from octgauge.report.rendering import render_page
from octgauge.results.figures.canvas import STYLE, encode_figure
from octgauge.robustness.overview import Overview
from octgauge.robustness.report import page_tables
from octgauge.robustness.report.content import ReportContent
from octgauge.robustness.report.example_view import Example

_TEMPLATES = Path(__file__).parent / "templates"


def render_report(
    template_name: str,
    content: ReportContent,
    first_screens: Sequence[tuple[Overview, Sequence[Example]]],
    figures: Iterable[tuple[str, Figure]],
    **context: object,
) -> Iterator[tuple[str, bytes]]:
    """Yield each file's name in the output directory, and its content. The page needs none of the others.

    Parameters
    ----------
    first_screens
        For each model, its overview and an example for each of its rows.
    figures
        A lazy iterable, so that the figures are drawn in the report's style.
    """
    pngs = {}
    with mpl.rc_context(STYLE):
        for name, figure in figures:
            files = encode_figure(figure)
            pngs[name] = base64.b64encode(files["png"]).decode()
            yield from ((f"figures/{name}.{extension}", data) for extension, data in files.items())
    yield (
        REPORT_FILE,
        render_page(
            _TEMPLATES / template_name,
            content=content,
            first_screens=first_screens,
            pngs=pngs,
            tables=page_tables,
            **context,
        ),
    )
