"""Rules for pixels, IDs and errors that hold for every format, on volumes too small to measure."""

from dataclasses import replace

import numpy as np
import pytest

from octgauge.core.geometry import Laterality, Pattern
from octgauge.core.reasons import Reason
from tests.readers.formats import FORMATS, create_cirrus_volume
from tests.readers.writers import (
    PATIENT_ID,
    SURNAME,
    read_results,
    read_single_error,
    read_single_scan,
    truncate_file,
)

EXACT = [name for name, writer in FORMATS.items() if writer.lossless and "linear" not in name]
ONE_FILE = [name for name in FORMATS if not any(word in name for word in ("directory", "XML", "per frame"))]


def create_tall_volume(bscans):
    return create_cirrus_volume(np.random.default_rng(0).integers(8, 250, (bscans, 1024, 32), np.uint8))


@pytest.mark.parametrize("name", EXACT)
def test_all_bscans_are_read_with_their_positions(name, tmp_path):
    volume, writer = create_tall_volume(31), FORMATS[name]
    scan = read_single_scan(writer(tmp_path / "Zoë & co #1", volume), stack=True)

    superior_first = np.argsort(scan.geometry.compute_endpoints()[:, 0, 1])
    np.testing.assert_array_equal(scan.pixels[superior_first], volume.pixels)
    assert scan.pattern is Pattern.RASTER
    if writer.has_geometry:
        expected = volume.axial_um, volume.lateral_um, volume.bscan_um
        assert tuple(vars(scan.spacing).values()) == pytest.approx(expected, rel=1e-3)
        assert scan.laterality is Laterality.OD
    else:
        assert scan.spacing.lateral_um is scan.spacing.bscan_um is None


@pytest.mark.parametrize("name", ONE_FILE)
@pytest.mark.parametrize("suffix", ["", ".jpg"])
def test_file_with_wrong_extension_is_read(name, suffix, tmp_path):
    (file,) = FORMATS[name](tmp_path, create_tall_volume(2)).iterdir()
    scan_id = read_single_scan(file).scan_id
    assert read_single_scan(file.rename(file.with_suffix(suffix))).scan_id == scan_id


@pytest.mark.parametrize("name", ONE_FILE)
@pytest.mark.parametrize("fraction", [0.2, 0.6, 0.97])
def test_truncated_file_is_reported(name, fraction, tmp_path):
    (file,) = FORMATS[name](tmp_path, create_tall_volume(3)).iterdir()
    error = read_single_error(truncate_file(file, fraction))
    assert error.reason is Reason.TRUNCATED, error
    assert SURNAME not in str(error) and PATIENT_ID not in str(error)


@pytest.mark.parametrize("suffix", [".png", ".tif", ".xml", ".vol", ".E2E", ".dcm", ".fda", ".img", ".npy"])
def test_empty_file_is_reported(suffix, tmp_path):
    (tmp_path / f"scan{suffix}").touch()
    assert read_single_error(tmp_path).reason is Reason.EMPTY_FILE


WITH_POSITIONS = ["Heidelberg XML", "Heidelberg .vol", "DICOM", "DICOM, a file per frame"]


@pytest.mark.parametrize("name", WITH_POSITIONS)
def test_uneven_gaps_keep_their_true_positions(name, volume, tmp_path):
    scan = read_single_scan(FORMATS[name](tmp_path, volume.select_bscans([0, 1, 2, 6])))
    y_mm = scan.geometry.positions_mm[:, 0, 1]
    assert scan.pattern is Pattern.RASTER
    np.testing.assert_allclose(y_mm - y_mm.min(), [6, 2, 1, 0], atol=0.002)


@pytest.mark.parametrize("name", [*WITH_POSITIONS, "Heidelberg E2E"])
def test_radial_lines_are_no_raster(name, volume, tmp_path):
    scan = read_single_scan(FORMATS[name](tmp_path, volume.to_radial()))
    assert (scan.pattern, scan.spacing.bscan_um) == (Pattern.RADIAL, None)


@pytest.mark.parametrize("name", [*WITH_POSITIONS, "Heidelberg E2E", "Topcon FDS"])
@pytest.mark.parametrize(
    ("axial_um", "lateral_um"), [(1000, 1000), (3870, 11_500), (0, 0), (0.00387, 0.0115)]
)
def test_placeholder_or_wrong_unit_gives_unknown_spacing(name, axial_um, lateral_um, volume, tmp_path):
    scan = read_single_scan(
        FORMATS[name](tmp_path, replace(volume, axial_um=axial_um, lateral_um=lateral_um))
    )
    assert (scan.spacing.axial_um, scan.spacing.lateral_um, scan.geometry.spacing_source) == (None, None, "")


def test_same_samples_have_one_id_in_any_container(tmp_path):
    names = ["PNG directory", "TIFF, multi-page", "NumPy", "DICOM, JPEG 2000", "Topcon FDA"]
    for name in names:
        replace(FORMATS[name], inferior_first=False)(tmp_path / name, create_tall_volume(3))
    ids = [result.scan.scan_id for result in read_results(tmp_path, stack=True)]
    assert len(ids) == len(names) and len(set(ids)) == 1
