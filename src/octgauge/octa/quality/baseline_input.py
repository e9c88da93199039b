"""The input of the AROMA paper's two models: a scan's images stacked, or their first principal components."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from octgauge.core.errors import ReadError
from octgauge.core.reasons import Reason
from octgauge.core.scan import AngioScan, EnFaceContent
from octgauge.octa.quality.grader_input import resize_for_grader, select_gradable_slabs

BASELINES = ("pca-vgg16", "six-channel")
SIZE = 256
COMPONENTS = 3
PAPER_IMAGES = tuple(
    (slab, content)
    for slab in ("superficial", "deep")
    for content in (EnFaceContent.STRUCTURE, EnFaceContent.ANGIO, EnFaceContent.VESSEL_TRACE)
)
_TRACE_WINDOW_PX = 31
_DENSITY_SIGMA_PX = 8


@dataclass(frozen=True)
class Channel:
    """One input image. With no `slab` it is of the scan's first; a `derived` one is computed."""

    slab: str | None
    content: str
    derived: bool = False


def choose_channels(image_keys_by_scan: Sequence[Collection[tuple[str, EnFaceContent]]]) -> list[Channel]:
    """Those of the paper's six images that every scan has; if under three, more are derived."""
    shared = [key for key in PAPER_IMAGES if all(key in images for images in image_keys_by_scan)]
    if len(shared) <= 1 or all(content is not EnFaceContent.ANGIO for _, content in shared):
        channels = [Channel(None, EnFaceContent.ANGIO)]
    else:
        channels = [Channel(slab, content) for slab, content in shared]
    if len(channels) < COMPONENTS:
        slabs = [channel.slab for channel in channels if channel.content == EnFaceContent.ANGIO]
        kinds = (EnFaceContent.VESSEL_TRACE, EnFaceContent.DENSITY_MAP)
        channels += [Channel(slab, content, derived=True) for slab in slabs for content in kinds]
    return channels


def build_baseline_input(scan: AngioScan, channels: Sequence[Channel], task: str) -> np.ndarray:
    """Channels x SIZE x SIZE in [0, 1]: the images for `six-channel`, three components for `pca-vgg16`."""
    first = next(iter(select_gradable_slabs(scan)), "superficial")
    keys = [
        (c.slab or first, EnFaceContent.ANGIO if c.derived else EnFaceContent(c.content)) for c in channels
    ]
    if missing := [
        f"{slab} {content}" for slab, content in dict.fromkeys(keys) if (slab, content) not in scan.images
    ]:
        raise ReadError(
            f"This {task} model needs images that the scan lacks: {', '.join(missing)}. Export them too, or "
            "use the shipped grader, which needs only an angiogram.",
            Reason.MODEL_FAILED,
        )
    images = [resize_for_grader(scan.images[key], SIZE) for key in keys]
    stack = np.stack(
        [_derive_channel(i, c.content) if c.derived else i for i, c in zip(images, channels, strict=True)]
    )
    return compute_principal_components(stack) if task == "pca-vgg16" else stack


def _derive_channel(angiogram: np.ndarray, content: str) -> np.ndarray:
    """Approximate the vendor's vessel trace, and for its density map, which is that trace averaged."""
    local = cv2.blur(angiogram, (_TRACE_WINDOW_PX, _TRACE_WINDOW_PX))
    # Half of the threshold is the whole image's, so that the trace thins out where signal is lost.
    trace = (angiogram > (local + angiogram.mean()) / 2).astype(np.float32)
    return (
        trace if content == EnFaceContent.VESSEL_TRACE else cv2.GaussianBlur(trace, (0, 0), _DENSITY_SIGMA_PX)
    )


def compute_principal_components(stack: np.ndarray) -> np.ndarray:
    """PCA within one scan, its pixels as samples. Each component's largest loading is made positive."""
    pixels = stack.reshape(len(stack), -1).astype(np.float64)
    pixels -= pixels.mean(1, keepdims=True)
    axes = np.linalg.eigh(pixels @ pixels.T).eigenvectors.T[::-1][:COMPONENTS]
    largest = np.take_along_axis(axes, np.abs(axes).argmax(1, keepdims=True), 1)
    scores = (axes * np.sign(largest)) @ pixels
    scores -= scores.min(1, keepdims=True)
    scores /= np.maximum(scores.max(1, keepdims=True), 1e-3)  # rounding noise is not stretched into an image
    return scores.reshape(-1, *stack.shape[1:]).astype(np.float32)
