"""Figures and viewer exports: panels, title bars, black bands, negatives and false color."""

from pathlib import Path

import cv2
import numpy as np
import pytest

from octgauge.core.errors import ReadError
from octgauge.core.scan import AngioScan, OctScan
from octgauge.readers.formats.image import build_image_read_result
from octgauge.simulation.phantoms.angiogram import generate_angiogram_phantom
from octgauge.simulation.phantoms.non_scans import generate_fundus_image
from octgauge.simulation.phantoms.oct import generate_bscan_phantom
from octgauge.simulation.phantoms.screenshot import generate_figure, generate_screenshot
from octgauge.triage.identify import identify_scans
from tests.captions import add_caption_bar

LAYOUTS = pytest.mark.parametrize(("panel_count", "column_count"), [(2, 2), (2, 1), (3, 3), (4, 2)])
GUTTERS = pytest.mark.parametrize(("gutter_px", "gutter_level"), [(0, 0), (8, 0), (8, 255), (20, 128)])


@pytest.fixture(scope="module")
def bscans():
    return [generate_bscan_phantom(seed).pixels[0] for seed in range(4)]


@pytest.fixture(scope="module")
def angiograms():
    return [generate_angiogram_phantom(seed).image for seed in range(4)]


def identify_image(image):
    return identify_scans(build_image_read_result(Path("figure.png"), [np.ascontiguousarray(image)]))


def get_first_slab(scan):
    return next(iter(scan.slabs.values()))


def compress_as_jpeg(image):
    return cv2.imdecode(cv2.imencode(".jpg", image, [cv2.IMWRITE_JPEG_QUALITY, 90])[1], cv2.IMREAD_UNCHANGED)


@LAYOUTS
@GUTTERS
def test_each_bscan_panel_is_a_scan(bscans, panel_count, column_count, gutter_px, gutter_level):
    scans = identify_image(generate_figure(bscans[:panel_count], column_count, gutter_px, gutter_level))
    assert [type(scan) for scan in scans] == [OctScan] * panel_count
    assert len({scan.scan_id for scan in scans}) == panel_count
    height, width = bscans[0].shape
    for index, scan in enumerate(scans):
        row, column = divmod(index, column_count)
        crop = scan.geometry.crop
        expected_corner = row * (height + gutter_px), column * (width + gutter_px)
        assert (crop.top, crop.left) == pytest.approx(expected_corner, abs=gutter_px + 2)
        assert scan.pixels.shape[2] == width


@LAYOUTS
@GUTTERS
def test_each_angiogram_panel_is_a_scan(angiograms, panel_count, column_count, gutter_px, gutter_level):
    scans = identify_image(generate_figure(angiograms[:panel_count], column_count, gutter_px, gutter_level))
    assert [scan.scan_id for scan in scans] == [
        identify_image(one)[0].scan_id for one in angiograms[:panel_count]
    ]


@pytest.mark.parametrize("level", [0, 150, 255])
@pytest.mark.parametrize("width_px", [1, 2, 3])
def test_crosshair_does_not_split_a_scan(bscans, angiograms, level, width_px):
    for original in (*bscans[:2], *angiograms[:2]):
        image, (row, column) = original.copy(), np.array(original.shape) // 2
        image[row : row + width_px] = image[:, column : column + width_px] = level
        (scan,) = identify_image(image)
        assert (scan.pixels[0] if isinstance(scan, OctScan) else scan.slabs["unknown"]).shape == image.shape


def test_panels_may_differ_in_modality(bscans, angiograms):
    side = len(bscans[0])
    figure = np.hstack(
        [cv2.resize(angiograms[0], (side, side)), np.full((side, 10), 255, np.uint8), bscans[0]]
    )
    assert [type(scan) for scan in identify_image(compress_as_jpeg(figure))] == [AngioScan, OctScan]


@pytest.mark.parametrize("width", [512, 1024])
@pytest.mark.parametrize("band_px", [3, 20, 60])
@pytest.mark.parametrize("position", [0.2, 0.35, 0.5, 0.7])
def test_black_band_does_not_crop_or_split_a_bscan(bscans, width, band_px, position):
    banded, start = cv2.resize(bscans[1], (width, len(bscans[1]))), int(position * width - band_px / 2)
    banded[:, start : start + band_px] = 0
    (scan,) = identify_image(banded)
    assert np.array_equal(scan.pixels[0], banded)


