from datetime import date

import numpy as np
import pytest

from octgauge.core.reasons import Reason
from octgauge.core.scan import EnFaceContent, compute_scan_id
from octgauge.readers.formats.en_face.file_names import parse_en_face_name
from tests.readers.writers import (
    read_results,
    read_single_error,
    read_single_scan,
    truncate_file,
    write_image,
)

PLEX = "OS_Roe__77_19470623_Male_Angio (6mmx6mm)_{}_{}_{}_{}"
CIRRUS = "Roe__77_19470623_Unknown_Angiography 3x3 mm_20230724150518_OD_20260708195335 - "
OPTOVUE = "77_Roe__12_HD Angio Retina_OS_2018-12-13_09-23-04_F_1947-06-23_Enface-304x304"
ARI = [
    *(f"{slab}StructuralEnface" for slab in ("Superficial", "Deep", "Retina")),
    *(
        f"{slab}{derived}"
        for slab in ("SuperficialAngioEnface", "DeepAngioEnfaceProjectionRemoved", "RetinaAngioEnface")
        for derived in ("", "VesselTrace", "VesselMapOverlay")
    ),
    "RetinaSlabWithFAZ",
    "FAZAreaMap",
]


def format_plex_name(image, eye="OD", scanned="20180524160250", exported="20180524171914"):
    return PLEX.format(scanned, eye, exported, image)


def write_images(directory, stems, suffix=".png"):
    images = np.random.default_rng(0).integers(0, 256, (len(stems), 40, 40), np.uint8)
    for stem, image in zip(stems, images, strict=True):
        write_image(directory / f"{stem}{suffix}", image)
    return images


@pytest.mark.parametrize(
    ("stem", "expected"),
    [
        (format_plex_name("Angiography_Superficial"), ("Zeiss PLEX Elite", "superficial", "angio", "OD", 6)),
        (
            format_plex_name("Structure_Whole Eye", "OS"),
            ("Zeiss PLEX Elite", "whole_eye", "structure", "OS", 6),
        ),
        ("1.2.3_SRLAngioEnface", ("Zeiss PLEX Elite", "superficial", "angio", None, None)),
        ("7_RetinaAngiographyEnface", ("Zeiss PLEX Elite", "retina", "angio", None, None)),
        (CIRRUS + "Deep.AngiographyEnface", ("Zeiss Cirrus", "deep", "angio", "OD", 3)),
        (OPTOVUE + "-Superficial_0", ("Optovue", "superficial", "angio", "OS", None)),
        (OPTOVUE, ("Optovue", "unknown", "angio", "OS", None)),
        ("77_20200102_030405_Angio (1)_L_001", ("Topcon", "unknown", "angio", "OS", None)),
        ("Deep Roe OD ICP", ("Heidelberg Spectralis", "intermediate", "angio", "OD", None)),
    ],
)
def test_name_gives_device_slab_content_laterality_and_width(stem, expected):
    name = parse_en_face_name(stem)
    assert (
        name.device,
        name.slab,
        name.content,
        name.geometry.laterality,
        name.geometry.field_mm,
    ) == expected


@pytest.mark.parametrize("stem", ["scan 12", "Roe OD retina", "OS_choroid", "NORMAL-123-4", "photos cc"])
def test_other_names_are_not_parsed(stem):
    assert parse_en_face_name(stem) is None


def test_ari_export_is_one_scan_with_id_of_superficial_slab(tmp_path):
    images = write_images(tmp_path, [f"1.2.3_{name}" for name in ARI])
    scan = read_single_scan(tmp_path, stack=True)
    assert len(scan.images) == 14
    assert list(scan.slabs) == ["superficial", "deep", "retina"]
    assert scan.scan_id == compute_scan_id(images[ARI.index("SuperficialAngioEnface")])
    assert scan.images["retina", EnFaceContent.FAZ].shape == (40, 40, 3)


