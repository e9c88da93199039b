import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from octgauge.core.errors import SettingsError
from octgauge.octa.quality.grades import IMAGE_ARTIFACTS
from octgauge.simulation.degradations.angiogram.artifacts import (
    simulate_artifact,
    simulate_artifact_with_mask,
)
from octgauge.simulation.degradations.angiogram.dropout import simulate_capillary_dropout
from tests.datasets.graded_sets import get_phantom

SIZE = 200
SEEDS = range(25)
TEXTURE = np.random.default_rng(0).uniform(0.2, 0.4, (SIZE, SIZE)).astype(np.float32)
RADIUS = np.hypot(*(np.indices((SIZE, SIZE)) + 0.5 - SIZE / 2)) / SIZE
GRID, CENTRE = RADIUS < 0.5, RADIUS < 0.25


def generate_simulations(family, grade, image=TEXTURE):
    return (simulate_artifact_with_mask(image, family, grade, np.random.default_rng(seed)) for seed in SEEDS)


@given(
    st.sampled_from(IMAGE_ARTIFACTS),
    st.integers(0, 3),
    st.integers(32, 150),
    st.integers(32, 150),
    st.integers(0, 999),
)
def test_simulation_is_deterministic_in_range_and_preserves_the_input(family, grade, rows, columns, seed):
    image = TEXTURE[:rows, :columns].copy()
    first, second = (simulate_artifact(image, family, grade, np.random.default_rng(seed)) for _ in range(2))
    assert (first.shape, first.dtype) == (image.shape, np.float32)
    assert ((first >= 0) & (first <= 1)).all()
    np.testing.assert_array_equal(first, second)
    np.testing.assert_array_equal(image, TEXTURE[:rows, :columns])
    assert grade > 0 or (first == image).all()


@pytest.mark.parametrize(("grade", "minimum", "maximum"), [(1, 0, 0.01), (2, 0.01, 0.1), (3, 0.1, 1)])
def test_motion_affects_the_rubric_fraction_of_lines(grade, minimum, maximum):
    for _, artifact_mask in generate_simulations("motion", grade):
        assert (
            minimum < max(artifact_mask.mean(), artifact_mask[CENTRE.any(1)].mean() * (grade == 3)) <= maximum
        )


@pytest.mark.parametrize("family", ["shadow", "refractive_shift"])
def test_tenth_of_the_centre_separates_grades_two_and_three(family):
    def compute_affected_fraction(artifact_mask):
        return (artifact_mask[CENTRE] if family == "shadow" else artifact_mask[CENTRE.any(1)]).mean()

    assert all(
        compute_affected_fraction(artifact_mask) <= 0.1
        for _, artifact_mask in generate_simulations(family, 2)
    )
    assert all(
        compute_affected_fraction(artifact_mask) > 0.1 for _, artifact_mask in generate_simulations(family, 3)
    )


def test_grade_one_shadow_darkens_its_mask_outside_the_centre():
    for image, artifact_mask in generate_simulations("shadow", 1):
        assert image[artifact_mask].mean() < 0.7 * TEXTURE[artifact_mask].mean()
        assert not artifact_mask[CENTRE].any()


@pytest.mark.parametrize(("grade", "minimum", "maximum"), [(1, -1, 0), (2, 0, 0.1), (3, 0.1, 1)])
def test_tilt_removes_signal_in_the_rubric_fraction_of_the_area(grade, minimum, maximum):
    for image, _ in generate_simulations("tilt", grade, np.full_like(TEXTURE, 0.5)):
        assert (image < 0.3 * 0.5).mean() > minimum
        assert (image < 0.18 * 0.5).mean() <= maximum


def test_each_grade_of_defocus_keeps_less_of_the_capillaries():
    clean = get_phantom().image.astype(np.float32) / 255

    def extract_detail(image):
        return image - cv2.GaussianBlur(image, (0, 0), 3)

    kept = [
        np.mean(
            [
                np.mean(extract_detail(image) * extract_detail(clean))
                for image, _ in generate_simulations("defocus", grade, clean)
            ]
        )
        for grade in range(4)
    ]
    assert (np.diff(kept) < -0.08 * kept[0]).all()


@pytest.mark.parametrize(("grade", "minimum", "maximum"), [(1, 0.05, 0.1), (2, 0.1, 0.2), (3, 0.2, 0.5)])
def test_decentration_moves_the_fovea_or_cuts_the_retina_as_the_rubric_says(grade, minimum, maximum):
    kinds = set()
    for image, cut in generate_simulations(
        "decentration", grade, np.where(RADIUS < 0.06, np.float32(0), TEXTURE)
    ):
        kinds.add(bool(cut.any()))
        if cut.any():
            assert (cut[GRID].any(), cut[CENTRE].any()) == (grade >= 2, grade == 3)
        else:
            assert minimum < np.hypot(*(np.argwhere(image == 0).mean(0) + 0.5) / SIZE - 0.5) <= maximum
    assert kinds == {True, False}


@pytest.mark.parametrize("grade", range(4))
def test_faz_segmentation_grade_is_the_number_of_wrong_quarters(grade):
    true = RADIUS < 0.12
    angles = np.linspace(0, 2 * np.pi, 360, endpoint=False)

    def sample_ring(mask, radius):
        return mask[tuple((SIZE * (0.5 + radius * f(angles))).astype(int) for f in (np.sin, np.cos))]

    for drawn, _ in generate_simulations("faz_segmentation", grade, true.astype(np.float32)):
        is_wrong = (sample_ring(drawn, 0.1) == 0) | (sample_ring(drawn, 0.14) == 1)
        assert 4 * is_wrong.mean() == pytest.approx(grade, abs=0.1)


def test_disease_closes_capillaries_and_leaves_large_vessels_bright():
    clean = get_phantom().image.astype(np.float32) / 255
    diseased = simulate_capillary_dropout(clean, 0.3, np.random.default_rng(1))
    trunks = cv2.erode(clean, np.ones((3, 3))) > np.quantile(clean, 0.95)
    assert (diseased < 0.6 * clean).mean() > 0.08
    assert diseased[trunks].mean() > 0.9 * clean[trunks].mean()


@pytest.mark.parametrize(
    ("family", "grade", "size", "message"),
    [("fog", 1, 64, "family must be"), ("tilt", 4, 64, "from 0 to 3"), ("tilt", 1, 8, "at least 32")],
)
def test_invalid_parameters_are_refused(family, grade, size, message):
    with pytest.raises(SettingsError, match=message):
        simulate_artifact(TEXTURE[:size, :size], family, grade, np.random.default_rng(0))
