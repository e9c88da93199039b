"""Limits against models whose true breaking point is known."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from octgauge import crashtest
from octgauge.core.errors import SettingsError
from octgauge.robustness.layers.limits import Trial, find_limits
from octgauge.simulation.degradations.bscan import FAMILIES
from octgauge.simulation.degradations.conditions import build_conditions
from octgauge.simulation.degradations.ladders import HARSH, STANDARD
from tests.evaluation import replicas


def search_limit(family, ladder, threshold, noise=0.0):
    """Search a model that fails from `threshold` on, with noise that depends on the condition's seed."""
    tried, neutral = [], FAMILIES[family].neutral

    def run_trials(conditions):
        tried.extend(condition.parameter for condition in conditions)
        return [
            Trial(
                condition=condition,
                dice_loss=0.02
                * (condition.parameter - neutral)
                / (threshold - neutral)
                * (1 + noise * np.sin(7 * condition.severity + condition.eight_bit)),
                boundary="ILM",
                boundary_change_px=1,
                example=(None, 1),
            )
            for condition in conditions
        ]

    (limit,) = find_limits(run_trials(build_conditions(ladder, family)[1:]), ladder, run_trials, 3)
    return limit, tried


@given(st.sampled_from(list(FAMILIES)), st.floats(0.01, 1))
def test_limits_were_tried_and_bracket_the_true_threshold(family, fraction):
    neutral = FAMILIES[family].neutral
    threshold = neutral + fraction * 0.999 * (STANDARD.steps[family][-1] - neutral)
    limit, tried = search_limit(family, STANDARD, threshold)
    assert len(tried) <= 8 and limit.first_failed.parameter in tried and neutral not in tried
    assert abs(limit.first_failed.parameter - neutral) >= abs(threshold - neutral) - 1e-9
    if limit.last_passed:
        assert limit.last_passed.parameter in tried
        assert abs(limit.last_passed.parameter - neutral) < abs(threshold - neutral) + 1e-9


@given(st.sampled_from(list(FAMILIES)), st.floats(0.05, 1.5))
def test_ladders_never_contradict_each_other_despite_noise(family, fraction):
    neutral = FAMILIES[family].neutral
    threshold = neutral + fraction * (STANDARD.steps[family][-1] - neutral)
    limits = [search_limit(family, ladder, threshold, noise=0.2)[0] for ladder in (STANDARD, HARSH)]
    passed = [abs(limit.last_passed.parameter - neutral) for limit in limits if limit.last_passed]
    failed = [abs(limit.first_failed.parameter - neutral) for limit in limits if limit.first_failed]
    assert max(passed, default=0) < min(failed, default=np.inf)


def lose_ilm_when_dim(image):
    """Exact down to 0.6 of the signal; below that, the ILM is 8 rows too high."""
    boundaries = replicas.predict_constant(image)
    boundaries[0] -= 8 * (image.max() < 0.6 * replicas.GRAY_LEVELS[-1] / 255)
    return boundaries


@pytest.fixture(scope="module")
def labelled(tmp_path_factory):
    return replicas.write_set(tmp_path_factory.mktemp("set"))


@pytest.mark.parametrize("ladder", ["standard", "harsh"])
def test_limits_table_names_the_bracket_and_the_boundary(labelled, tmp_path, ladder):
    result = crashtest(
        labelled, tmp_path, model=lose_ilm_when_dim, ladder=ladder, families="axial,attenuation", report=False
    )
    assert (
        (tmp_path / "limits.csv")
        .read_text()
        .startswith("model,family,last_passed,first_failed,unit,boundary")
    )
    first, second = result.limits.itertuples()
    assert (first.family, first.unit, first.boundary, first.boundary_change_px) == (
        "attenuation",
        "signal kept",
        "ILM",
        8,
    )
    assert 0.57 < first.first_failed < 0.6 <= first.last_passed < 0.63
    assert np.isnan(second.first_failed) and second.boundary == ""
    assert {first.last_passed, first.first_failed} <= set(result.trials["parameter"])


def test_ladders_agree_for_a_model_that_fails_mid_ladder_and_recovers(labelled, tmp_path):
    def lose_ilm_at_half_signal(image):
        signal = image.max() / (replicas.GRAY_LEVELS[-1] / 255)
        return lose_ilm_when_dim(image) if signal > 0.4 else replicas.predict_constant(image)

    standard, harsh = (
        crashtest(
            labelled,
            tmp_path / ladder,
            model=lose_ilm_at_half_signal,
            ladder=ladder,
            families="attenuation",
            report=False,
        ).limits
        for ladder in ("standard", "harsh")
    )
    assert 0.57 < standard["first_failed"].item() < 0.6
    assert harsh.equals(standard)


def test_model_without_any_overlap_on_clean_scans_passes_nothing(labelled, tmp_path):
    result = crashtest(
        labelled, tmp_path, model=lambda image: np.zeros((5, 20)), families="axial", report=False
    )
    assert result.limits[["last_passed", "first_failed"]].isna().all(axis=None)
    assert "cannot be tested" in result.headline


def test_users_degradation_function_is_bisected_between_its_own_parameters(labelled, tmp_path):
    def dim_image(image, loss, rng):
        image *= 1 - loss
        return image

    limits = crashtest(
        labelled, tmp_path, model=lose_ilm_when_dim, ladder={dim_image: [0.1, 0.9]}, report=False
    ).limits
    assert limits["family"].item() == "dim_image"
    assert 0.3 <= limits["last_passed"].item() <= 0.4 <= limits["first_failed"].item() <= 0.5
    with pytest.raises(SettingsError, match=r"must return .* of shape \(64, 20\)"):
        crashtest(labelled, tmp_path, model=lose_ilm_when_dim, ladder={lambda image, *_: image.T: [1]})


def test_black_band_and_deep_frame_do_not_penalise_a_correct_model(labelled, tmp_path):
    def predict_outside_band(image):
        return np.where(image.any(axis=0), replicas.predict_constant(image), np.nan)

    result = crashtest(labelled, tmp_path, model=predict_outside_band, families="export", report=False)
    assert set(result.evaluations["macro_mae"]) == {0}
