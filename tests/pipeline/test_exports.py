import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from octgauge import check
from octgauge.datasets.layers import load_layer_set
from octgauge.datasets.vessels import load_masked_angiograms
from octgauge.readers.formats.image import read_image
from octgauge.results.exports.dataset import compute_region_labels, encode_dataset_files
from tests.fakes import build_segmentation
from tests.pipeline.cohorts import generate_angiogram, generate_line, generate_volume


def test_export_reads_again_as_a_dataset_with_the_same_pixels_and_boundaries(output):
    result = check(generate_volume().pixels, output, export="masks")
    stored = result.boundaries(result.scans["scan_id"][0])
    exported = load_layer_set(output / "export")
    assert exported.names == stored.names
    for scan, pixels, boundaries in zip(
        exported.scans, generate_volume().pixels, stored.boundaries, strict=True
    ):
        traced = scan.read()
        np.testing.assert_array_equal(traced.pixels, pixels)
        np.testing.assert_array_equal(traced.consensus, boundaries)
        mask = read_image(output / "export" / scan.key.replace("images", "masks"))
        assert np.nanmax(np.abs((mask == 0).sum(axis=0) - boundaries[0])) <= 0.5


def test_participants_scans_are_one_case(mixed, output, tmp_path):
    (tmp_path / "sheet.csv").write_text("path,participant\nline 1.png,A\nline 2.png,A\nvolume.npy,B\n")
    check(mixed, output, export="csv", metadata=tmp_path / "sheet.csv", workers=1)
    assert sorted(scan.case for scan in load_layer_set(output / "export").scans) == ["A"] * 2 + ["B"] * 9


@given(st.lists(st.integers(0, 16 * 12), min_size=1, max_size=8))
def test_pixel_is_in_the_region_that_holds_its_centre(sixteenths):
    boundaries = np.sort(sixteenths) / 16
    labels = compute_region_labels(np.stack([boundaries, boundaries * np.nan], axis=1), 12)
    assert labels[:, 0].tolist() == np.searchsorted(boundaries, np.arange(12) + 0.5, side="right").tolist()
    assert not labels[:, 1].any()


def test_angiogram_masks_read_again_as_a_dataset_and_match_the_table(output):
    result = check(generate_angiogram(), output, field_mm=3, export="masks")
    (exported,) = load_masked_angiograms(output / "export")
    np.testing.assert_array_equal(exported.read_pixels(), generate_angiogram())
    row = result.vessels.iloc[0]
    assert exported.read_mask("vessels").mean() == pytest.approx(row["vessel_density"], abs=0.03)
    assert exported.read_mask("faz").sum() == pytest.approx(row["faz_area_px"], rel=0.02)
    np.testing.assert_array_equal(result.load_masks(row["scan_id"])["faz"], exported.read_mask("faz"))
    outline = np.loadtxt(next(output.glob("export/boundaries/*/*_faz.csv")), delimiter=",", skiprows=1)
    assert cv2.contourArea(outline.astype(np.float32)) == pytest.approx(row["faz_area_px"], rel=0.001)


def test_mixed_cohort_has_an_index_for_each_modality(mixed, output):
    check(mixed, output, export="masks", workers=1)
    assert len(load_layer_set(output / "export").scans) == 11
    angiograms = load_masked_angiograms(output / "export/dataset_angiograms.csv")
    assert sorted(angiogram.slab for angiogram in angiograms) == ["deep", "superficial"]


def test_lesion_masks_use_the_datasets_labels_whatever_the_models_order():
    scan = generate_line().to_scan()
    lesions = np.zeros(scan.pixels.shape, np.uint8)
    lesions[0, 5, :2] = 1, 2
    segmentation = build_segmentation(
        generate_line().boundaries, lesions=lesions, lesion_names=("sub_rpe", "irf")
    )
    content = dict(encode_dataset_files(scan, segmentation, with_masks=True))[
        f"lesions/{scan.scan_id}/0000.png"
    ]
    assert cv2.imdecode(np.frombuffer(content, np.uint8), cv2.IMREAD_UNCHANGED)[5, :3].tolist() == [4, 1, 0]
