"""The shipped layer model, on phantoms and on validation scans."""

import cv2
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from octgauge.core.geometry import Spacing
from octgauge.core.pixels import to_float32
from octgauge.core.segmentation import LESION_NAMES, ColumnStatus
from octgauge.datasets.layers import load_layer_set
from octgauge.oct.segmentation.lesions import mask_lesion_zones
from octgauge.oct.segmentation.loader import load_segmenter
from octgauge.readers.discovery import discover_sources
from octgauge.readers.registry import read_source
from octgauge.simulation.degradations.bscan import FAMILIES
from octgauge.simulation.phantoms.oct import (
    generate_bscan_phantom,
    generate_circle_phantom,
    generate_volume_phantom,
)

pytestmark = pytest.mark.acceptance

PHANTOM = generate_bscan_phantom(1)
IMAGE, TRUTH = PHANTOM.pixels[0], PHANTOM.boundaries[0]
MAX_ERROR_ROWS = 1.5  # the goal in diseased eyes
MAX_THICKNESS_CHANGE_ROWS = 5 / 3.87


def segment(pixels, spacing=None, **options):
    return load_segmenter(None).segment(
        pixels.reshape(-1, *pixels.shape[-2:]), spacing or Spacing(), **options
    )


def measure_thickness(image):
    boundaries = segment(image).boundaries[0]
    return (boundaries[-1] - boundaries[0]).mean()


@pytest.mark.parametrize(
    ("disease", "lesion"),
    [
        ("cysts", "irf"),
        ("severe_edema", "irf"),
        ("subretinal_fluid", "srf"),
        ("hyperreflective_material", "shrm"),
        ("drusen", "sub_rpe"),
        ("rpe_detachment", "sub_rpe"),
    ],
)
def test_lesion_volume_is_within_ten_percent_and_agrees_with_boundaries(disease, lesion):
    phantom = generate_volume_phantom(2, bscans=5, field_height_mm=1.2, disease=disease)
    result, number = segment(phantom.pixels, phantom.spacing), LESION_NAMES.index(lesion) + 1
    assert np.abs(result.boundaries - phantom.boundaries).mean() < MAX_ERROR_ROWS
    assert (result.lesions == number).sum() == pytest.approx((phantom.lesions == number).sum(), rel=0.1)
    for mask, boundaries in zip(result.lesions, result.boundaries, strict=True):
        is_lesion = mask == np.arange(1, 5)[:, None, None]
        assert not (is_lesion & ~mask_lesion_zones(boundaries, len(mask))).any()


def test_healthy_eye_has_no_lesion():
    result = segment(IMAGE)
    assert not result.lesions.any()
    assert (result.column_status == ColumnStatus.NONE).all()


@pytest.mark.parametrize(
    ("axial_um", "height", "width"), [(1.96, 1024, 512), (2.6, 640, 1024), (5.4, 300, 256)]
)
def test_other_sampling_gives_the_same_result_with_or_without_its_spacing(axial_um, height, width):
    phantom = generate_bscan_phantom(3, height=height, width=width, axial_um=axial_um)
    stated = segment(phantom.pixels, phantom.spacing)
    assert np.abs(stated.boundaries - phantom.boundaries).mean() * axial_um < MAX_ERROR_ROWS * 3.87
    np.testing.assert_array_equal(segment(phantom.pixels).boundaries, stated.boundaries)


def test_gain_offset_and_sample_type_change_nothing():
    for same in (IMAGE.astype(np.uint16) * 16, to_float32(IMAGE) * np.float32(0.2) + np.float32(0.3)):
        assert np.abs(segment(same).boundaries - segment(IMAGE).boundaries).mean() < 0.05


@pytest.mark.parametrize(
    "changed",
    [
        np.vstack([IMAGE, np.tile(IMAGE[-40:], (7, 1))]),
        np.vstack([np.tile(IMAGE[:40], (20, 1)), IMAGE]),
        np.minimum(IMAGE, 127) * 2,
        FAMILIES["tilt"].apply(IMAGE, 25, np.random.default_rng(0)),
    ],
    ids=["3 mm deep", "5 mm deep", "doubled gain", "steep"],
)
def test_frame_and_gain_change_the_retina_by_under_five_micrometres(changed):
    assert abs(measure_thickness(changed) - measure_thickness(IMAGE)) < MAX_THICKNESS_CHANGE_ROWS


