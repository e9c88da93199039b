"""One training sample with its labels."""

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from octgauge.core.pixels import to_float32
from octgauge.core.segmentation import ColumnStatus
from octgauge.oct.segmentation.band import mask_rows
from octgauge.training.layers.sources import (
    ALL_LESIONS_UNKNOWN,
    UNBOUNDED_ROWS,
    UNKNOWN_STATUS,
    Source,
    pack_lesions,
)
from octgauge.training.layers.synthesis import imaging
from octgauge.training.layers.synthesis.disease import vitreoretinal
from octgauge.training.layers.synthesis.drawing import (
    BELOW_IMAGE,
    Random,
    draw_log_uniform,
    generate_noise,
    warp_image,
)
from octgauge.training.layers.synthesis.layout import Layout, draw_columns, draw_layout, sample_columns
from octgauge.training.layers.synthesis.retina import (
    BOUNDARY_EDGES,
    DEPOSIT,
    FLUID,
    MATERIAL,
    RNFL,
    RPE,
    Canvas,
)

MIN_LESION_ROWS = 2.0  # a thinner stratum is neither a lesion nor its absence
DARK_TRANSMISSION, VISIBLE_TRANSMISSION = 0.05, 0.12


@dataclass(frozen=True, eq=False, kw_only=True)
class Sample:
    """A uint8 image and its labels, with the meanings of `Source`'s fields.

    `in_frame` is False for pixels outside the device's frame, which a band around the retina may include.
    """

    image: np.ndarray
    in_frame: np.ndarray
    boundaries: np.ndarray
    bounds: np.ndarray
    label_error: np.ndarray
    lesions: np.ndarray
    status: np.ndarray
    scale: float


def synthesize_sample(layout: Layout, donors: Sequence[Source], rng: Random) -> Sample:
    """Render a layout. `donors` are reliable B-scans of other eyes, which supply a choroid and a vitreous."""
    source, height = layout.source, layout.shape[0]
    image, lesions = _render_tissue(layout, donors, rng)
    if layout.is_reshaped or (not layout.is_plain and rng.random() < 0.45):
        image = imaging.simulate_device(image, rng)
    if rng.random() < 0.22:
        image = imaging.clip_highlights(image, rng)
    transmission = _remove_signal(image, rng)
    top, bottom = layout.frame
    in_frame = mask_rows(height, top, bottom)
    if rng.random() < 0.18:
        padding = imaging.pad_edges(image, rng)
        top, bottom = np.maximum(top, padding[0]), np.minimum(bottom, padding[1])
    if rng.random() < (0.5 if layout.is_plain and source.is_traced else 0.2):
        image, remaining = imaging.degrade_image(image, rng)
        transmission *= remaining
    if rng.random() < 0.08:
        image = imaging.add_interference(image, rng)

    boundaries, nearest = layout.edges[BOUNDARY_EDGES], np.rint(layout.columns).astype(int)
    top, bottom = top.clip(0, height), bottom.clip(0, height)
    status = _label_columns(layout, source.status[nearest], top, bottom, transmission)
    offsets = (source.bounds - source.boundaries)[..., nearest] * (layout.retina.scale / source.scale)
    lower, upper = boundaries + offsets
    # Of a boundary outside the visible rows, only the side is known.
    bounds = np.stack(
        [
            np.where(lower < top, -UNBOUNDED_ROWS, np.minimum(lower, bottom)),
            np.where(upper > bottom, UNBOUNDED_ROWS, np.maximum(upper, top)),
        ]
    )
    is_hidden = ~np.isin(status, (ColumnStatus.NONE, ColumnStatus.CUT_OFF, UNKNOWN_STATUS))
    bounds[0, :, is_hidden], bounds[1, :, is_hidden] = -UNBOUNDED_ROWS, UNBOUNDED_ROWS
    lesions[:, status == ColumnStatus.FOLDED] = ALL_LESIONS_UNKNOWN
    lesions[:, ~layout.retina.has_layers | (transmission < DARK_TRANSMISSION)] = 0
    lesions *= mask_rows(height, top, bottom)
    label_error = source.label_error[:, nearest] * (layout.retina.scale / source.scale)
    return Sample(
        image=imaging.export_image(image, rng),
        in_frame=in_frame,
        boundaries=boundaries,
        bounds=bounds,
        label_error=np.where(status == ColumnStatus.NONE, label_error, np.nan),
        lesions=lesions,
        status=status,
        scale=layout.retina.scale,
    )


def draw_sample(
    sources: Sequence[Source], donors: Sequence[Source], shape: tuple[int, int], rng: Random, *, flatten: bool
) -> Sample:
    """Synthesize a sample from one of `sources`; see `draw_layout`."""
    return synthesize_sample(draw_layout(sources, shape, rng, flatten=flatten), donors, rng)