@pytest.mark.parametrize("side", ["top", "bottom", "left", "right"])
@pytest.mark.parametrize("modality", ["oct", "octa"])
def test_caption_bars_are_cropped(bscans, angiograms, modality, side):
    rng, original = np.random.default_rng(5), bscans[0] if modality == "oct" else angiograms[0]
    for _ in range(10):
        (scan,) = identify_image(add_caption_bar(original, rng, side)[0])
        pixels = scan.pixels[0] if modality == "oct" else scan.slabs["unknown"]
        assert pixels.shape == pytest.approx(original.shape, abs=3)


def test_negative_bscans_are_inverted(identify_frames, bscans):
    assert np.array_equal(identify_frames(255 - bscans[0], 255 - bscans[1]).pixels, bscans[:2])


def test_negative_angiogram_is_inverted_or_skipped(identify_frames, angiograms):
    for angiogram in angiograms:
        try:
            assert np.array_equal(identify_frames(255 - angiogram).slabs["unknown"], angiogram)
        except ReadError as error:
            assert error.reason == "not_a_scan"


def test_negative_bscan_beside_its_localizer_is_inverted(identify_frames, bscans):
    screenshot = generate_screenshot(255 - bscans[0], np.random.default_rng(0))
    assert np.array_equal(identify_frames(screenshot.image).pixels[0], bscans[0])


@pytest.mark.parametrize("name", ["JET", "HOT", "VIRIDIS", "TURBO", "RAINBOW"])
def test_known_color_map_is_inverted(identify_frames, bscans, name):
    frames = [cv2.applyColorMap(bscan, getattr(cv2, f"COLORMAP_{name}"))[..., ::-1] for bscan in bscans[:2]]
    assert np.abs(identify_frames(*frames).pixels - np.array(bscans[:2], float)).mean() < 1


@pytest.mark.parametrize("save", [np.asarray, compress_as_jpeg])
def test_unknown_color_map_is_inverted_monotonically(identify_frames, bscans, save):
    knots = np.array(
        [(0, 0, 40), (0, 120, 220), (20, 220, 60), (250, 230, 0), (240, 30, 20), (255, 240, 255)]
    )
    rgb = np.dstack([np.interp(bscans[0], (0, 50, 100, 150, 200, 255), channel) for channel in knots.T])
    recovered = identify_frames(save(rgb.astype(np.uint8))).pixels[0]
    assert np.corrcoef(recovered.ravel(), bscans[0].ravel())[0, 1] > 0.95


def test_color_fundus_photograph_is_skipped(identify_frames):
    for seed in range(5):
        photograph = generate_fundus_image(np.random.default_rng(seed), 400)[..., None] * (255, 130, 60)
        with pytest.raises(ReadError, match=r"color|fundus"):
            identify_frames(photograph.astype(np.uint8))


def test_real_angiograms_that_touch_are_two_scans(shared_data):
    figure = cv2.imread(
        str(shared_data.parent / "cases" / "two-panels" / "two-angiograms.png"), cv2.IMREAD_GRAYSCALE
    )
    assert [scan.slabs["unknown"].shape for scan in identify_image(figure)] == [(320, 320)] * 2


def test_noisy_padding_is_no_second_retina(bscans):
    padded = np.roll(bscans[0], 110, axis=0)
    padded[:120] = 255
    speckled = cv2.convertScaleAbs(padded * np.random.default_rng(0).gamma(8, 1 / 8, padded.shape))
    (scan,) = identify_image(speckled)
    assert scan.pixels.shape == (1, *padded.shape)


@pytest.mark.parametrize("column_count", [1, 2])
def test_touching_angiograms_without_a_seam_are_two_scans(angiograms, column_count):
    mirrored = np.flip(angiograms[0], axis=column_count - 1)
    scans = identify_image(generate_figure([angiograms[0], mirrored], column_count, 0, 0))
    assert [get_first_slab(scan).shape for scan in scans] == [mirrored.shape] * 2


@pytest.mark.parametrize("seed", range(4))
def test_step_inside_an_angiogram_is_no_edge_of_a_caption_bar(angiograms, seed):
    banded = angiograms[0].copy()
    banded[-25:] = np.random.default_rng(0).choice([0, 0, 120], banded[-25:].shape)  # too sparse for an edge
    image = cv2.cvtColor(
        generate_screenshot(banded, np.random.default_rng(seed), inset=True).image, cv2.COLOR_RGB2GRAY
    )
    (scan,) = identify_image(image)
    assert get_first_slab(scan).shape == pytest.approx(banded.shape, abs=4)
