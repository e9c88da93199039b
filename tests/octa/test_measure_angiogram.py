"""The pure measure step, on maps of known geometry."""

from dataclasses import replace

import numpy as np
import pytest

from octgauge.core.corrections import Corrections, FazCorrection
from octgauge.core.errors import SettingsError
from octgauge.core.geometry import Anatomy, AngioGeometry, Laterality
from octgauge.core.grid_centre import GridMode
from octgauge.octa.measure import measure_angiogram
from octgauge.results.schemas import VESSELS
from octgauge.results.segmentation_file import encode_segmentation_file, load_segmentation_file
from tests.octa.angiograms import X, Y, build_faz, build_segmentation, build_slab, get_rows

FIELD_6MM = AngioGeometry(field_mm=6.0, laterality=Laterality.OD)
FOVEA = (0.6, 0.45)
AVASCULAR_FOVEA = 0.4 * (np.hypot(X - FOVEA[0], Y - FOVEA[1]) > 0.05)  # a FAZ of radius 0.3 mm
FOVEAL_DENSITY = 0.4 * (1 - 0.3**2 / 0.5**2)


def measure_slab(slab, geometry=FIELD_6MM, **options):
    return measure_angiogram(geometry, build_segmentation(slab), **options)


@pytest.mark.parametrize(("eye", "right", "left"), [(Laterality.OD, "N", "T"), (Laterality.OS, "T", "N")])
def test_nasal_and_temporal_sectors_follow_laterality(eye, right, left):
    rows = get_rows(measure_slab(build_slab(0.4 * (X > 0.5)), replace(FIELD_6MM, laterality=eye)))
    densities = [rows[name].vessel_density for name in (f"{right}1", f"{right}2", f"{left}1", "S2", "C0")]
    assert densities == pytest.approx([0.4, 0.4, 0, 0.2, 0.2], abs=0.002)


def test_parafoveal_ring_is_the_area_mean_between_half_and_one_and_a_half_millimetres():
    rows = get_rows(measure_slab(build_slab(0.2 * 6 * np.hypot(X - 0.5, Y - 0.5))))
    mean_radius_mm = 2 / 3 * (1.5**3 - 0.5**3) / (1.5**2 - 0.5**2)
    assert rows["inner"].vessel_density == pytest.approx(0.2 * mean_radius_mm, rel=0.01)


def test_unknown_field_and_laterality_are_not_guessed():
    result = measure_slab(build_slab(0.4, faz=build_faz()), AngioGeometry())
    (row,) = result.vessel_rows
    assert np.isnan([row.vessel_length_density, row.fd300, row.faz_area_mm2]).all()
    assert result.grid is None
    rows = get_rows(measure_slab(build_slab(0.4), AngioGeometry(field_mm=3.0)))
    assert set(rows) == {"all", "C0", "S1", "I1", "S2", "I2", "inner", "outer", "etdrs"}
    assert {name for name, row in rows.items() if np.isnan(row.vessel_density)} == {
        "S2",
        "I2",
        "outer",
        "etdrs",
    }


def test_optic_disc_has_no_etdrs_grid():
    assert list(get_rows(measure_slab(build_slab(0.4), replace(FIELD_6MM, anatomy=Anatomy.DISC)))) == ["all"]


@pytest.mark.parametrize(
    ("faz_error", "centres", "mode", "expected"),
    [
        (0.05, {"device_centre": (0.4, 0.4)}, GridMode.AUTO, "fovea"),
        (0.6, {"device_centre": FOVEA}, GridMode.AUTO, "device"),
        (0.6, {"sheet_centre": FOVEA}, GridMode.AUTO, "sheet"),
        (0.05, {"device_centre": FOVEA}, GridMode.DEVICE, "device"),
    ],
)
def test_grid_centre_follows_the_order_of_preference(faz_error, centres, mode, expected):
    slab = build_slab(AVASCULAR_FOVEA, faz=build_faz(0.05, FOVEA, faz_error))
    result = measure_slab(slab, replace(FIELD_6MM, **centres), grid=mode)
    assert result.grid == get_rows(result)["C0"].grid == expected
    assert get_rows(result)["C0"].vessel_density == pytest.approx(FOVEAL_DENSITY, abs=0.005)


def test_grid_displacement_enters_the_expected_error():
    slab = build_slab(AVASCULAR_FOVEA, faz=build_faz(0.05, FOVEA))
    centred, displaced = (get_rows(measure_slab(slab, grid=mode)) for mode in (GridMode.AUTO, GridMode.SCAN))
    assert displaced["C0"].expected_error >= 0.9 * abs(displaced["C0"].vessel_density - FOVEAL_DENSITY) > 0.1
    assert displaced["all"].expected_error == centred["all"].expected_error


def test_unlocated_fovea_raises_the_error_of_the_central_sector():
    perfused = 0.4 * (np.hypot(X - 0.5, Y - 0.5) > 0.075)
    located, unlocated = (
        get_rows(measure_slab(build_slab(perfused, faz=faz))) for faz in (build_faz(0.075), None)
    )
    assert unlocated["C0"].vessel_density == pytest.approx(located["C0"].vessel_density, abs=0.002)
    assert unlocated["C0"].expected_error > 2 * located["C0"].expected_error


