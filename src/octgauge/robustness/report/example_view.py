"""An example on the report's first screen: an image with vector overlays, so that it can be enlarged."""

import base64
from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from octgauge.core.pixels import to_uint8

_JPEG_QUALITY = 92


@dataclass(frozen=True)
class Curve:
    """An SVG path in the image's pixels. `style` is a CSS class of `study.css`."""

    path: str
    style: str


@dataclass(frozen=True, kw_only=True)
class ExampleView:
    """`jpeg` is base64."""

    jpeg: str
    width: int
    height: int
    curves: Sequence[Curve]
    caption: str


@dataclass(frozen=True, kw_only=True)
class Example:
    """One scan before and after a degradation. `legend` maps the styles of its curves to their meanings."""

    clean: ExampleView
    degraded: ExampleView
    legend: dict[str, str]
    keeps_aspect: bool = False


def build_example_view(image: np.ndarray, curves: Sequence[Curve], caption: str) -> ExampleView:
    """Encode an image on a fixed gray scale, so that a loss of signal shows."""
    _, jpeg = cv2.imencode(".jpg", to_uint8(image), [cv2.IMWRITE_JPEG_QUALITY, _JPEG_QUALITY])
    return ExampleView(
        jpeg=base64.b64encode(jpeg.tobytes()).decode(),
        width=image.shape[1],
        height=image.shape[0],
        curves=curves,
        caption=caption,
    )


def build_curve(x: np.ndarray, y: np.ndarray, style: str) -> Curve:
    """Join the points, with a gap wherever `y` is NaN."""
    is_defined = np.isfinite(y)
    commands = np.where(np.r_[False, is_defined[:-1]], "L", "M")
    points = zip(commands[is_defined], x[is_defined], y[is_defined], strict=True)
    return Curve("".join(f"{command}{column:.1f} {row:.1f}" for command, column, row in points), style)
