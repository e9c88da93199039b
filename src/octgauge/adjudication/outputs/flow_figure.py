"""Draw the exclusion flow as an SVG, whose text stays editable in a drawing program."""

from collections.abc import Sequence
from xml.etree.ElementTree import Element, SubElement, tostring

import pandas as pd

from octgauge.adjudication.outputs.flow import list_flow_reasons
from octgauge.adjudication.outputs.phrases import format_count
from octgauge.core.quality import Verdict

_FONT_SIZE, _LINE_HEIGHT, _PADDING, _GAP, _MARGIN = 14, 20, 10, 18, 8
_BOX_WIDTH = 300
_STEM_X = _MARGIN + _BOX_WIDTH // 2
_SIDE_X = _STEM_X + 70
_ARROW_LENGTH = 9


def draw_exclusion_flow(flow: pd.DataFrame) -> bytes:
    """Return the diagram of `flow.csv`: found, measured and included, with what was left out in between."""
    steps = flow.drop_duplicates("step").set_index("step")
    not_measured = list_flow_reasons(flow, Verdict.SKIPPED, Verdict.ERROR, "duplicate")
    excluded = _describe_reasons("Excluded", list_flow_reasons(flow, "excluded"))
    if "lost" in steps.index and (steps.participants["lost"] or steps.eyes["lost"]):
        excluded += ["Left without any included scan:", _describe_people(steps.loc["lost"])]

    svg = Element(
        "svg", {"xmlns": "http://www.w3.org/2000/svg", "font-family": "Arial, Helvetica, sans-serif"}
    )
    SubElement(svg, "title").text = "Exclusion flow"
    SubElement(svg, "rect", width="100%", height="100%", fill="white")
    y = _draw_box(svg, _MARGIN, _MARGIN, [f"Inputs found (n = {steps.scans['found']:,})"])
    for side_lines, step in (
        (_describe_reasons("Not measured", not_measured), "measured"),
        (excluded, "included"),
    ):
        stem_top, y = y, y + _GAP
        if side_lines:
            side_top, y = y, _draw_box(svg, _SIDE_X, y, side_lines)
            _draw_arrow(svg, (_STEM_X, (side_top + y) // 2), (_SIDE_X, (side_top + y) // 2))
        y += _GAP
        _draw_arrow(svg, (_STEM_X, stem_top), (_STEM_X, y))
        y = _draw_box(svg, _MARGIN, y, _describe_step(step, steps.loc[step]))
    width, height = _SIDE_X + _BOX_WIDTH + _MARGIN, y + _MARGIN
    svg.attrib |= {"width": str(width), "height": str(height), "viewBox": f"0 0 {width} {height}"}
    return tostring(svg, encoding="utf-8", xml_declaration=True)


def _describe_reasons(title: str, reasons: Sequence[tuple[str, int]]) -> list[str]:
    lines = [f"{label[0].upper()}{label[1:]} (n = {count:,})" for label, count in reasons]
    return [f"{title} (n = {sum(count for _, count in reasons):,})", *lines] if lines else []


def _describe_step(step: str, counts: pd.Series) -> list[str]:
    lines = [f"Scans {step} (n = {counts.scans:,})"]
    if counts.oct and counts.octa:
        lines.append(f"{counts.oct:,} structural, {counts.octa:,} angiography")
    if "participants" in counts:
        lines.append(_describe_people(counts))
    if handled := [f"{counts[name]:,} {name}" for name in ("reviewed", "corrected") if counts.get(name)]:
        lines.append(", ".join(handled))
    return lines


def _describe_people(counts: pd.Series) -> str:
    eyes = f", {format_count(counts.eyes, 'eye')}" if counts.eyes else ""
    return format_count(counts.participants, "participant") + eyes


def _draw_box(svg: Element, x: int, y: int, lines: Sequence[str]) -> int:
    """Draw a box whose first line is bold, and return the y of its bottom edge."""
    height = len(lines) * _LINE_HEIGHT + 2 * _PADDING
    size = {"width": str(_BOX_WIDTH), "height": str(height)}
    SubElement(svg, "rect", size, x=str(x), y=str(y), fill="none", stroke="black")
    for index, line in enumerate(lines):
        style = {"font-size": str(_FONT_SIZE), "font-weight": "normal" if index else "bold"}
        baseline = y + _PADDING + _FONT_SIZE + 1 + index * _LINE_HEIGHT
        SubElement(svg, "text", style, x=str(x + _PADDING), y=str(baseline)).text = line
    return y + height


def _draw_arrow(svg: Element, start: tuple[int, int], end: tuple[int, int]) -> None:
    """Draw an arrow that points down or to the right."""
    x, y = end
    head = f"l -4 -{_ARROW_LENGTH} h 8 z" if start[0] == x else f"l -{_ARROW_LENGTH} -4 v 8 z"
    SubElement(svg, "path", d=f"M {start[0]} {start[1]} L {x} {y}", stroke="black")
    SubElement(svg, "path", d=f"M {x} {y} {head}")
