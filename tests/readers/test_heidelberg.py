from dataclasses import replace

import numpy as np
import pytest

from octgauge.core.geometry import Laterality, Pattern
from octgauge.core.reasons import Reason
from octgauge.simulation.phantoms.oct import generate_bscan_phantom
from tests.readers import writers
from tests.readers.heidelberg_writers import build_e2e_records, write_e2e, write_vol, write_xml
from tests.readers.writers import read_results, read_single_error, read_single_scan


@pytest.mark.parametrize(("name", "pattern"), [("line.vol", Pattern.LINE), ("circle.vol", Pattern.CIRCLE)])
def test_real_vol_files_match_eyepy(name, pattern, shared_data):
    from eyepy.io.he.vol_reader import vol_format

    path = shared_data / "formats" / "heidelberg-vol" / name
    scan, reference = read_single_scan(path), vol_format.parse_file(path)
    linear = np.array(reference.bscans[0].data)
    displayed = np.where(linear < 1e30, np.minimum(linear, 1), 0) ** 0.25 * 255
    np.testing.assert_allclose(scan.pixels[0], displayed, atol=0.51)
    assert (scan.pattern, scan.laterality) == (pattern, Laterality.OD)
    assert (scan.spacing.axial_um, scan.spacing.lateral_um) == (
        reference.scale_y * 1000,
        reference.scale_x * 1000,
    )


def test_xml_export_matches_eyepy(shared_data):
    from eyepy import import_heyex_xml

    path = shared_data / "formats" / "heidelberg-xml" / "test_dummy.xml"
    np.testing.assert_array_equal(
        read_single_scan(path).pixels, [bscan.data for bscan in import_heyex_xml(path)]
    )


def test_e2e_series_match_eyepy(volume, tmp_path):
    from eyepy.io import HeE2eReader

    left = writers.create_noise_volume(4, seed=1, eye="L")
    path = write_e2e(
        tmp_path / "both.e2e", build_e2e_records(volume), build_e2e_records(left), surname="Muller"
    )
    with HeE2eReader(path) as reference:
        for predicted, series in zip(read_results(path), reference.series, strict=True):
            slices = [series.slices[number] for number in sorted(series.slices)]
            # It reverses the bits of each mantissa, so only the exponents can be compared.
            exponents = np.floor(np.log2([bscan.get_bscan() for bscan in slices]))
            assert np.abs(np.log2((predicted.scan.pixels / 255) ** 4) - exponents - 0.5).max() < 0.51
            assert predicted.scan.laterality == {"R": "OD", "L": "OS"}[chr(int(series.laterality()))]
            assert predicted.scan.spacing.axial_um == pytest.approx(slices[0].get_meta()["scale_y"] * 1000)


def test_e2e_samples_from_eyepy_encoder_give_same_pixels(tmp_path):
    from eyepy.io.he.e2e_format import Bscan

    phantom = writers.create_raster_volume(generate_bscan_phantom(width=128).pixels)
    *records, (kind, slice_id, image) = build_e2e_records(phantom)
    samples = np.argsort(Bscan.LUT)[np.frombuffer(image[20:], "<u2")].astype("<u2")
    path = write_e2e(tmp_path / "scan.e2e", [*records, (kind, slice_id, image[:20] + samples.tobytes())])
    np.testing.assert_array_equal(read_single_scan(path).pixels, phantom.pixels)


def test_spectralis_export_gets_unrounded_axial_spacing(tmp_path):
    path = write_xml(tmp_path, writers.create_raster_volume(np.zeros((1, 496, 64), np.uint8), axial_um=3.9))
    assert read_single_scan(path).spacing.axial_um == pytest.approx(3.9)
    model = b"<GeneralEquipment><ManufacturerModelName>Spectralis</ManufacturerModelName></GeneralEquipment>"
    path.write_bytes(path.read_bytes().replace(b"<Series>", b"<Series>" + model))
    assert read_single_scan(path).spacing.axial_um == pytest.approx(3.87167)


