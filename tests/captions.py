"""Generated captions in many fonts, sizes, polarities and positions."""

import cv2
import numpy as np
from PIL import Image, ImageDraw, ImageFont

CAPTIONS = ("DOE, JANE  ID 4711  1950-02-03", "Doe, Jane (03.02.1950)", "PID 0047110815")


def render_caption(rng, height_px):
    """Return the opacity of a line of text, from 0 to 1, cropped to its ink."""
    text, canvas = str(rng.choice(CAPTIONS)), np.zeros((120, 1400), np.uint8)
    if rng.random() < 0.5:
        image = Image.fromarray(canvas)
        ImageDraw.Draw(image).text((5, 5), text, 255, ImageFont.load_default(1.4 * height_px))
        canvas = np.asarray(image)
    else:
        font, line_type = int(rng.choice([0, 2, 3, 4])), int(rng.choice([cv2.LINE_8, cv2.LINE_AA]))
        scale = cv2.getFontScaleFromHeight(font, round(1.1 * height_px))
        cv2.putText(canvas, text, (5, 70), font, scale, 255, 1 + (height_px > 14), line_type)
    left, top, width, height = cv2.boundingRect(canvas)
    return canvas[top : top + height, left : left + width] / 255


def draw_caption(image, opacity, top, left, level):
    """Draw in place, and return the mask of the ink."""
    region = image[top : top + opacity.shape[0], left : left + opacity.shape[1]]
    opacity = opacity[: region.shape[0], : region.shape[1]]
    region[:] = np.rint(region * (1 - opacity) + level * opacity)
    ink = np.zeros(image.shape, bool)
    ink[top : top + region.shape[0], left : left + region.shape[1]] = opacity > 0.3
    return ink


def add_caption_bar(image, rng, side):
    """Add a flat or shaded caption bar; return the image, the ink's mask and the scan's box."""
    opacity = render_caption(rng, int(rng.integers(8, 20)))
    padding = int(rng.integers(2, 12))
    is_beside = side in ("left", "right")
    height, width = image.shape
    shape = (height, int(rng.integers(120, 260))) if is_beside else (len(opacity) + 2 * padding, width)
    first, last = rng.choice([(0, 0), (255, 255), (200, 200), (60, 60), (20, 120), (230, 170)])
    ramp = (
        np.linspace(first, last, shape[1])[None]
        if rng.random() < 0.5
        else np.linspace(first, last, shape[0])[:, None]
    )
    bar = np.broadcast_to(ramp, shape).astype(np.uint8)
    top = int(rng.integers(padding, height - 30)) if is_beside else padding
    ink = draw_caption(bar, opacity[:, : shape[1] - 12], top, 6, 0 if first > 128 else 255)
    order = slice(None, None, 1 if side in ("top", "left") else -1)
    joined = np.concatenate([bar, image][order], axis=int(is_beside))
    mask = np.concatenate([ink, np.zeros(image.shape, bool)][order], axis=int(is_beside))
    row, column = shape[0] * (side == "top"), shape[1] * (side == "left")
    return joined, mask, (row, row + height, column, column + width)
