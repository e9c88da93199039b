"""The signal indices, against their formulas on images of known mean and noise."""

import numpy as np
import pytest

from octgauge.core.scan import create_oct_scan
from octgauge.oct.quality.signal import compute_signal_statistics
from tests.fakes import build_layered_segmentation


def generate_image():
    rng = np.random.default_rng(0)
    image = rng.normal(30, 5, (200, 128))
    image[80:150] = rng.normal(130, 12, (70, 128))
    return image


def compute_statistics(pixels, thickness_px=70.0):
    segmentation = build_layered_segmentation(np.full((1, 128), thickness_px), bruch_row=150)
    return compute_signal_statistics(create_oct_scan(pixels[None]), segmentation)


@pytest.mark.parametrize("dtype", [np.uint8, np.uint16, np.float32])
@pytest.mark.parametrize("padding_rows", [0, 45])
def test_indices_match_their_formulas(dtype, padding_rows):
    image = generate_image()
    image[:padding_rows] = image[-1, 0] = 255
    pixels = image / 255 if dtype is np.float32 else np.rint(image * (np.iinfo(dtype).max / 255))
    signal = compute_statistics(pixels.astype(dtype))
    assert signal.snr_db[0] == pytest.approx(20 * np.log10(130 / 5), abs=0.3)
    assert signal.cnr[0] == pytest.approx(100 / 13, rel=0.03)
    assert signal.mtci[0] == pytest.approx((100 + 3.09 * 12) / (2.33 * 5), rel=0.15)
    assert signal.grain[0] == pytest.approx(2 * 12 / np.sqrt(np.pi), rel=0.05)


def test_shadow_dims_the_darkest_band_only():
    image = generate_image()
    image[80:150, 40:60] = 50
    signal = compute_statistics(image.astype(np.uint8))
    assert (signal.darkest_band[0], signal.typical_band[0]) == pytest.approx((20, 105), abs=5)


def test_bscan_without_retina_has_no_indices():
    signal = compute_statistics(np.zeros((200, 128), np.uint8), np.nan)
    assert np.isnan(list(vars(signal).values())).all()
