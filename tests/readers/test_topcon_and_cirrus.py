"""Also against OCT-Converter, where OCT_CONVERTER_PYTHON names the Python of an environment that has it."""

import io
import os
import subprocess
from dataclasses import replace

import numpy as np
import pytest
from PIL import Image

from octgauge.core.errors import ReadError
from octgauge.core.geometry import BscanOrder, Pattern
from octgauge.core.reasons import Reason
from octgauge.metadata.merging import apply_overrides
from octgauge.metadata.overrides import parse_override_flags
from octgauge.readers.decoding.jpeg2000 import decode_jpeg2000_frames, is_grayscale_jpeg2000
from octgauge.simulation.phantoms.oct import generate_volume_phantom
from tests.readers import heidelberg_writers, writers
from tests.readers.writers import read_single_error, read_single_scan, write_cirrus, write_topcon

OCT_CONVERTER = """
import sys, numpy
numpy.fromstring = numpy.frombuffer  # which version 0.7.0 needs and NumPy has dropped
from oct_converter.dicom import create_dicom_from_oct
from oct_converter.readers import E2E, FDA, FDS, IMG
path, directory = sys.argv[1:]
reader = {"e2e": E2E, "fda": FDA, "fds": FDS, "img": IMG}[path[-3:]](path)
options = {"e2e": {"legacy_intensity_transform": True}, "img": {"interlaced": True}}.get(path[-3:], {})
read = reader.read_oct_volume(**options)
read = read[0] if isinstance(read, list) else read
numpy.savez(directory + "/read", pixels=read.volume, eye=read.laterality, spacing=read.pixel_spacing or [])
if path[-3:] in ("fda", "img"):
    create_dicom_from_oct(path, directory)
"""


@pytest.fixture(scope="module")
def cube():
    return generate_volume_phantom(2, bscans=2, height=1024, width=512, axial_um=2000 / 1024).pixels


@pytest.fixture
def oct_converter(tmp_path):
    if not (python := os.environ.get("OCT_CONVERTER_PYTHON")):
        pytest.skip("OCT_CONVERTER_PYTHON is not set")

    def read_file(path):
        subprocess.run([python, "-c", OCT_CONVERTER, path, tmp_path], check=True)
        return dict(np.load(tmp_path / "read.npz"))

    return read_file


@pytest.mark.parametrize(("mode", "pattern"), [(1, Pattern.CIRCLE), (3, Pattern.RADIAL), (7, Pattern.OTHER)])
def test_topcon_mode_sets_pattern(mode, pattern, volume, tmp_path):
    scan = read_single_scan(write_topcon(tmp_path / "scan.fds", replace(volume, lateral_um=50), mode=mode))
    assert (scan.pattern, scan.spacing.bscan_um) == (pattern, None)


def test_topcon_circle_has_unknown_start_angle(volume, tmp_path):
    circle = replace(volume.select_bscans([0]), lateral_um=3400 / 64)
    geometry = read_single_scan(write_topcon(tmp_path / "scan.fds", circle, mode=1)).geometry
    assert (geometry.diameter_mm, geometry.start_angle_known) == (pytest.approx(3.4), False)


def test_topcon_wide_fixation_is_marked(volume, tmp_path):
    assert (
        read_single_scan(write_topcon(tmp_path / "scan.fds", volume, fixation=3)).geometry.anatomy == "wide"
    )


def test_topcon_vertical_cube_is_raster_of_unknown_orientation(volume, tmp_path):
    scan = read_single_scan(write_topcon(tmp_path / "scan.fds", volume, mode=6))
    geometry = scan.geometry
    np.testing.assert_allclose(geometry.compute_endpoints()[1], [(1, 0), (1, 63 * 6 / 64)])
    assert not geometry.vertical_orientation_known and not geometry.horizontal_orientation_known
    geometry = apply_overrides(scan, parse_override_flags(bscan_order="inferior-first"))[0].geometry
    np.testing.assert_allclose(geometry.compute_endpoints()[1], [(1, 63 * 6 / 64), (1, 0)])
    assert geometry.vertical_orientation_known and not geometry.horizontal_orientation_known


@pytest.mark.parametrize("model", ["3DOCT-1000MK2", "Triton plus"])
@pytest.mark.parametrize("order", list(BscanOrder))
def test_topcon_contours_decide_bscan_order(order, model, tmp_path):
    phantom = generate_volume_phantom(2, bscans=4, height=320, width=128, fovea_mm=(0, 1))
    volume = replace(writers.create_raster_volume(phantom.pixels), fovea_index=(1, 40))
    stored = volume if order is BscanOrder.SUPERIOR_FIRST else volume.reverse_order()
    contours = phantom.boundaries[::-1, [0, 5, 7]].swapaxes(0, 1)
    geometry = read_single_scan(
        write_topcon(tmp_path / "scan.fds", stored, model=model, contours=contours)
    ).geometry
    assert (geometry.bscan_order, geometry.vertical_orientation_known) == (order, True)
    assert geometry.device_centre_mm == pytest.approx((40 * 6 / 128, 2))


@pytest.mark.parametrize("model", ["Triton plus", "3D OCT-1", ""])
def test_topcon_order_is_unknown_without_evidence(model, volume, tmp_path):
    flat_contours = np.full((1, 7, 64), 20)
    path = write_topcon(
        tmp_path / "scan.fds", replace(volume, fovea_index=(1, 40)), model=model, contours=flat_contours
    )
    geometry = read_single_scan(path).geometry
    assert not geometry.vertical_orientation_known and geometry.device_centre_mm is None


