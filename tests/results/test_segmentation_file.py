import dataclasses
import json

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from octgauge.core.geometry import Crop, Laterality, Pattern, RasterGeometry, Spacing, create_oct_geometry
from octgauge.core.segmentation import LESION_NAMES, OctSegmentation
from octgauge.results.dataclass_codec import decode_value, encode_value
from octgauge.results.segmentation_file import (
    SegmentationFileError,
    encode_segmentation_file,
    load_documented_arrays,
    load_reusable_segmentation,
    load_segmentation_file,
)

CROP = Crop(top=10, left=1, full_height=40, full_width=5)


def assert_identical(actual, expected):
    assert type(actual) is type(expected)
    if dataclasses.is_dataclass(expected):
        for field in dataclasses.fields(expected):
            assert_identical(getattr(actual, field.name), getattr(expected, field.name))
    else:
        np.testing.assert_array_equal(actual, expected, strict=True)


def write_file(directory, geometry, segmentation, **options):
    path = directory / "scan.npz"
    path.write_bytes(encode_segmentation_file(geometry, segmentation, **options))
    return path


@settings(max_examples=25, deadline=None, derandomize=True)
@given(
    st.integers(0, 999), st.sampled_from([None, CROP]), st.sampled_from(Pattern), st.booleans(), st.booleans()
)
def test_round_trip_is_lossless(tmp_path_factory, seed, crop, pattern, is_rounded, has_extras):
    rng = np.random.default_rng(seed)
    boundaries, errors = rng.uniform(0, 20, (2, 3, 2, 2)).astype(np.float32)
    boundaries[0, :, 0] = np.nan
    segmentation = OctSegmentation(
        ("ILM", "OBRPE"),
        np.rint(boundaries * 16) / 16 if is_rounded else boundaries,
        errors if has_extras else None,
        axial_scale=np.float32(1.1),
        lesions=rng.integers(0, 5, (3, 20, 2), np.uint8) if has_extras else None,
        lesion_names=LESION_NAMES if has_extras else (),
    )
    geometry = create_oct_geometry(
        (3, 20, 2), pattern, spacing=Spacing(3.87), laterality=Laterality.OS, crop=crop
    )
    stored = load_segmentation_file(write_file(tmp_path_factory.mktemp("file"), geometry, segmentation))
    assert_identical(stored.geometry, geometry)
    assert_identical(stored.segmentation, segmentation)


def test_documented_arrays_are_in_the_uncropped_image(tmp_path):
    lesions = np.zeros((1, 20, 2), np.uint8)
    lesions[0, 3, 1] = 2
    segmentation = OctSegmentation(
        ("ILM",),
        np.float32([[[5.03, 6]]]),
        np.float32([[[0.5, 1]]]),
        lesions=lesions,
        lesion_names=LESION_NAMES,
    )
    with np.load(write_file(tmp_path, RasterGeometry(shape=(1, 20, 2), crop=CROP), segmentation)) as stored:
        np.testing.assert_array_equal(stored["boundaries"], [[[np.nan, 15, 16, np.nan, np.nan]]])
        np.testing.assert_array_equal(stored["expected_error"], [[[np.nan, 0.5, 1, np.nan, np.nan]]])
        assert stored["lesions"].shape == (1, 40, 5)
        assert np.argwhere(stored["lesions"]).tolist() == [[0, 13, 2]]
        assert stored["lesion_names"].tolist() == list(LESION_NAMES)


def test_only_an_unedited_file_with_the_same_key_is_reused(tmp_path):
    segmentation = OctSegmentation(("ILM",), np.float32([[[5, 6]]]))
    path = write_file(tmp_path, RasterGeometry(shape=(1, 20, 2)), segmentation, input_key="key")
    assert_identical(load_reusable_segmentation(path, "key"), segmentation)
    assert load_reusable_segmentation(path, "other") is None
    with np.load(path) as stored:
        arrays = dict(stored)
    np.savez(path, **arrays | {"boundaries": arrays["boundaries"] + 1})
    assert load_reusable_segmentation(path, "key") is None


@pytest.mark.parametrize("kept_bytes", [0, 10, 400])
def test_truncated_file_raises_a_clear_error(tmp_path, kept_bytes):
    segmentation = OctSegmentation(("ILM",), np.float32([[[5, 6]]]))
    path = write_file(tmp_path, RasterGeometry(shape=(1, 20, 2)), segmentation, input_key="key")
    path.write_bytes(path.read_bytes()[:kept_bytes])
    assert load_reusable_segmentation(path, "key") is None
    for load in (load_segmentation_file, load_documented_arrays):
        with pytest.raises(SegmentationFileError, match="Run check again"):
            load(path)


def test_codec_keeps_mappings_and_tolerates_added_and_removed_fields():
    value, arrays = {("deep", Laterality.OD): (1, None, np.arange(2))}, {}
    decoded = decode_value(json.loads(json.dumps(encode_value(value, "value", arrays))), arrays)
    assert decoded["deep", Laterality.OD][2].tolist() == [0, 1]
    assert decode_value({"dataclass": "Spacing", "fields": {"axial_um": 2.0, "gone": 1}}, {}) == Spacing(2.0)
    with pytest.raises(KeyError):
        decode_value({"dataclass": "Popen", "fields": {}}, {})
