"""NIfTI exports, read back with nibabel, put each tissue where it is in the patient."""

import json

import nibabel
import numpy as np
import pytest

from octgauge import check
from octgauge.core.geometry import BscanOrder, Laterality, RasterGeometry, Spacing
from octgauge.core.scan import OctScan
from octgauge.core.segmentation import LESION_NAMES
from octgauge.oct.measure import measure_oct
from octgauge.results.exports.nifti import compute_raster_affine, encode_nifti_files
from tests.fakes import build_layered_segmentation
from tests.pipeline.cohorts import SPACING, generate_angiogram, generate_volume

SHAPE = (25, 130, 61)
GEOMETRY = {"shape": SHAPE, "spacing": Spacing(4, 100, 250)}


def export_volume(directory, geometry, thickness_px, lesions=None):
    segmentation = build_layered_segmentation(thickness_px, lesions=lesions, lesion_names=LESION_NAMES)
    result = measure_oct(geometry, segmentation)
    for name, content in encode_nifti_files(OctScan("s", np.zeros(SHAPE, np.uint8), geometry), result):
        (directory / name).write_bytes(content)
    return result


@pytest.mark.parametrize("laterality", Laterality)
@pytest.mark.parametrize("order", BscanOrder)
def test_superior_and_nasal_agree_with_the_thickness_table(tmp_path, laterality, order):
    thickness_px = np.full(SHAPE[::2], 70.0)
    thickness_px[:9, 40:] = 100  # one corner of the array
    geometry = RasterGeometry(**GEOMETRY, laterality=laterality, bscan_order=order)
    rows = export_volume(tmp_path, geometry, thickness_px).thickness
    retina = {row.sector: row.thickness_um for row in rows if row.layer == "retina"}

    image = nibabel.as_closest_canonical(nibabel.load(tmp_path / "layers.nii.gz"))
    thickness_um = 1000 * image.header.get_zooms()[1] * (image.get_fdata() > 0).sum(axis=1)
    assert (thickness_um.min(), thickness_um.max()) == pytest.approx((280, 400))
    right, _, superior = nibabel.affines.apply_affine(
        image.affine, np.insert(np.argwhere(thickness_um > 350).mean(axis=0), 1, 0)
    )
    assert (superior > 0) == (retina["S2"] > retina["I2"]) == (order is BscanOrder.SUPERIOR_FIRST)
    # The nose is to the patient's left of the right eye.
    assert ((right < 0) == (laterality is Laterality.OD)) == (retina["N2"] > retina["T2"])
    column = image.get_fdata()[0, :, 0]
    assert (np.diff(column[column > 0]) <= 0).all()  # the RNFL, label 1, is the most anterior
    np.testing.assert_allclose(image.header.get_qform(), image.header.get_sform(), atol=1e-5)


def test_lesion_volume_and_labels_match_the_table(tmp_path):
    lesions = np.zeros(SHAPE, np.uint8)
    lesions[10:14, 100:110, 20:30] = 2
    result = export_volume(tmp_path, RasterGeometry(**GEOMETRY), np.full(SHAPE[::2], 70.0), lesions)
    image = nibabel.load(tmp_path / "lesions.nii.gz")
    volume_nl = 1000 * np.prod(image.header.get_zooms()) * np.count_nonzero(image.get_fdata() == 2)
    (row,) = (row for row in result.lesions if (row.lesion, row.sector) == ("srf", "all"))
    assert volume_nl == pytest.approx(row.volume_nl, rel=0.02)
    legend = json.loads((tmp_path / "labels.json").read_text())
    assert (legend["lesions"]["2"], legend["layers"]["1"]) == ("srf", "RNFL")


def test_unknown_bscan_order_claims_no_orientation(tmp_path):
    geometry = RasterGeometry(**GEOMETRY, vertical_orientation_known=False)
    export_volume(tmp_path, geometry, np.full(SHAPE[::2], 70.0))
    header = nibabel.load(tmp_path / "image.nii.gz").header
    assert (header["sform_code"], header["qform_code"]) == (0, 0)
    assert header.get_zooms() == pytest.approx((0.1, 0.004, 0.25))


def test_vertical_raster_has_an_affine_and_an_uneven_one_has_none():
    positions = RasterGeometry(**GEOMETRY).compute_endpoints()[..., ::-1].copy()
    affine = compute_raster_affine(RasterGeometry(**GEOMETRY, positions_mm=positions), None)
    assert nibabel.aff2axcodes(affine) == ("I", "P", "L")
    positions[12:, :, 0] += 0.5
    assert compute_raster_affine(RasterGeometry(**GEOMETRY, positions_mm=positions), None) is None


def test_check_writes_the_images_that_the_result_builds(output):
    arrays = [generate_volume().pixels[3:6], generate_angiogram()]
    result = check(arrays, output, spacing=SPACING, field_mm=3, bscan_order="inferior-first", export="nifti")
    for scan_id, array, axes in zip(result.scans["scan_id"], arrays, ("LPS", "LIP"), strict=True):
        images = result.build_nifti(scan_id)
        for name, image in images.items():
            written = nibabel.load(output / f"export/nifti/{scan_id}_{name}.nii.gz")
            np.testing.assert_array_equal(written.dataobj, image.dataobj)
            assert "".join(nibabel.aff2axcodes(written.affine)) == axes
        np.testing.assert_array_equal(np.squeeze(next(iter(images.values())).dataobj).T, array)