def test_slabs_are_grouped_by_eye_and_scan_time_not_export_time(tmp_path):
    stems = [
        format_plex_name("Angiography_Superficial"),
        format_plex_name("Angiography_Deep", exported="20180524171915"),
        format_plex_name("Angiography_Deep", "OS"),
        format_plex_name("Angiography_Superficial", scanned="20180524160900"),
    ]
    write_images(tmp_path, stems, ".bmp")
    actual = sorted((r.scan.laterality, list(r.scan.slabs)) for r in read_results(tmp_path))
    assert actual == [("OD", ["superficial"]), ("OD", ["superficial", "deep"]), ("OS", ["deep"])]


def test_damaged_slab_gets_error_and_others_are_read(tmp_path):
    write_images(tmp_path, ["Roe OD SVP", "Roe OD DCP"])
    truncate_file(tmp_path / "Roe OD DCP.png")
    scan, broken = read_results(tmp_path)
    assert list(scan.scan.slabs) == ["superficial"]
    assert (broken.path.name, broken.error.reason) == ("Roe OD DCP.png", Reason.TRUNCATED)


def test_structural_images_alone_are_no_angiogram(tmp_path):
    write_images(tmp_path, [format_plex_name("Structure_Deep")])
    assert read_single_error(tmp_path).reason is Reason.NOT_A_SCAN


@pytest.mark.parametrize(
    ("stem", "expected"),
    [
        (format_plex_name("Angiography_Deep", exported="20190101120000"), date(2018, 5, 24)),
        (CIRRUS.replace("19470623", "20010623") + "Deep.AngiographyEnface", date(2023, 7, 24)),
        (OPTOVUE.replace("1947", "2001"), date(2018, 12, 13)),
        ("20010623_20200102_030405_Angio (1)_L_001", date(2020, 1, 2)),
        ("Roe_20010623_OD SVP", None),
    ],
)
def test_name_gives_acquisition_date_and_never_birth_date(stem, expected):
    assert parse_en_face_name(stem).acquisition_date == expected


@pytest.mark.parametrize(
    ("stem", "expected"),
    [
        (OPTOVUE.replace("Angio Retina", "Angio Disc"), "disc"),
        (CIRRUS.replace("Angiography 3x3", "ONH Angiography 4.5x4.5") + "Deep.AngiographyEnface", "disc"),
        (OPTOVUE, "unknown"),
    ],
)
def test_name_gives_anatomy(stem, expected):
    assert parse_en_face_name(stem).geometry.anatomy == expected


def test_spectralis_complexes_and_plexuses_are_distinct_slabs_of_one_scan(tmp_path):
    images = write_images(tmp_path, [f"P1 OD {slab}" for slab in ("SVP", "SVC", "DCP", "DVC")])
    scan = read_single_scan(tmp_path)
    assert list(scan.slabs) == ["superficial", "superficial_complex", "deep", "deep_complex"]
    np.testing.assert_array_equal(list(scan.slabs.values()), images)
    (tmp_path / "P1 OD SVP.png").unlink()
    assert read_single_scan(tmp_path).scan_id == compute_scan_id(images[1])


def test_projection_removed_slab_replaces_raw_slab(tmp_path):
    images = write_images(tmp_path, ["7_DeepAngioEnface", "7_DeepAngioEnfaceProjectionRemoved"])
    np.testing.assert_array_equal(read_single_scan(tmp_path).slabs["deep"], images[1])


@pytest.mark.parametrize("stem", ["Localizer", "P1 OD Localizer", "P1_OD_IR", "SLO (2)"])
@pytest.mark.parametrize("stack", [False, True])
def test_localizer_beside_slabs_is_skipped(stem, stack, tmp_path):
    write_images(tmp_path, ["P1 OD SVP", stem, "Muir"])
    errors = {
        result.path.stem: result.error and result.error.reason
        for result in read_results(tmp_path, stack=stack)
    }
    assert errors == {"P1 OD SVP": None, stem: Reason.NOT_A_SCAN, "Muir": None}