def test_all_slabs_share_the_most_certain_fovea():
    superficial = build_slab(0.4, faz=build_faz(0.05, FOVEA, 0.04))
    deep = build_slab(0.4, slab="deep", faz=build_faz(0.08, (0.58, 0.47), 0.1))
    result = measure_angiogram(FIELD_6MM, build_segmentation(superficial, deep))
    assert [slab.grid_centre for slab in result.slabs] == [pytest.approx(FOVEA, abs=1e-4)] * 2


def test_rotation_turns_the_grid_clockwise_and_area_mask_limits_it():
    slab = build_slab(0.4 * (X > 0.5))
    rotated = get_rows(measure_slab(slab, centre=(0.5, 0.5), rotation_deg=90))
    assert (rotated["S1"].vessel_density, rotated["I1"].vessel_density) == pytest.approx((0.4, 0), abs=0.002)
    masked = get_rows(measure_slab(slab, area_mask=np.arange(40)[None] >= 10))
    assert (masked["all"].vessel_density, masked["all"].coverage) == pytest.approx(
        (0.4 * 2 / 3, 0.75), abs=0.002
    )
    assert np.isnan(masked["T2"].vessel_density)


@pytest.mark.parametrize("geometry", [FIELD_6MM, AngioGeometry(field_mm=3.0, field_height_mm=4.5)])
def test_fd300_is_the_mean_of_the_band_around_the_faz(geometry):
    size_mm = np.array(geometry.get_size_mm(X.shape))
    radius_mm = np.hypot((X - 0.5) * size_mm[0], (Y - 0.5) * size_mm[1])
    faz = replace(build_faz(), outline=0.5 + (build_faz(0.3).outline - 0.5) / size_mm)
    row = get_rows(measure_slab(build_slab(np.minimum(radius_mm, 1), faz=faz), geometry))["all"]
    assert row.fd300 == pytest.approx(2 / 3 * (0.6**3 - 0.3**3) / (0.6**2 - 0.3**2), rel=0.01)
    assert (row.faz_area_mm2, row.faz_circularity) == pytest.approx((np.pi * 0.3**2, 1), rel=0.002)
    assert row.fd300_verdict == row.faz_verdict == "good"


def test_capillary_density_leaves_large_vessels_out_of_both_areas():
    large = (X * 10 % 1) < 0.125
    row = get_rows(measure_slab(build_slab(np.where(large, 1, 0.2), large=large)))["all"]
    assert (row.vessel_density, row.capillary_density) == pytest.approx((0.3, 0.2), rel=0.01)


def test_redrawn_faz_replaces_a_withheld_one_and_moves_the_grid():
    square = ((175.5, 127.5), (207.5, 127.5), (207.5, 159.5), (175.5, 159.5))
    corrections = Corrections(faz_outlines=(FazCorrection(slab="superficial", points=square),))
    slab = build_slab(AVASCULAR_FOVEA)
    assert measure_slab(slab).row.faz_verdict == "poor"
    result = measure_slab(slab, corrections=corrections)
    assert (result.row.faz_area_px, result.row.faz_area_mm2) == pytest.approx((32**2, 0.36))
    assert (result.row.faz_verdict, result.grid) == ("good", "fovea")
    assert result.slabs[0].grid_centre == pytest.approx(FOVEA)


def test_corrected_grid_centre_is_in_pixels():
    result = measure_slab(build_slab(AVASCULAR_FOVEA), corrections=Corrections(grid_centre=(191.5, 143.5)))
    assert (result.grid, result.slabs[0].grid_centre) == ("manual", pytest.approx(FOVEA))


@pytest.mark.parametrize(
    ("correction", "message"),
    [
        (FazCorrection(slab="deep", points=((1, 1), (9, 1), (5, 9))), "slab must be one of superficial"),
        (FazCorrection(slab="superficial", points=((1, 1), (5, 5), (9, 9))), "encloses no area"),
    ],
)
def test_invalid_faz_correction_is_refused(correction, message):
    with pytest.raises(SettingsError, match=message):
        measure_slab(build_slab(0.4), corrections=Corrections(faz_outlines=(correction,)))


def test_stored_segmentation_gives_identical_rows(tmp_path):
    perfused = np.random.default_rng(0).random(X.shape) ** 2
    segmentation = build_segmentation(build_slab(perfused, large=perfused * (X < 0.02), faz=build_faz()))
    (tmp_path / "scan.npz").write_bytes(encode_segmentation_file(FIELD_6MM, segmentation))
    stored = load_segmentation_file(tmp_path / "scan.npz")
    results = (
        measure_angiogram(FIELD_6MM, segmentation),
        measure_angiogram(stored.geometry, stored.segmentation),
    )
    expected, actual = ([VESSELS.to_cells("s", row) for row in result.vessel_rows] for result in results)
    assert actual == expected
