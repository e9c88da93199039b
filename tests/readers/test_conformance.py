"""One phantom in every writable format gives the same thickness, through the whole of `check`."""

from dataclasses import replace

import numpy as np
import pytest

from octgauge import check
from octgauge.simulation.phantoms.oct import generate_volume_phantom
from tests.readers.formats import FORMATS, create_cirrus_volume, list_formats
from tests.readers.writers import BIRTH_DATE, PATIENT_ID, SURNAME

TOLERANCE_UM = 1.0
SECTORS = ["all", "C0", "S1", "N1", "I1", "T1", "S2", "N2", "I2", "T2"]


@pytest.fixture(scope="module")
def phantom():
    """Its fovea is off centre, so that a flip along either axis changes the sectors."""
    generated = generate_volume_phantom(
        3, bscans=9, height=1024, width=128, axial_um=2000 / 1024, fovea_mm=(1.0, 1.0)
    )
    return create_cirrus_volume(generated.pixels)


def run_check(scans, phantom, output=None, **options):
    """The flags apply only where the format lacks their values."""
    flags = {
        "spacing": (phantom.axial_um, phantom.lateral_um, phantom.bscan_um),
        "laterality": "OD",
        "bscan_order": "superior-first",
        "report": "all" if output else "none",
    }
    return check(scans, output, stack=True, workers=1, grid="scan", **flags | options)


def get_thickness(result):
    return result.thickness.set_index(["sector", "layer"]).thickness_um.sort_index()


@pytest.fixture(scope="module")
def reference(phantom):
    return get_thickness(run_check(phantom.pixels, phantom))[SECTORS]


def test_phantom_is_asymmetric_along_both_axes(reference):
    retina = reference[:, "retina"]
    assert retina.notna().all()
    assert min(abs(retina["S2"] - retina["I2"]), abs(retina["N2"] - retina["T2"])) > 5 * TOLERANCE_UM


@pytest.mark.parametrize("name", FORMATS)
def test_every_format_gives_same_thickness_and_leaks_no_identity(name, phantom, reference, tmp_path):
    options = {"spacing": None, "laterality": None} if FORMATS[name].has_geometry else {}
    options |= {"bscan_order": None} if name in list_formats("order") else {}
    result = run_check(FORMATS[name](tmp_path / "in", phantom), phantom, tmp_path / "out", **options)

    assert len(result.scans) == 1
    assert len(result.bscans) == len(phantom.pixels)
    np.testing.assert_allclose(get_thickness(result)[reference.index], reference, atol=TOLERANCE_UM)

    identifiers = [SURNAME[3:7], BIRTH_DATE] + (
        [] if "Cirrus" in name else [PATIENT_ID]
    )  # that is in its name
    for file in (tmp_path / "out").rglob("*"):
        if file.is_file():
            assert not [text for text in identifiers if text.encode() in file.read_bytes()], file.name


def test_left_eye_swaps_nasal_and_temporal(phantom, reference, tmp_path):
    thickness = get_thickness(
        run_check(FORMATS["Heidelberg .vol"](tmp_path, replace(phantom, eye="L")), phantom)
    )
    np.testing.assert_allclose(
        thickness[:, "retina"][["N2", "T2", "S2"]],
        reference[:, "retina"][["T2", "N2", "S2"]],
        atol=TOLERANCE_UM,
    )


def test_bscan_order_decides_superior_and_inferior_of_stack(phantom, reference):
    inferior_first = phantom.pixels[::-1]
    thickness = get_thickness(run_check(inferior_first, phantom, bscan_order="inferior-first"))
    np.testing.assert_allclose(thickness[reference.index], reference, atol=TOLERANCE_UM)
    retina = get_thickness(run_check(inferior_first, phantom, bscan_order=None))[:, "retina"].dropna()
    assert set(retina.index) & set(SECTORS) == {"all", "C0", "N1", "T1", "N2", "T2"}


def test_disc_cube_has_no_etdrs_sectors(phantom, tmp_path):
    result = run_check(FORMATS["DICOM"](tmp_path, replace(phantom, is_disc=True)), phantom)
    assert set(result.thickness.sector) & set(SECTORS) == {"all"}
