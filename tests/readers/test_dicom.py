import shutil
from dataclasses import replace
from functools import partial

import numpy as np
import pytest
from pydicom import dcmread, uid
from pydicom.encaps import encapsulate

from octgauge.core.geometry import Laterality, Pattern
from octgauge.core.reasons import Reason
from octgauge.core.scan import EnFaceContent, compute_scan_id
from tests.readers import dicom_writers as dicom
from tests.readers.dicom_writers import (
    create_bscan_dataset,
    create_en_face_dataset,
    create_sequence,
    save_dataset,
    write_frames,
)
from tests.readers.writers import encode_12_bit_jpeg_header, read_results, read_single_error, read_single_scan


@pytest.mark.parametrize("spacing", ["top", "shared", "frame"])
@pytest.mark.parametrize("positions", ["localizer", "patient", None])
def test_spacing_and_positions_are_read_at_any_level(spacing, positions, volume, tmp_path):
    written = volume.reverse_order() if positions else volume
    scan = read_single_scan(
        save_dataset(tmp_path / "scan", create_bscan_dataset(written, spacing=spacing, positions=positions))
    )
    assert tuple(vars(scan.spacing).values()) == pytest.approx((3.87, 93.75, 1000), rel=1e-4)
    assert scan.pattern is Pattern.RASTER
    if positions:
        relative = scan.geometry.positions_mm - scan.geometry.positions_mm[0, 0]
        np.testing.assert_allclose(relative, written.endpoints_mm - written.endpoints_mm[0, 0], atol=1e-3)


@pytest.mark.parametrize(
    "encode",
    [
        dicom.compress_rle,
        partial(dicom.compress_lossless_jpeg, syntax=uid.JPEGLSLossless),
        dicom.create_syntax_setter(uid.ImplicitVRLittleEndian),
        dicom.create_syntax_setter(uid.DeflatedExplicitVRLittleEndian),
    ],
)
def test_lossless_encodings_preserve_samples(encode, volume, tmp_path):
    scan = read_single_scan(save_dataset(tmp_path / "scan", encode(create_bscan_dataset(volume))))
    np.testing.assert_array_equal(scan.pixels, volume.pixels)


def test_file_without_its_preamble_is_read(volume, tmp_path):
    dataset = create_bscan_dataset(volume)
    del dataset.file_meta
    dataset.save_as(tmp_path / "scan", implicit_vr=True, little_endian=True)
    np.testing.assert_array_equal(read_single_scan(tmp_path).pixels, volume.pixels)


def test_series_is_grouped_despite_large_private_data(volume, tmp_path):
    for file in write_frames(tmp_path, volume.select_bscans([0, 1])).iterdir():
        dataset = dcmread(file)
        dataset.private_block(0x0009, "Maker", create=True).add_new(1, "OB", bytes(2**21))
        save_dataset(file, dataset)
    np.testing.assert_array_equal(read_single_scan(tmp_path).pixels, volume.pixels[:2])


def test_12_bit_monochrome1_equals_8_bit(volume, tmp_path):
    twelve = replace(volume, pixels=np.rint(4095 - volume.pixels / 255 * 4095).astype(np.uint16))
    dataset = create_bscan_dataset(twelve, BitsStored=12, HighBit=11, PhotometricInterpretation="MONOCHROME1")
    np.testing.assert_array_equal(
        read_single_scan(save_dataset(tmp_path / "scan", dataset)).pixels, volume.pixels
    )


def test_laterality_is_read_from_image_series_or_frames(volume, tmp_path):
    def read_laterality(**attributes):
        dataset = create_bscan_dataset(volume, spacing="top", **{"ImageLaterality": ""} | attributes)
        (result,) = read_results(save_dataset(tmp_path / "scan", dataset))
        return result.error.reason if result.error else result.scan.laterality

    frames = create_sequence(FrameAnatomySequence=create_sequence(FrameLaterality="L"))
    assert read_laterality(ImageLaterality="L") is read_laterality(Laterality="L") is Laterality.OS
    assert read_laterality(SharedFunctionalGroupsSequence=frames) is Laterality.OS
    assert read_laterality() is read_laterality(ImageLaterality="B") is None
    assert read_laterality(ImageLaterality="R", SharedFunctionalGroupsSequence=frames) is Reason.CONFLICT


def test_two_series_of_frames_in_one_directory_are_two_scans(volume, tmp_path):
    write_frames(tmp_path, volume)
    for file in list(tmp_path.iterdir())[:4]:
        other = dcmread(file)
        other.SeriesInstanceUID = "1.2.3.5"
        save_dataset(file.with_suffix(".dcm"), other)
    assert sorted(len(result.scan.pixels) for result in read_results(tmp_path)) == [4, 7]