def test_missing_image_error_names_bscan(volume, tmp_path):
    write_xml(tmp_path, volume)
    (tmp_path / "0B185.tif").unlink()
    error = read_single_error(tmp_path)
    assert error.reason is Reason.MISSING_IMAGE
    assert "1 of the export's 7 images is missing, first that of B-scan 2" in str(error)


@pytest.mark.parametrize("fraction", [0.01, 0.3, 0.99])
def test_images_of_truncated_export_are_not_separate_scans(fraction, volume, tmp_path):
    writers.truncate_file(write_xml(tmp_path, volume), fraction)
    error = read_single_error(tmp_path)
    assert error.reason is Reason.TRUNCATED and "8 images" in str(error)


def test_empty_export_keeps_its_images(volume, tmp_path):
    write_xml(tmp_path, volume).rename(tmp_path / "F8342C30.xml").write_bytes(b"")
    assert read_single_error(tmp_path).reason is Reason.TRUNCATED


@pytest.mark.parametrize("root", ["BODY", "Patient", "Study", "Series"])
@pytest.mark.parametrize("prolog", ["", '\ufeff<?xml version="1.0"?>\n<!-- anonymized -->\n'])
def test_trimmed_export_is_read(root, prolog, volume, tmp_path):
    path = write_xml(tmp_path, volume)
    expected, text = read_single_scan(path), path.read_text("latin-1")
    path.write_text(prolog + text[text.index(f"<{root}>") : text.index(f"</{root}>")] + f"</{root}>", "utf-8")
    scan = read_single_scan(tmp_path)
    assert (scan.scan_id, scan.spacing) == (expected.scan_id, expected.spacing)


def test_device_quality_is_read(volume, tmp_path):
    write_vol(tmp_path / "scan.vol", volume)
    write_xml(tmp_path, volume)
    write_e2e(tmp_path / "scan.e2e", build_e2e_records(volume))
    assert [result.scan.device_quality.tolist() for result in read_results(tmp_path)] == [
        list(range(20, 27))
    ] * 3


def test_resized_images_do_not_get_exports_spacing(volume, tmp_path):
    write_xml(tmp_path, volume)
    for file in tmp_path.glob("0B*"):
        writers.write_image(file, volume.pixels[0, ::2, ::2])
    assert "32 x 20" in str(read_single_error(tmp_path))


def test_xml_series_have_independent_laterality_and_errors(volume, tmp_path):
    write_xml(tmp_path, volume, volume, replace(volume, eye="L"))
    (tmp_path / "1B0.tif").unlink()
    right, broken, left = read_results(tmp_path)
    assert (right.series, right.scan.laterality, left.series, left.scan.laterality) == ("1", "OD", "3", "OS")
    assert broken.error.reason is Reason.MISSING_IMAGE


def test_e2e_series_have_independent_laterality_and_errors(volume, tmp_path):
    records = build_e2e_records(volume)
    fundus_only, short_of_a_bscan = records[:3], records[:-1]
    short_of_pixels = [*records[:-1], (*records[-1][:2], records[-1][2][:100])]
    left, no_eye = build_e2e_records(replace(volume, eye="L")), records[1:]
    path = write_e2e(
        tmp_path / "x.e2e", records, fundus_only, short_of_a_bscan, short_of_pixels, left, no_eye
    )
    actual = [(r.series, r.error.reason if r.error else r.scan.laterality) for r in read_results(path)]
    expected = ["OD", Reason.NOT_A_SCAN, Reason.MISSING_IMAGE, Reason.UNREADABLE, "OS", None]
    assert actual == list(zip("123456", expected, strict=True))


def test_e2e_gives_axial_but_no_lateral_spacing(volume, tmp_path):
    scan = read_single_scan(write_e2e(tmp_path / "scan.e2e", build_e2e_records(volume)))
    assert (scan.spacing.axial_um, scan.spacing.lateral_um) == (pytest.approx(3.87), None)
    assert scan.geometry.lateral_deg == pytest.approx(volume.lateral_um / writers.UM_PER_DEGREE)