def _render_tissue(layout: Layout, donors: Sequence[Source], rng: Random) -> tuple[np.ndarray, np.ndarray]:
    """Return the float32 image and its encoded lesions."""
    source, retina, height = layout.source, layout.retina, layout.shape[0]
    margin = height if layout.is_folded else 0  # rows above the sample, to be mirrored into it
    edges = layout.edges + margin
    if layout.is_reshaped:
        boundaries = sample_columns(source.boundaries, layout.columns)
        rows = retina.map_rows(boundaries, source.scale, edges, height + margin)
    else:
        zoom, bruch = retina.scale / source.scale, sample_columns(source.boundaries[-1:], layout.columns)
        rows = ((np.arange(height + margin)[:, None] + 0.5 - edges[-1]) / zoom + bruch - 0.5).astype(
            np.float32
        )
    canvas = Canvas(to_float32(warp_image(source.image, rows, layout.columns)), edges, rng)
    if layout.is_reshaped and donors and rng.random() < 0.5:
        _transplant_surroundings(canvas, layout, donors[int(rng.integers(len(donors)))], rng)
    if not layout.is_plain and source.is_reliable and rng.random() < 0.12:
        (vitreoretinal.add_detached_hyaloid if rng.random() < 0.6 else vitreoretinal.add_vitreous_haze)(
            retina, rng
        )
    for paint in retina.painters:
        paint(canvas)
    if layout.is_reshaped:
        imaging.vary_reflectivity(canvas, rng)
        lesions = _label_lesions(canvas)
    else:
        lesions = warp_image(source.lesions, rows, layout.columns, cv2.INTER_NEAREST)
    image = canvas.image[margin:]
    if layout.is_folded:  # what lies above the zero delay is mirrored into the frame
        mirrored_rows = (2 * layout.frame[0] + margin - 1 - np.arange(height)[:, None]).astype(np.float32)
        image = np.maximum(image, warp_image(canvas.image, mirrored_rows, np.arange(retina.width)))
    return image, lesions[margin:]


def _label_lesions(canvas: Canvas) -> np.ndarray:
    edges, height = canvas.edges, len(canvas.image)
    strata = np.stack(
        [mask_rows(height, edges[index], edges[index + 1]) for index in (FLUID, MATERIAL, DEPOSIT)]
    )
    is_thick = np.diff(edges, axis=0)[[FLUID, MATERIAL, DEPOSIT], None] >= MIN_LESION_ROWS
    cysts = (canvas.cysts & mask_rows(height, edges[RNFL], edges[FLUID]))[None]
    return pack_lesions(
        np.vstack([cysts, strata & is_thick]), np.vstack([np.zeros_like(cysts), strata & ~is_thick])
    )


def _transplant_surroundings(canvas: Canvas, layout: Layout, donor: Source, rng: Random) -> None:
    """Take what lies below Bruch's membrane, and sometimes above the retina, from another B-scan."""
    edges, columns = canvas.edges, draw_columns(donor, layout.shape[1], 0.25, rng)
    boundaries = sample_columns(donor.boundaries, columns)
    boundaries[0] -= 3  # clear of the donor's own retina, even if its labels are slightly off
    boundaries[-1] += 1
    rows = layout.retina.map_rows(boundaries, donor.scale, edges, len(canvas.image))
    other = Canvas(to_float32(warp_image(donor.image, rows, columns)), edges, rng)
    gain = canvas.measure_level(RPE) / max(other.measure_level(RPE), 0.1) * rng.uniform(0.8, 1.1)
    canvas.paint_band(edges[-1] + 1.5, BELOW_IMAGE, gain=0, add=gain, pattern=other.image, softness=3)
    if rng.random() < 0.3:
        canvas.paint_band(
            -10, edges[0] - 2, gain=0, add=gain * rng.uniform(0.5, 1), pattern=other.image, softness=3
        )


def _remove_signal(image: np.ndarray, rng: Random) -> np.ndarray:
    """Sometimes leave only noise or black in a range of columns, as a blink does. Return the transmission."""
    width = image.shape[1]
    transmission = np.ones(width)
    if rng.random() < 0.04:
        span = 2 * width if rng.random() < 0.3 else int(draw_log_uniform(rng, 12, width / 2))
        start = 0 if span > width else int(rng.integers(4, width - span - 4))
        part = image[:, start : start + span]
        noise = generate_noise(rng, part.shape, 0.6, 0.6) * draw_log_uniform(rng, 0.005, 0.1)
        part[:] = np.abs(noise + float(np.quantile(part, 0.1))) * (rng.random() < 0.6)
        transmission[start : start + span] = 0
    return transmission


def _label_columns(
    layout: Layout, source_status: np.ndarray, top: np.ndarray, bottom: np.ndarray, transmission: np.ndarray
) -> np.ndarray:
    """`top` and `bottom` are the visible rows of each column."""
    ilm, bruch = layout.edges[0], layout.edges[-1]
    clearance = np.where(source_status == ColumnStatus.NONE, np.minimum(ilm - top, bottom - bruch), np.inf)
    rules = (
        (bottom - top < 4, ColumnStatus.PADDING),
        (transmission < DARK_TRANSMISSION, ColumnStatus.DARK),
        (transmission < VISIBLE_TRANSMISSION, UNKNOWN_STATUS),
        (layout.is_folded & (ilm < layout.frame[0]), ColumnStatus.FOLDED),
        (~layout.retina.has_layers, ColumnStatus.NO_LAYERS),
        (clearance < 0, ColumnStatus.CUT_OFF),
        (clearance < 2, UNKNOWN_STATUS),
    )
    return np.select([where for where, _ in rules], [int(status) for _, status in rules], source_status)