def test_frame_that_was_copied_twice_counts_once(volume, tmp_path):
    shutil.copy(write_frames(tmp_path, volume) / "IM389", tmp_path / "IM389 - Copy")
    np.testing.assert_array_equal(read_single_scan(tmp_path).pixels, volume.pixels)


def test_without_positions_missing_frame_is_error(volume, tmp_path):
    write_frames(tmp_path, volume, positions=None)
    np.testing.assert_array_equal(read_single_scan(tmp_path).pixels, volume.pixels)
    (tmp_path / "IM389").unlink()
    assert read_single_error(tmp_path).reason is Reason.MISSING_IMAGE


def test_positions_in_non_patient_axes_give_gaps_but_no_orientation(volume, tmp_path):
    order = [2, 0, 1, 6, 4]
    dataset = create_bscan_dataset(volume.select_bscans(order), positions="patient")
    for group, number in zip(dataset.PerFrameFunctionalGroupsSequence, order, strict=True):
        group.PlaneOrientationSequence = create_sequence(ImageOrientationPatient=[1, 0, 0, 0, 0, -1])
        group.PlanePositionSequence = create_sequence(ImagePositionPatient=[0, number, 0])
    geometry = read_single_scan(save_dataset(tmp_path / "scan", dataset)).geometry
    assert not geometry.vertical_orientation_known
    y_mm = geometry.positions_mm[:, 0, 1]
    np.testing.assert_allclose(y_mm - y_mm.min(), order)


def test_circle_path_and_radial_code_set_pattern(volume, tmp_path):
    circle = create_bscan_dataset(volume.select_bscans([0]))
    turn = np.linspace(0, 2 * np.pi, 64, endpoint=False)
    (location,) = circle.PerFrameFunctionalGroupsSequence[0].OphthalmicFrameLocationSequence
    location.ReferenceCoordinates = (300 + 90 * np.stack([np.sin(turn), np.cos(turn)], -1)).ravel().tolist()
    star = create_bscan_dataset(
        volume, positions=None, ScanPatternTypeCodeSequence=create_sequence(CodeValue="128282")
    )
    assert read_single_scan(save_dataset(tmp_path / "circle", circle)).pattern is Pattern.CIRCLE
    assert read_single_scan(save_dataset(tmp_path / "star", star)).pattern is Pattern.RADIAL


def test_scrambled_pixels_get_advice_on_exporting(volume, tmp_path):
    def scramble_stream(stream):
        return bytes(byte ^ (0x5A if index % 7 == 0 else 0) for index, byte in enumerate(stream))

    dataset = dicom.compress_jpeg2000(
        create_bscan_dataset(volume, Manufacturer="Carl Zeiss Meditec"), scramble_stream
    )
    path = save_dataset(tmp_path / "scan", dataset)
    path.write_bytes(path.read_bytes().replace(b"IS\x02\x007 ", b"IS\x04\x007\0\x01x"))
    error = read_single_error(path)
    assert error.reason is Reason.SCRAMBLED and "Export again" in str(error)


def test_photographs_are_no_scans(volume, tmp_path):
    photo = dicom.create_image_dataset(
        volume.pixels[:1], uid.OphthalmicPhotography8BitImageStorage, Modality="OP"
    )
    assert read_single_error(save_dataset(tmp_path / "photo", photo)).reason is Reason.NOT_A_SCAN


def test_device_name_holds_only_known_words(volume, tmp_path):
    assert (
        read_single_scan(save_dataset(tmp_path / "scan", create_bscan_dataset(volume))).device
        == "Topcon Triton"
    )


def test_en_face_images_of_one_acquisition_are_one_scan(volume, tmp_path):
    deep, superficial, structure, other_eye = volume.pixels[:4, :, :40]
    save_dataset(tmp_path / "1", create_en_face_dataset(deep, 128269))
    save_dataset(tmp_path / "2", create_en_face_dataset(superficial, 128265))
    save_dataset(tmp_path / "3", create_en_face_dataset(structure, 128266))
    save_dataset(tmp_path / "4", create_en_face_dataset(other_eye, 128265, ImageLaterality="R", field_mm=40))
    left, right = (result.scan for result in read_results(tmp_path))
    assert (list(left.slabs), left.laterality, left.field_mm) == (["superficial", "deep"], "OS", 3)
    np.testing.assert_array_equal(left.images["superficial", EnFaceContent.STRUCTURE], structure)
    np.testing.assert_array_equal(left.slabs["deep"], deep)
    assert (list(right.slabs), right.laterality, right.field_mm) == (["superficial"], "OD", None)