@pytest.mark.parametrize("options", [{}, {"no_jp2": True, "irreversible": True, "quality_layers": [10]}])
def test_jpeg2000_decoder_matches_pillow(options, cube, capfd):
    codestreams = []
    for frame in cube[:, 200:600]:
        Image.fromarray(frame).save(encoded := io.BytesIO(), "JPEG2000", **options)
        codestreams.append(encoded.getvalue())
    assert is_grayscale_jpeg2000(codestreams[0], 400, 512) and not is_grayscale_jpeg2000(
        codestreams[0], 512, 400
    )
    expected = [Image.open(io.BytesIO(data)) for data in codestreams]
    np.testing.assert_array_equal(decode_jpeg2000_frames(codestreams, 400, 512), expected)
    with pytest.raises(ReadError, match="B-scan 2 cannot be decoded"):
        decode_jpeg2000_frames([codestreams[0], codestreams[1][:-2000]], 400, 512)
    assert capfd.readouterr().err == ""


def test_cirrus_raw_cube_counts_only_without_its_z_cube(cube, tmp_path):
    corrected = write_cirrus(tmp_path, cube)
    raw = corrected.with_name(corrected.name.replace("cube_z", "cube_raw"))
    raw.write_bytes(cube.tobytes())
    assert [result.path for result in writers.read_results(tmp_path)] == [corrected]
    corrected.unlink()
    assert read_single_scan(tmp_path).pixels.shape == cube.shape


def test_topcon_terminator_is_optional(volume, tmp_path):
    path = write_topcon(tmp_path / "scan.fds", replace(volume, eye="L"))
    path.write_bytes(path.read_bytes()[:-1])
    assert read_single_scan(path).laterality == "OS"


def test_cirrus_cube_takes_its_spacing_and_eye_from_its_name(cube, tmp_path):
    scan = read_single_scan(write_cirrus(tmp_path, cube, eye="OS"))
    assert tuple(vars(scan.spacing).values()) == (2000 / 1024, 6000 / 512, 3000)
    assert (scan.laterality, scan.geometry.spacing_source) == ("OS", "name")
    np.testing.assert_array_equal(scan.pixels, cube)


def test_column_major_cirrus_cube_is_detected(cube, tmp_path):
    path = write_cirrus(tmp_path, cube)
    path.write_bytes(cube.transpose(0, 2, 1).tobytes())
    np.testing.assert_array_equal(read_single_scan(path).pixels, cube)


@pytest.mark.parametrize(("protocol", "columns"), [("HD 5 Line Raster", 1024), ("5 Line Raster", 4096)])
def test_cirrus_lines_have_no_lateral_spacing(protocol, columns, tmp_path):
    scan = read_single_scan(write_cirrus(tmp_path, np.zeros((5, 1024, columns), np.uint8), protocol=protocol))
    assert scan.pixels.shape == (5, 1024, columns)
    assert (scan.pattern, scan.spacing.lateral_um) == (Pattern.OTHER, None)


def test_renamed_cirrus_file_error_advises_original_name(cube, tmp_path):
    error = read_single_error(write_cirrus(tmp_path, cube).rename(tmp_path / "eye.img"))
    assert error.reason is Reason.UNSUPPORTED and "Keep the name" in str(error)


@pytest.mark.parametrize(("suffix", "white"), [(".fda", 255), (".fds", 65535)])
def test_oct_converter_agrees_on_topcon_files(suffix, white, volume, oct_converter, tmp_path):
    path = write_topcon(tmp_path / f"scan{suffix}", replace(volume, eye="L"))
    scan, reference = read_single_scan(path), oct_converter(path)
    np.testing.assert_array_equal(scan.pixels, reference["pixels"] // (white // 255))
    lateral_um, bscan_um, axial_um = reference["spacing"] * 1000
    assert tuple(vars(scan.spacing).values()) == pytest.approx((axial_um, lateral_um, bscan_um))
    assert (scan.laterality, reference["eye"]) == ("OS", "L")
    for converted in tmp_path.glob("scan.dcm"):
        assert vars(read_single_scan(converted).spacing) == pytest.approx(vars(scan.spacing))


def test_oct_converter_agrees_on_cirrus_files(cube, oct_converter, tmp_path):
    path = write_cirrus(tmp_path, cube, eye="OS")
    scan, reference = read_single_scan(path), oct_converter(path)
    # It splits each B-scan into its odd and even rows, and leaves them mirrored.
    np.testing.assert_array_equal(scan.pixels[:, 1::2, ::-1], reference["pixels"][0::2])
    assert (scan.laterality, reference["eye"]) == ("OS", "L")
    (converted,) = tmp_path.glob("*.dcm")
    assert read_single_scan(converted).spacing.axial_um is None  # its 2 x 2 micrometres are invented


def test_oct_converter_agrees_on_e2e_files(volume, oct_converter, tmp_path):
    records = [(3, -1, b"\0\0\0\0L".ljust(96, b"\0")), *heidelberg_writers.build_e2e_records(volume)[1:]]
    path = heidelberg_writers.write_e2e(tmp_path / "scan.e2e", records, surname="Muller")
    scan, reference = read_single_scan(path), oct_converter(path)
    # It reverses the bits of each mantissa, so only the exponents can be compared.
    exponents = np.floor(np.log2(reference["pixels"] ** 2.4) + 1e-6)
    assert np.abs(np.log2((scan.pixels / 255) ** 4) - exponents - 0.5).max() < 0.51
    assert (scan.laterality, reference["eye"]) == ("OS", "L")
    assert scan.spacing.axial_um == pytest.approx(reference["spacing"][1] * 1000)
