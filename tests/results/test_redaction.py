from dataclasses import replace

import numpy as np
import pytest

from octgauge.core.segmentation import OctSegmentation
from octgauge.results.redaction import find_tissue, redact_text
from octgauge.simulation.phantoms.angiogram import generate_angiogram_phantom
from octgauge.simulation.phantoms.oct import generate_bscan_phantom
from tests.captions import add_caption_bar, draw_caption, render_caption


@pytest.fixture(scope="module")
def phantom():
    return generate_bscan_phantom(3)


def build_segmentation(phantom, boundaries=None):
    boundaries = phantom.boundaries if boundaries is None else boundaries
    return OctSegmentation(names=phantom.names, boundaries=boundaries, expected_error=0 * boundaries + 1)


def redact_bscan(image, segmentation):
    return find_tissue(image[None], segmentation).redact_bscan(image, 0)


def get_retina_mask(phantom):
    rows = np.arange(phantom.pixels.shape[1])[:, None]
    return (rows >= phantom.boundaries[0, 0]) & (rows < phantom.boundaries[0, -1])


@pytest.mark.parametrize("offset_px", [0, np.nan], ids=["segmented", "model_failed"])
def test_retina_stays_visible(phantom, offset_px):
    image, retina = phantom.pixels[0], get_retina_mask(phantom)
    redacted = redact_bscan(image, build_segmentation(phantom, phantom.boundaries + offset_px))
    assert np.mean(redacted[retina] == image[retina]) > 0.99
    assert not redacted[:20].any()


def test_retina_that_an_uncertain_segmentation_misses_stays_visible(phantom):
    image, retina = phantom.pixels[0], get_retina_mask(phantom)
    segmentation = build_segmentation(phantom, phantom.boundaries + 70)
    redacted = redact_bscan(image, replace(segmentation, expected_error=segmentation.expected_error * 20))
    assert np.mean(redacted[retina] == image[retina]) > 0.99


@pytest.mark.parametrize("offset_px", [0, np.nan], ids=["segmented", "model_failed"])
def test_captions_over_the_vitreous_or_the_sclera_are_blanked(phantom, offset_px):
    rng = np.random.default_rng(0)
    segmentation = build_segmentation(phantom, phantom.boundaries + offset_px)
    ilm_row, bruch_row = int(phantom.boundaries.min()), int(phantom.boundaries.max())
    for _ in range(40):
        image, opacity = phantom.pixels[0].copy(), render_caption(rng, int(rng.integers(8, 26)))
        rows = [*range(ilm_row - len(opacity) - 2), *range(bruch_row + 45, len(image) - len(opacity))]
        ink = draw_caption(image, opacity, rng.choice(rows), rng.integers(120), rng.choice([160, 220, 255]))
        assert np.mean(redact_bscan(image, segmentation)[ink] > 0) < 0.05


@pytest.mark.parametrize("side", ["top", "bottom", "left", "right"])
def test_caption_bars_that_were_not_cropped_are_blanked(phantom, side):
    rng = np.random.default_rng(1)
    for _ in range(12):
        image, ink, (top, _, left, right) = add_caption_bar(phantom.pixels[0], rng, side)
        padding = (0, 0), (0, 0), (left, image.shape[1] - right)
        boundaries = np.pad(phantom.boundaries + top, padding, constant_values=np.nan)
        ink_rows, ink_columns = np.nonzero(ink)
        redacted = redact_bscan(image, build_segmentation(phantom, boundaries))
        assert not redacted[ink_rows.min() : ink_rows.max(), ink_columns.min() : ink_columns.max()].any()


def test_label_on_an_angiogram_is_blanked_and_vessels_are_not():
    rng, angiogram = np.random.default_rng(2), generate_angiogram_phantom(0).image
    assert np.array_equal(redact_text(angiogram), angiogram)
    for _ in range(10):
        image, opacity = angiogram.copy(), render_caption(rng, int(rng.integers(9, 14)))
        image[4 : 12 + len(opacity), : opacity.shape[1] + 8] = 0
        ink = draw_caption(image, opacity, 8, 4, 255)
        assert np.mean(redact_text(image)[ink] > 0) < 0.05
