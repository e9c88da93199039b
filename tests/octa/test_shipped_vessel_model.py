"""The shipped vessel model against the requirements, on phantoms and on validation splits."""

import numpy as np
import pytest

from octgauge.core.errors import ModelError, SettingsError
from octgauge.core.pixels import resize_image, to_float32, to_uint8
from octgauge.core.quality import USABLE_VERDICTS
from octgauge.datasets.vessels import load_masked_angiograms
from octgauge.inference.session import get_shipped_model_path, load_network
from octgauge.octa.masks import build_slab_masks
from octgauge.octa.segmentation.vessels import segment_slab
from octgauge.simulation.degradations.angiogram.artifacts import simulate_artifact
from octgauge.simulation.degradations.angiogram.noise import simulate_avascular_slab
from octgauge.simulation.degradations.angiogram.overlays import draw_viewer_overlay
from octgauge.simulation.phantoms.angiogram import SinusoidalVessels
from tests.datasets.graded_sets import get_phantom
from tests.octa.angiograms import check_image, compute_dice

pytestmark = pytest.mark.acceptance

SEED = 1000  # training takes its phantoms from seed 0 upwards
COVERAGE_FACTOR, MIN_COVERAGE = 2.5, 0.9  # the definition of the expected error
DEVICE_REPEATABILITY = 0.03  # the coefficient of the devices' own vessel density at 3 mm


def measure_whole_image(image, slab="superficial", **options):
    return check_image(image, slab, **options).vessel_rows[0]


def load_validation_split(directory):
    angiograms = [item for item in load_masked_angiograms(directory) if item.split == "validation"]
    training_cases = load_network(get_shipped_model_path("vessels")).spec.training_cases
    assert {item.case for item in angiograms}.isdisjoint(training_cases)
    return angiograms


@pytest.mark.parametrize("options", [{}, {"slab": "deep"}, {"dropout": 0.3}, {"fovea_mm": (0.3, -0.2)}])
def test_phantom_density_and_faz_are_usable_and_within_their_errors(options):
    truth = get_phantom(SEED, **options)
    row = measure_whole_image(truth.image, truth.slab, field_mm=3)
    assert row.verdict in USABLE_VERDICTS
    assert row.faz_verdict in USABLE_VERDICTS
    assert abs(row.vessel_density - truth.vessels.mean()) <= COVERAGE_FACTOR * row.expected_error
    assert abs(row.faz_area_px - truth.faz.sum()) <= COVERAGE_FACTOR * row.faz_expected_error_px


@pytest.mark.parametrize(
    ("diameter_um", "amplitude_mm"),
    [
        pytest.param(
            30, 0.0, marks=pytest.mark.xfail(reason="30 um, about three pixels, reads 13% too wide")
        ),
        (40, 0.08),
        (60, 0.14),
    ],
)
def test_diameter_and_tortuosity_are_within_ten_percent(diameter_um, amplitude_mm):
    trunks = SinusoidalVessels(diameter_um, amplitude_mm)
    row = measure_whole_image(get_phantom(SEED, trunks=trunks).image, field_mm=3)
    assert (row.vessel_diameter_um, row.tortuosity) == pytest.approx(
        (diameter_um, trunks.tortuosity), rel=0.1
    )


def test_auto_grid_follows_the_faz():
    result = check_image(get_phantom(SEED, fovea_mm=(0.6, -0.4)).image, field_mm=3)
    assert result.grid == "fovea"
    assert 3 * (np.array(result.slabs[0].grid_centre) - 0.5) == pytest.approx((0.6, -0.4), abs=0.1)


def test_field_without_the_fovea_has_no_faz():
    result = check_image(get_phantom(SEED, fovea_mm=(2.5, 0)).image, field_mm=3)
    assert (result.grid, result.row.faz_reasons) == ("scan", ("faz_not_found",))


@pytest.mark.parametrize("family", ["motion", "defocus", "tilt", "shadow", "refractive_shift"])
def test_usable_density_under_an_artifact_is_within_its_error(family):
    image, is_covered = get_phantom(SEED).image, []
    clean = check_image(image, field_mm=3).vessel_rows
    for grade in (1, 2, 3):
        degraded = to_uint8(simulate_artifact(image, family, grade, np.random.default_rng(grade)))
        is_covered += [
            abs(row.vessel_density - reference.vessel_density) <= COVERAGE_FACTOR * row.expected_error
            for row, reference in zip(check_image(degraded, field_mm=3).vessel_rows, clean, strict=False)
            if row.verdict in USABLE_VERDICTS
        ]
    assert np.mean(is_covered) >= MIN_COVERAGE


