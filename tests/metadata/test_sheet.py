import codecs

import numpy as np
import pandas as pd
import pytest

from octgauge.core.errors import SettingsError, TableError
from octgauge.core.geometry import BscanOrder, Laterality, Pattern
from octgauge.metadata.headings import find_study_column
from octgauge.metadata.overrides import MetadataOverrides, parse_override_flags
from octgauge.metadata.sheet import read_metadata
from octgauge.readers.discovery import discover_sources
from tests.readers.writers import write_image


@pytest.fixture
def match_sheet(tmp_path):
    """Match a sheet to three images, and return each one's metadata by its path."""
    for name in ("Zoë/v1/a.png", "Zoë/v2/a.png", "b.png"):
        write_image(tmp_path / "scans" / name, np.zeros((8, 8), np.uint8))
    sources = discover_sources([tmp_path / "scans"])

    def match_rows(sheet, flags=None):
        if not isinstance(sheet, pd.DataFrame):
            (tmp_path / "sheet.csv").write_bytes(sheet.encode() if isinstance(sheet, str) else sheet)
            sheet = tmp_path / "sheet.csv"
        metadata = read_metadata(sheet, sources, flags)
        return {
            source.path.relative_to(tmp_path / "scans").as_posix(): metadata.get_source_metadata(source)
            for source in sources
        }

    return match_rows


@pytest.mark.parametrize(
    "sheet",
    [
        "path,axial_um,laterality,participant\nscans/Zoë/v1/a.png,3.87,OS,007\n",
        "Study;;;\r\n;;;\r\nFile;Axial (µm);Eye;Participant\r\nZoë\\v1\\A.PNG;3,87;left;007\r\n".encode(
            "cp1252"
        ),
        "path\taxial_um\teye\tparticipant\r\nZoe\u0308/v1/a\t3.87\tO.S.\t007\r\n".encode("utf-16"),
        codecs.BOM_UTF8 + b"sep=,\npath, axial_um, eye, participant\nv1, 3.87, L, 007\n,,,\n",
        "path,axial_um,eye,participant\nv1,\uff13\uff0e\uff18\uff17,\uff2f\uff33,007\n",
        pd.DataFrame({"path": ["v1/a.png"], "axial_um": [3.87], "eye": ["OS"], "participant": ["007"]}),
    ],
)
def test_sheet_variants_give_same_values(sheet, match_sheet):
    metadata = match_sheet(sheet)
    overrides = metadata["Zoë/v1/a.png"].resolve_overrides()
    assert (overrides.axial_um, overrides.laterality) == (3.87, Laterality.OS)
    assert metadata["Zoë/v1/a.png"].get_columns() == {"participant": "007"}
    assert metadata["b.png"].resolve_overrides() == MetadataOverrides()
    assert [path for path, source in metadata.items() if source.has_row()] == ["Zoë/v1/a.png"]


def test_series_row_overrules_file_row_directory_row_and_flags(match_sheet):
    text = "path,series,axial_um,eye\nv1/a.png,2,,OS\nv1/a.png,,3,\nZoë,,2,OD\n"
    metadata = match_sheet(text, parse_override_flags("1x10"))
    assert metadata["b.png"].resolve_overrides() == MetadataOverrides(1, 10)
    assert metadata["Zoë/v2/a.png"].resolve_overrides() == MetadataOverrides(
        2, 10, laterality=Laterality.OD, sheet_fields=("laterality", "axial_um")
    )
    first, second = (metadata["Zoë/v1/a.png"].resolve_overrides(series) for series in "12")
    assert (first.laterality, first.axial_um, first.strict_fields) == ("OD", 3, ("axial_um",))
    assert (second.laterality, second.axial_um, second.strict_fields) == ("OS", 3, ("laterality", "axial_um"))


def test_geometry_columns_are_parsed(match_sheet):
    text = "path,B-scan order,Pattern,center x,centre_y,spacing\n"
    text += "b.png,Inferior first,Circle scan,20.5,3,4x11x120\n"
    overrides = match_sheet(text)["b.png"].resolve_overrides()
    assert (overrides.bscan_order, overrides.pattern) == (BscanOrder.INFERIOR_FIRST, Pattern.CIRCLE)
    assert (overrides.centre_x, overrides.centre_y, overrides.bscan_um) == (20.5, 3, 120)


@pytest.mark.parametrize("missing", ["NA", "n/a", "#N/A", "NaN", "<NA>", ".", "NULL", "-", "unknown"])
def test_missing_participant_and_visit_are_blank(missing, match_sheet):
    metadata = match_sheet(f"path,Patient ID,visit,treatment\nb.png,{missing},{missing},{missing}\n")
    assert metadata["b.png"].get_columns() == {"treatment": missing}


def test_cache_key_depends_only_on_geometry_values(match_sheet):
    keys = [
        match_sheet(f"path,eye,site\n{rows}\n")["b.png"].cache_key
        for rows in ("b.png,OD,Oslo", "v1,OS,\nb.png,OD,Bern", "b.png,OS,Oslo")
    ]
    assert keys[0] == keys[1] != keys[2]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("path,eye\na.png,OD\n", "line 2: 'a.png' matches 2 paths"),
        ("path,eye\nb.png,OD\nb.png,OS\n", "lines 2 and 3"),
        ("path,eye\nb.png,both\n", "line 2: laterality is 'both'"),
        ("path,bscan_order\nb.png,up\n", "line 2: bscan_order is 'up'"),
        ("path,pattern\nb.png,spiral\n", "line 2: pattern is 'spiral'"),
        ("path,centre_x\nb.png,3\n", "line 2: centre_x is 3.0 and centre_y is None"),
        ("path,axial_um\nb.png,0.00387\n", "line 2: axial_um is 0.00387; give it in micrometres"),
        ("path,field_mm\nb.png,wide\n", "line 2: field_mm is 'wide'"),
        ("path,eye\nc.png,OD\n", "No row of sheet.csv names one of the scans"),
        ("name,eye\nb.png,OD\n", "no column path"),
    ],
)
def test_invalid_sheet_error_names_cause(text, message, match_sheet):
    with pytest.raises(TableError, match=message):
        match_sheet(text)


def test_template_round_trips(match_sheet):
    original = match_sheet("path,lateral_um,eye,site\nv1/a.png,11.5,OS,=Köln\n")
    rows = [metadata.build_template_row(f"scans/{path}") for path, metadata in original.items()]
    template = read_metadata(None, []).encode_template(rows)
    assert b",'=K" in template
    for path, metadata in match_sheet(template).items():
        assert metadata.resolve_overrides() == original[path].resolve_overrides()
        assert metadata.get_columns() == original[path].get_columns()


@pytest.mark.parametrize(
    "spacing", ["3.87", "3.87x", "axb", "1x2x3x4", "0.0039x0.0115", "nanx5", "3870x11500", 3.87]
)
def test_spacing_flag_in_wrong_form_or_unit_is_refused(spacing):
    with pytest.raises(SettingsError, match="micrometres"):
        parse_override_flags(spacing)


def test_study_column_is_found_by_role():
    columns = ["Arm", "Patient ID", "Exam date"]
    assert [find_study_column(columns, role) for role in ("participant", "visit", "date", "device")] == [
        "Patient ID",
        "Exam date",
        "Exam date",
        None,
    ]