@pytest.mark.parametrize("brightness", [255, 0, 180])
def test_padding_is_not_tissue(brightness):
    padded = IMAGE.copy()
    cv2.fillPoly(padded, [np.array([(0, 0), (511, 0), (511, 70), (0, 15)])], brightness)
    padded[-40:] = padded[:, :48] = brightness
    result = segment(padded)
    assert (result.column_status[0, :44] == ColumnStatus.PADDING).all()
    assert np.abs(result.boundaries[0] - TRUTH)[:, 56:].mean() < MAX_ERROR_ROWS


def test_retina_that_leaves_the_frame_is_cut_off():
    top = int(np.quantile(TRUTH[0], 0.6))
    result, is_outside = segment(IMAGE[top:]), TRUTH[0] < top - 4
    assert (result.column_status[0, is_outside] == ColumnStatus.CUT_OFF).all()
    assert np.isnan(result.boundaries[0][:, is_outside]).all()


@settings(max_examples=25)
@given(st.integers(1, 130), st.integers(1, 130), st.sampled_from([0, 1, 255]))
def test_blank_frames_and_noise_of_any_size_have_no_usable_boundaries(height, width, max_level):
    result = segment(
        np.random.default_rng(height).integers(0, max_level + 1, (height, width)).astype(np.uint8)
    )
    assert not (result.expected_error.mean(axis=1) < 3 * result.axial_scale).any()


def segment_macular_hole(half_width):
    """Return the ILM's distance from the RPE in the middle of the hole, and its expected error."""
    image, rows = IMAGE.copy(), np.arange(len(IMAGE))[:, None]
    is_hole = (rows < TRUTH[-2]) & (np.abs(np.arange(IMAGE.shape[1]) - 256) < half_width)
    image[is_hole] = np.median(IMAGE[:40])
    result = segment(image)
    assert np.abs(result.boundaries[0] - TRUTH)[:, :200].mean() < MAX_ERROR_ROWS
    return np.abs(result.boundaries[0, 0] - TRUTH[-2])[250:262], result.expected_error[0, 0, 250:262]


def test_no_boundary_bridges_a_wide_macular_hole():
    assert (segment_macular_hole(25)[0] < 6).all()


def test_expected_error_covers_a_narrow_macular_hole():
    error, expected_error = segment_macular_hole(14)
    assert (error < 2.5 * expected_error).all()


def test_circle_has_no_seam():
    phantom = generate_circle_phantom(0)
    boundaries = segment(phantom.pixels, phantom.spacing, is_circle=True).boundaries[0]
    assert np.abs(boundaries - phantom.boundaries[0]).mean() < MAX_ERROR_ROWS
    assert np.abs(boundaries[:, 0] - boundaries[:, -1]).max() <= np.quantile(
        np.abs(np.diff(boundaries)), 0.999
    )


def test_validation_eye_is_within_one_pixel(shared_data):
    scans = [scan for scan in load_layer_set(shared_data / "miami").scans if scan.split == "validation"]
    assert not {scan.case for scan in scans} & set(load_segmenter(None).network.spec.training_cases)
    annotated = [scan.read() for scan in scans]
    assert np.nanmean([np.abs(segment(scan.pixels).boundaries[0] - scan.consensus) for scan in annotated]) < 1


def test_real_folded_circle_loses_columns(shared_data):
    lost_fractions = {}
    for source in discover_sources([shared_data / "formats" / "heidelberg-vol"]):
        if source.path.stem.startswith("circle"):
            scan = next(read_source(source)).scan
            status = segment(scan.pixels, scan.spacing, is_circle=True).column_status
            lost_fractions[source.path.stem] = np.isin(
                status, (ColumnStatus.FOLDED, ColumnStatus.CUT_OFF)
            ).mean()
    assert lost_fractions["circle"] == 0
    assert lost_fractions["circle-folded-over"] > 0.03
