from typing import get_args

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from octgauge.core.geometry import Laterality
from octgauge.core.segmentation import BOUNDARY_NAMES, LESION_BOUNDS, LESION_NAMES
from octgauge.simulation.phantoms.oct import (
    Thickening,
    Visit,
    generate_bscan_phantom,
    generate_circle_phantom,
    generate_disc_phantom,
    generate_volume_phantom,
    generate_wide_phantom,
)
from octgauge.simulation.phantoms.retina.diseases import Disease


def compute_thickness_um(phantom, lower=-1):
    return (phantom.boundaries[:, lower] - phantom.boundaries[:, 0]) * phantom.spacing.axial_um


@given(st.integers(0, 2**32), st.sets(st.sampled_from(get_args(Disease)), max_size=2))
def test_boundaries_are_in_order_inside_the_frame_and_repeatable(seed, disease):
    phantom = generate_bscan_phantom(seed, width=48, disease=disease)
    assert (np.diff(phantom.boundaries, axis=1) > 0).all()
    assert phantom.boundaries.min() > 0 and phantom.boundaries.max() < 496
    assert np.array_equal(phantom.pixels, generate_bscan_phantom(seed, width=48, disease=disease).pixels)


def test_steepest_intensity_rise_is_at_the_ilm():
    phantom = generate_bscan_phantom(1)
    rows = phantom.boundaries[0, 0].round().astype(int) + np.arange(-6, 6)[:, None]
    profile = np.take_along_axis(phantom.pixels[0], rows, axis=0).mean(axis=1)
    assert np.diff(profile).argmax() == 5


def test_pit_is_at_fovea_mm_and_has_a_healthy_thickness():
    thickness = compute_thickness_um(generate_volume_phantom(bscans=13, width=60, fovea_mm=(0.55, -1)))
    assert np.unravel_index(thickness.argmin(), thickness.shape) == (4, 35)
    assert 200 < thickness.min() < 260 and 310 < thickness.max() < 380


@pytest.mark.parametrize(("eye", "nasal"), [(Laterality.OD, -1), (Laterality.OS, 0)])
def test_nerve_fibres_thicken_towards_the_disc(eye, nasal):
    ilm, lower = generate_bscan_phantom(width=64, laterality=eye).boundaries[0, :2]
    assert (lower - ilm)[nasal] > 2 * (lower - ilm)[-1 - nasal]


def test_edema_swells_the_retina_and_drusen_lift_the_epithelium():
    healthy, edema, drusen = (
        generate_bscan_phantom(3, width=128, disease=d) for d in (None, "edema", "drusen")
    )
    assert (compute_thickness_um(edema) - compute_thickness_um(healthy)).max() > 140
    assert (healthy.boundaries - drusen.boundaries)[0, 6].max() > 6
    assert np.array_equal(healthy.boundaries[0, 7], drusen.boundaries[0, 7])


@pytest.mark.parametrize(
    ("disease", "lesion"),
    [
        ("edema", "irf"),
        ("cysts", "irf"),
        ("severe_edema", "irf"),
        ("subretinal_fluid", "srf"),
        ("hyperreflective_material", "shrm"),
        ("drusen", "sub_rpe"),
        ("rpe_detachment", "sub_rpe"),
    ],
)
def test_lesion_mask_lies_between_its_boundaries(disease, lesion):
    phantom = generate_bscan_phantom(2, width=128, disease=disease)
    assert np.unique(phantom.lesions).tolist() == [0, LESION_NAMES.index(lesion) + 1]
    rows, columns = np.nonzero(phantom.lesions[0])
    upper, lower = (
        phantom.boundaries[0, BOUNDARY_NAMES.index(name), columns] for name in LESION_BOUNDS[lesion]
    )
    assert ((upper < rows + 0.5) & (rows + 0.5 < lower)).all()


def test_fluid_mask_has_the_height_that_the_retina_gains():
    healthy, diseased = (generate_bscan_phantom(4, width=128, disease=d) for d in (None, "subretinal_fluid"))
    gained_px = (healthy.boundaries - diseased.boundaries)[0, 0]
    np.testing.assert_allclose((diseased.lesions[0] > 0).sum(axis=0), gained_px, atol=1.6)


def test_severe_edema_hides_the_pit():
    thickness_um = compute_thickness_um(generate_bscan_phantom(width=65, disease="severe_edema"))[0]
    assert thickness_um[32] > 600 and thickness_um[32] > thickness_um[[24, 40]].mean()


@pytest.mark.parametrize("eye", list(Laterality))
def test_circle_is_tsnit_and_agrees_with_the_disc_cube(eye):
    temporal, superior, nasal, inferior = compute_thickness_um(
        generate_circle_phantom(width=4, diameter_mm=4, laterality=eye), lower=1
    )[0]
    assert min(superior, inferior) > 1.3 * max(temporal, nasal)
    cube = generate_disc_phantom(bscans=3, width=3, field_height_mm=4, laterality=eye)
    cube_um = compute_thickness_um(cube, lower=1)
    horizontal = [temporal, nasal] if eye is Laterality.OD else [nasal, temporal]
    np.testing.assert_allclose(
        [*cube_um[[0, 2], 1], *cube_um[1, [0, 2]]], [superior, inferior, *horizontal], rtol=1e-3
    )
    assert np.isnan(cube.boundaries[1, :, 1]).all()


def test_wide_scan_has_no_boundaries_at_disc_mm():
    phantom = generate_wide_phantom(bscans=19, width=48, height=128, axial_um=15, laterality=Laterality.OS)
    bscans, columns = np.nonzero(np.isnan(phantom.boundaries[:, 0]))
    assert ((columns.mean() - 23.5) / 4, (bscans.mean() - 9) / 2) == pytest.approx(phantom.disc_mm, abs=0.15)
    assert phantom.disc_mm[0] < 0 < phantom.fovea_mm[0]


def test_follow_up_visit_is_the_same_eye_moved_and_thickened():
    def generate_map(**visit):
        options = {"bscans": 13, "width": 13, "field_mm": 6.5, "field_height_mm": 6, "disease": "cysts"}
        return compute_thickness_um(generate_volume_phantom(5, height=64, visit=Visit(**visit), **options))

    baseline = generate_map()
    np.testing.assert_allclose(
        generate_map(number=1, shift_mm=(0.5, 1))[2:, 1:], baseline[:-2, :-1], atol=0.01
    )
    np.testing.assert_allclose(generate_map(number=1, rotation_deg=90), np.rot90(baseline, -1), atol=0.01)
    change = generate_map(number=2, thickening=Thickening(peak_um=30, centre_mm=(1, -0.5))) - baseline
    assert change[5, 8] == pytest.approx(30, abs=0.01) and change[0, 0] == pytest.approx(0, abs=0.01)