@pytest.mark.parametrize(
    ("attributes", "expected"),
    [
        ({"ProtocolName": "cirrus disc oct"}, "disc"),
        ({"SeriesDescription": "spectralis_onh_rc"}, "disc"),
        ({"PrimaryAnatomicStructureSequence": create_sequence(CodeValue="T-AA630")}, "disc"),
        ({"RelativeImagePositionCodeSequence": create_sequence(CodeValue="111901")}, "disc"),
        ({"AnatomicRegionSequence": create_sequence(CodeValue="1", CodeMeaning="Optic Disc")}, "disc"),
        (
            {"ProtocolName": "3D Wide", "AnatomicRegionSequence": create_sequence(CodeValue="81016008")},
            "wide",
        ),
        ({"ProtocolName": "Macular Cube 512x128"}, "macula"),
        (
            {"ProtocolName": "discard", "AnatomicRegionSequence": create_sequence(CodeValue="5665001")},
            "unknown",
        ),
    ],
)
def test_anatomy_is_read_from_codes_and_protocol_names(attributes, expected, volume, tmp_path):
    scan = read_single_scan(save_dataset(tmp_path / "scan", create_bscan_dataset(volume, **attributes)))
    assert scan.geometry.anatomy == expected


def test_anterior_segment_is_no_scan(volume, tmp_path):
    dataset = create_bscan_dataset(volume, AnatomicRegionSequence=create_sequence(CodeValue="28726007"))
    assert "anterior segment" in str(read_single_error(save_dataset(tmp_path / "scan", dataset)))


def test_reference_point_without_frame_lies_on_middle_bscan_and_must_be_fovea(volume, tmp_path):
    dataset = create_bscan_dataset(replace(volume, fovea_index=(1, 21)), ProtocolName="macula")
    del dataset[0x00221623]
    geometry = read_single_scan(save_dataset(tmp_path / "scan", dataset)).geometry
    assert geometry.device_centre_mm == pytest.approx(geometry.locate_sample(3, 21))
    dataset.PrimaryAnatomicStructureSequence = create_sequence(CodeValue="81016008")
    assert read_single_scan(save_dataset(tmp_path / "scan", dataset)).geometry.device_centre_mm is None


def test_reference_point_sequence_is_read_with_implicit_vr(volume, tmp_path):
    structures = create_sequence(CodeValue="81016008") + create_sequence(CodeValue="67046006")
    dataset = create_bscan_dataset(volume, PrimaryAnatomicStructureSequence=structures)
    points = create_sequence() + create_sequence()
    for number, (point, column) in enumerate(zip(points, (60.5, 20.5), strict=True), 1):
        point.add_new(0x00221634, "IS", number)
        for tag, value in ((0x00221623, 2.5), (0x00221624, column), (0x00221626, 9)):
            point.add_new(tag, "FL", value)
    dataset.add_new(0x00221632, "SQ", points)
    dataset.file_meta.TransferSyntaxUID = uid.ImplicitVRLittleEndian
    geometry = read_single_scan(save_dataset(tmp_path / "scan", dataset)).geometry
    assert (geometry.anatomy, geometry.device_centre_mm) == (
        "wide",
        pytest.approx(geometry.locate_sample(2, 20)),
    )


@pytest.mark.parametrize(
    ("letter", "direction", "known"),
    [
        ("L", (1, 0), (True, False)),
        ("R", (-1, 0), (True, False)),
        ("F", (0, 1), (False, True)),
        ("H", (0, -1), (False, True)),
    ],
)
def test_patient_orientation_directs_bscans_without_positions(letter, direction, known, volume, tmp_path):
    dataset = create_bscan_dataset(volume, positions=None, PatientOrientation=[letter, "P"])
    geometry = read_single_scan(save_dataset(tmp_path / "scan", dataset)).geometry
    start, end = geometry.compute_endpoints()[0]
    assert tuple(np.sign(end - start)) == direction
    assert (geometry.horizontal_orientation_known, geometry.vertical_orientation_known) == known


