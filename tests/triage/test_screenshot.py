from pathlib import Path

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from octgauge.core.geometry import Crop
from octgauge.core.scan import AngioScan, EnFaceContent
from octgauge.readers.formats.image import read_image
from octgauge.readers.source import ReadResult
from octgauge.simulation.phantoms.screenshot import generate_screenshot
from octgauge.triage.box import Box
from octgauge.triage.classifier import ImageClassifier
from octgauge.triage.identify import identify_scans
from octgauge.triage.screenshot import ScanLocator


def locate_scan(image):
    return ScanLocator(image, ImageClassifier()).locate_scan(Box.from_image(image))


def to_gray(export):
    return cv2.cvtColor(export.image, cv2.COLOR_RGB2GRAY)


def compress_as_jpeg(image):
    return cv2.imdecode(cv2.imencode(".jpg", image, [cv2.IMWRITE_JPEG_QUALITY, 85])[1], cv2.IMREAD_GRAYSCALE)


@pytest.mark.parametrize("seed", range(3))
def test_bscan_beside_a_localizer_is_cropped_and_records_the_crop(identify_frames, bscan, seed):
    export = generate_screenshot(bscan, np.random.default_rng(seed))
    scan = identify_frames(export.image)
    assert np.array_equal(scan.pixels[0], bscan)
    assert scan.geometry.crop == Crop(export.box.top, export.box.left, *export.image.shape[:2])


def test_localizer_is_cropped_on_either_side_without_a_caption(bscan):
    export = generate_screenshot(bscan, np.random.default_rng(0))
    image = to_gray(export)[: len(bscan)]
    assert locate_scan(image).box == export.box
    assert locate_scan(np.ascontiguousarray(image[:, ::-1])).box == (0, len(bscan), 0, bscan.shape[1])


def test_a_bscan_whose_black_runs_into_the_caption_keeps_its_height(bscan):
    padded = np.pad(bscan[:-60], ((0, 60), (0, 0)))
    export = generate_screenshot(padded, np.random.default_rng(1))
    box = locate_scan(to_gray(export)).box
    assert (box.top, box.left, box.right) == (0, export.box.left, export.box.right)
    assert len(bscan) - 60 <= box.bottom <= len(bscan)


def test_all_frames_of_a_stack_get_the_same_crop(identify_frames, bscan):
    image = generate_screenshot(bscan, np.random.default_rng(0)).image
    assert np.array_equal(identify_frames(image, image, image).pixels, [bscan] * 3)


@pytest.mark.parametrize("save", [np.asarray, compress_as_jpeg])
@pytest.mark.parametrize("seed", range(3))
def test_angiogram_is_cropped_from_its_fundus_image(angiogram, seed, save):
    export = generate_screenshot(angiogram, np.random.default_rng(seed), inset=True)
    assert locate_scan(save(to_gray(export))).box == pytest.approx(export.box, abs=3)


@pytest.mark.parametrize("seed", range(6))
def test_a_blink_at_the_edge_stays_in_the_angiogram(angiogram, seed):
    blinked = angiogram.copy()
    blinked[:50] = 0
    export = generate_screenshot(blinked, np.random.default_rng(seed), inset=True)
    assert locate_scan(to_gray(export)).box == pytest.approx(export.box, abs=3)
    blinked[-50:] = 0
    assert locate_scan(blinked).box.shape == blinked.shape


@given(st.integers(32, 260), st.integers(32, 400), st.integers(0, 10_000))
def test_any_layout_gives_a_box_within_the_image(rows, columns, seed):
    rng = np.random.default_rng(seed)
    image = np.full((rows, columns), rng.choice([0, 255]), np.uint8)
    for _ in range(rng.integers(1, 6)):
        top, bottom = np.sort(rng.integers(rows + 1, size=2))
        left, right = np.sort(rng.integers(columns + 1, size=2))
        panel = image[top:bottom, left:right]
        panel[:] = rng.integers(100) + rng.integers(rng.choice([1, 150]), size=panel.shape)
    for box, _ in ScanLocator(image, ImageClassifier()).locate_scans():
        assert min(box.shape) >= 32
        assert box.crop(image).shape == box.shape


@pytest.mark.parametrize("margin", [0, 30])
def test_real_exports_lose_their_fundus_caption_and_logo(shared_data, margin):
    files = sorted((shared_data / "formats" / "spectralis-screen-export").iterdir())
    deep, superficial = (np.pad(read_image(file), margin, constant_values=240) for file in files)
    inset = np.add((1, 580, 116, 696), margin)
    assert [locate_scan(image).box for image in (deep, superficial)] == [pytest.approx(inset, abs=3)] * 2
    images = {("superficial", EnFaceContent.ANGIO): superficial, ("deep", EnFaceContent.ANGIO): deep}
    (scan,) = identify_scans(ReadResult(Path("export.png"), scan=AngioScan("s0", images)))
    assert [image.shape for image in scan.slabs.values()] == [pytest.approx((580, 580), abs=3)] * 2


@pytest.mark.parametrize("is_transposed", [False, True])
def test_image_of_two_flat_fields_is_not_cropped(is_transposed):
    image = np.zeros((200, 200), np.uint8)
    image[:60] = 4
    assert locate_scan(image.T.copy() if is_transposed else image).box.shape == (200, 200)
