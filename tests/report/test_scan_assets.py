"""The files of one scan: their exactness and size."""

import base64
import json
import zlib

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays

from octgauge.core.geometry import Spacing
from octgauge.report.images import encode_bscan_sheets, redact_slab
from octgauge.report.scan_page import build_scan_assets, build_scan_summary
from octgauge.report.script_data import SCRIPT_PREFIX, pack_array, pack_runs
from octgauge.simulation.phantoms.angiogram import generate_angiogram_phantom
from octgauge.simulation.phantoms.oct import generate_bscan_phantom, generate_volume_phantom
from tests.report.sample_cohort import measure_scan, segment_angiogram, segment_phantom, segment_volume


def build_assets(scan, segmentation, with_images=True):
    return build_scan_assets(scan, measure_scan(scan, segmentation), with_images=with_images)


def parse_page(assets):
    (script,) = (content for name, content in assets.items() if name.endswith(".js"))
    return json.loads(script.removeprefix(SCRIPT_PREFIX).removesuffix(b";\n"))


def unpack_array(text):
    low, high = np.frombuffer(zlib.decompress(base64.b64decode(text)), np.uint8).reshape(2, -1).astype(int)
    zigzag = low | high << 8
    return np.cumsum(zigzag >> 1 ^ -(zigzag & 1)) % 2**16


@given(arrays(np.uint16, array_shapes(max_dims=3, min_side=0)))
def test_packed_array_is_exact(values):
    np.testing.assert_array_equal(unpack_array(pack_array(values)), values.ravel())


@given(arrays(np.uint8, array_shapes(min_dims=3, max_dims=3), elements=st.integers(0, 2)))
def test_packed_runs_are_exact(labels):
    restored = np.zeros_like(labels)
    for first, second, start, stop, label in unpack_array(pack_runs(labels)).reshape(5, -1).T:
        restored[first, second, start:stop] = label
    np.testing.assert_array_equal(restored, labels)


def test_boundaries_are_packed_exactly_with_their_gaps():
    scan, segmentation = segment_phantom(generate_bscan_phantom(width=700))
    segmentation.boundaries[..., 50:70] = np.nan
    packed = parse_page(build_assets(scan, segmentation))["boundaries"]
    steps = unpack_array(packed["steps"])
    rows = np.where(steps == 0xFFFF, np.nan, steps / packed["stepsPerRow"] + packed["firstRow"])
    np.testing.assert_array_equal(rows, segmentation.boundaries.ravel())


@pytest.mark.parametrize("dtype", ["u1", "u2", "f4"])
def test_sheets_hold_each_retina_at_full_resolution(dtype):
    phantom = generate_volume_phantom(bscans=25, width=100)
    white = {"u1": 255, "u2": 65535, "f4": 1}[dtype]
    sheets = encode_bscan_sheets((phantom.pixels * (white / 255)).astype(dtype), segment_phantom(phantom)[1])
    images = [cv2.imdecode(np.frombuffer(jpeg, np.uint8), cv2.IMREAD_GRAYSCALE) for jpeg in sheets.jpegs]
    assert len(images) > 1
    rows = np.arange(phantom.pixels.shape[1])[:, None]
    for bscan, boundaries, (sheet, sheet_row, top, row_count) in zip(
        phantom.pixels, phantom.boundaries, sheets.frames, strict=True
    ):
        restored = np.zeros(bscan.shape)
        restored[top : top + row_count] = images[sheet][sheet_row : sheet_row + row_count]
        is_retina = (rows > boundaries[0]) & (rows < boundaries[-1])
        errors = [np.abs(np.roll(restored, shift, 0) - bscan)[is_retina].mean() for shift in (-1, 0, 1)]
        assert errors[1] < min(errors[0], errors[2], 10)


def test_caption_is_blanked_in_the_vessel_map_too():
    image = generate_angiogram_phantom(0).image.copy()
    caption = cv2.putText(
        np.zeros_like(image), "DOE JANE 1950", (10, 30), cv2.FONT_HERSHEY_SIMPLEX, 0.7, 255, 2
    )
    image[:45, :200] = caption[:45, :200]
    _, vessel_map = redact_slab(image, np.full((160, 160), 255, np.uint8))
    assert not vessel_map[caption[::2, ::2] > 0].any() and vessel_map[40:].all()


def test_volume_takes_at_most_a_tenth_of_a_byte_per_pixel():
    phantom = generate_volume_phantom(bscans=9)
    assert sum(map(len, build_assets(*segment_phantom(phantom)).values())) <= 0.1 * phantom.pixels.size


@pytest.mark.parametrize("segment", [segment_angiogram, segment_volume])
def test_without_images_only_numbers_are_kept(segment):
    scan, segmentation = segment()
    assets = build_assets(scan, segmentation, with_images=False)
    assert list(assets) == [f"scans/{scan.scan_id}.js"]
    assert not {"boundaries", "lesionRuns"} & set(parse_page(assets))


def test_unknown_spacing_gives_pixels_and_no_micrometres():
    phantom = generate_bscan_phantom(width=64)
    scan, segmentation = segment_phantom(phantom, spacing=Spacing())
    summary = build_scan_summary(scan, measure_scan(scan, segmentation))
    true_px = (phantom.boundaries[0, -1] - phantom.boundaries[0, 0]).mean()
    assert summary["retina_px"] == pytest.approx(true_px, abs=0.02)
    assert summary["missing"] == ["spacing"]
    assert not [name for name in summary if name.endswith("_um")]


def test_scan_without_any_retina_still_gets_a_page():
    phantom = generate_volume_phantom(bscans=5, width=64)
    phantom.boundaries[:] = np.nan
    scan, segmentation = segment_phantom(phantom)
    summary = build_scan_summary(scan, measure_scan(scan, segmentation))
    assert "retina_um" not in json.loads(json.dumps(summary, allow_nan=False))
    assert np.isnan(parse_page(build_assets(scan, segmentation))["thickness"]["thickness_um"]).all()