def test_circle_angles_follow_path_on_localizer(volume, tmp_path):
    dataset = create_bscan_dataset(volume.select_bscans([0]).append_circles(3.5))
    (location,) = dataset.PerFrameFunctionalGroupsSequence[0].OphthalmicFrameLocationSequence
    columns = np.roll(np.arange(64), -16)[::-1]  # from just before superior, backwards
    location.ReferenceCoordinates = (
        np.reshape(location.ReferenceCoordinates, (64, 2))[columns].ravel().tolist()
    )
    geometry = read_single_scan(save_dataset(tmp_path / "scan", dataset)).geometry
    np.testing.assert_allclose(
        np.exp(1j * np.radians(geometry.compute_column_angles())),
        np.exp(2j * np.pi * columns / 64),
        atol=0.01,
    )


def test_acquisition_date_precedes_study_date_and_is_never_birth_date(volume, tmp_path):
    def read_date(**attributes):
        dataset = create_bscan_dataset(volume, **attributes)
        return str(read_single_scan(save_dataset(tmp_path / "scan", dataset)).acquisition_date)

    assert read_date(AcquisitionDateTime="20210304101112.5+0100") == "2021-03-04"
    assert read_date(AcquisitionDate="19000101") == "2020-01-02"
    assert read_date(PatientBirthDate="20200102") == "None"


@pytest.mark.parametrize(
    ("flow_code", "slab"),
    [(128269, "deep"), (128306, "avascular"), (128308, "superficial"), (128310, "deep"), (128316, "orcc")],
)
def test_en_face_code_gives_slab_and_content(flow_code, slab, volume, tmp_path):
    save_dataset(tmp_path / "1", create_en_face_dataset(volume.pixels[0], flow_code + 1))
    save_dataset(tmp_path / "2", create_en_face_dataset(volume.pixels[1], flow_code))
    scan = read_single_scan(tmp_path)
    assert list(scan.images) == [(slab, EnFaceContent.ANGIO), (slab, EnFaceContent.STRUCTURE)]
    np.testing.assert_array_equal(scan.slabs[slab], volume.pixels[1])


@pytest.mark.parametrize("orientation", ["LF", "LH", "RF", "RH", "FL", "FR", "HL", "HR"])
def test_en_face_image_is_turned_to_examiners_view(orientation, volume, tmp_path):
    expected = volume.pixels[0].copy()  # 40 rows over 4 mm, 64 columns over 3.2 mm
    expected[10, 20] = 255
    stored = expected[:: -1 if "H" in orientation else 1, :: -1 if "R" in orientation else 1]
    stored, spacing = (stored.T, [0.05, 0.1]) if orientation[0] in "FH" else (stored, [0.1, 0.05])
    ((row, column),) = np.argwhere(stored == 255)
    dataset = create_en_face_dataset(
        stored.copy(),
        128265,
        PatientOrientation=list(orientation),
        PixelSpacing=spacing,
        OphthalmicAnatomicReferencePointXCoordinate=column + 0.5,
        OphthalmicAnatomicReferencePointYCoordinate=row + 0.5,
    )
    scan = read_single_scan(save_dataset(tmp_path / "scan", dataset))
    np.testing.assert_array_equal(scan.slabs["superficial"], expected)
    assert (scan.field_mm, scan.geometry.field_height_mm) == pytest.approx((3.2, 4))
    assert scan.geometry.device_centre == pytest.approx((20.5 / 64, 10.5 / 40))
    assert scan.scan_id == compute_scan_id(stored)


@pytest.mark.parametrize("name", ["a_projection_removed", "z_projection_removed"])
def test_variants_of_one_slab_count_once_and_projection_removed_is_read(name, volume, tmp_path):
    source = create_sequence(ReferencedSOPInstanceUID="1.2.9")
    for stem, image in zip(("m_raw", name, "n_raw"), volume.pixels, strict=False):
        save_dataset(tmp_path / stem, create_en_face_dataset(image, 128269, SourceImageSequence=source))
    result, repeat = read_results(tmp_path)
    np.testing.assert_array_equal(result.scan.slabs["deep"], volume.pixels[1])
    assert (repeat.path.name, repeat.error.reason) == ("n_raw", Reason.NOT_A_SCAN)


def test_12_bit_jpeg_is_unsupported(volume, tmp_path):
    dataset = create_bscan_dataset(volume.select_bscans([0]), BitsAllocated=16, BitsStored=12, HighBit=11)
    dataset.PixelData = encapsulate([encode_12_bit_jpeg_header(volume.pixels[0])])
    dataset.file_meta.TransferSyntaxUID = uid.JPEGExtended12Bit
    error = read_single_error(save_dataset(tmp_path / "scan", dataset))
    assert error.reason is Reason.UNSUPPORTED and "12-bit JPEG" in str(error)