@pytest.mark.parametrize("seed", range(4))
def test_avascular_slab_has_no_usable_density(seed):
    image = to_uint8(
        simulate_avascular_slab(to_float32(get_phantom(SEED).image), np.random.default_rng(seed))
    )
    assert {row.verdict for row in check_image(image, "unknown", field_mm=3).vessel_rows} <= {"poor", None}


@pytest.mark.parametrize("seed", range(6))
def test_viewer_overlay_changes_the_faz_by_less_than_its_error(seed):
    image = get_phantom(SEED).image
    overlaid = to_uint8(draw_viewer_overlay(to_float32(image), np.random.default_rng(seed)))
    plain = measure_whole_image(image)
    assert abs(measure_whole_image(overlaid).faz_area_px - plain.faz_area_px) < plain.faz_expected_error_px


def test_non_square_pixels_give_the_numbers_of_square_ones():
    image = get_phantom(SEED, size=500).image
    square = measure_whole_image(image, field_mm=3)
    oblong = measure_whole_image(resize_image(image, (250, 500)), field_mm=3, field_height_mm=3)
    for name in ("vessel_density", "vessel_length_density", "faz_area_mm2", "faz_circularity"):
        assert getattr(oblong, name) == pytest.approx(getattr(square, name), rel=0.1)


def test_data_type_and_intensity_range_do_not_change_the_density():
    image = get_phantom(SEED).image
    variants = image, image.astype(np.uint16) * 16, image / np.float32(255), image // 2 + 40
    densities = [segment_slab(variant).vessel_map.mean() / 255 for variant in variants]
    assert np.ptp(densities) < 0.002


def test_exported_masks_have_the_measured_areas():
    result = check_image(get_phantom(SEED, size=500).image)
    masks, row = build_slab_masks(result.segmentation.slabs[0]), result.vessel_rows[0]
    assert {mask.shape for mask in masks.values()} == {(500, 500)}
    assert (masks["vessels"].mean(), masks["faz"].sum()) == pytest.approx(
        (row.vessel_density, row.faz_area_px), rel=0.02
    )


def test_slab_without_a_plexus_is_measured_only_by_a_threshold():
    image = get_phantom(SEED).image
    assert np.isnan(measure_whole_image(image, "choriocapillaris").vessel_density)
    row = measure_whole_image(image, "choriocapillaris", method="local-mean")
    assert (row.verdict, row.faz_verdict) == ("ungraded", None)
    assert 0.3 < row.vessel_density < 0.6


def test_invalid_method_or_model_is_refused():
    with pytest.raises(SettingsError, match="local-mean, got 'li'"):
        segment_slab(get_phantom(SEED).image, method="li")
    with pytest.raises(ModelError, match="not a vessel model"):
        segment_slab(get_phantom(SEED).image, model=get_shipped_model_path("triage"))


@pytest.mark.parametrize(("slab", "min_dice", "min_usable"), [("superficial", 0.9, 0.9), ("deep", 0.8, 0.5)])
def test_faz_matches_traced_outlines(shared_data, slab, min_dice, min_usable):
    scores, is_usable = [], []
    for item in load_validation_split(shared_data / "coips"):
        if item.slab == slab:
            result, traced = check_image(item.read_pixels(), slab), item.read_mask("faz")
            scores.append(
                compute_dice(
                    build_slab_masks(result.segmentation.slabs[0]).get("faz", traced & False), traced
                )
            )
            is_usable.append(result.row.faz_verdict in USABLE_VERDICTS)
            assert not is_usable[-1] or result.row.faz_area_px == pytest.approx(traced.sum(), rel=0.25)
    assert np.mean(scores) >= min_dice
    assert np.mean(is_usable) >= min_usable


def test_density_matches_exact_masks(shared_data):
    for item in load_validation_split(shared_data / "synthetic-octa"):
        row = measure_whole_image(item.read_pixels())
        assert (
            abs(row.vessel_density - item.read_mask("vessels").mean()) <= COVERAGE_FACTOR * row.expected_error
        )


@pytest.mark.parametrize("name", ["coips", "rossa"])
def test_export_settings_change_a_real_density_less_than_a_repeat_scan(shared_data, name):
    image = load_validation_split(shared_data / name)[-1].read_pixels()
    variants = image, to_float32(image) ** 0.6, to_float32(image) ** 1.6, resize_image(image, (216, 216))
    assert (
        np.ptp([segment_slab(variant).vessel_map.mean() / 255 for variant in variants]) < DEVICE_REPEATABILITY
    )
