"""`evaluate` with several models and with lesion masks, against closed-form values."""

import numpy as np
import pandas as pd
import pytest
from PIL import Image
from scipy import stats

from octgauge import evaluate
from octgauge.core.errors import SettingsError
from octgauge.core.segmentation import LESION_NAMES, OctSegmentation
from octgauge.evaluation import lesions
from tests.evaluation import replicas


def test_two_models_are_compared_on_the_same_cases(tmp_path):
    models = {"exact": replicas.predict_constant, "shifted": replicas.predict_labels}
    result = evaluate(replicas.write_set(tmp_path / "set"), tmp_path / "out", model=models)
    assert result.summary.query("outcome == 'macro_mae'")[["model", "mean"]].to_numpy().tolist() == [
        ["exact", 0],
        ["shifted", 1],
    ]
    row = pd.read_csv(tmp_path / "out/comparison.csv").set_index("outcome").loc["macro_mae"]
    assert (row["model"], row["against"], row["mean_difference"]) == ("shifted", "exact", 1)
    assert row["p"] == pytest.approx(stats.ttest_1samp([0, 1, 2], 0).pvalue)
    evaluate(tmp_path / "set", tmp_path / "out", model=replicas.predict_labels)
    assert not (tmp_path / "out/comparison.csv").exists()


@pytest.mark.parametrize("model", [None, replicas.predict_boundaries])
def test_ignore_label_is_refused_if_no_model_returns_labels(tmp_path, model):
    with pytest.raises(SettingsError, match="ignore_label=2 applies to no model"):
        evaluate(replicas.write_set(tmp_path / "set", 1), tmp_path / "out", model=model, ignore_label=2)


def create_mask(irf_rows, srf_rows=0):
    mask = np.zeros((replicas.HEIGHT, replicas.WIDTH), np.uint8)
    mask[:irf_rows], mask[irf_rows : irf_rows + srf_rows] = 1, 2
    return mask


@pytest.fixture
def lesion_set(tmp_path):
    """Case a has 10 and 30 rows of cysts; case b has 10 rows of subretinal fluid."""
    directory = replicas.write_set(tmp_path / "set", case=list("aab"), lesions=["0.png", "1.png", "2.png"])
    for index, mask in enumerate([create_mask(10), create_mask(30), create_mask(0, 10)]):
        Image.fromarray(mask).save(directory / f"{index}.png")
    return directory


def drop_boundaries(directory):
    index = pd.read_csv(directory / "dataset.csv").drop(columns="boundaries")
    index.to_csv(directory / "dataset.csv", index=False)
    return directory


def test_lesion_only_set_gives_pooled_and_per_case_dice_and_area_errors(lesion_set, tmp_path):
    result = evaluate(drop_boundaries(lesion_set), tmp_path / "out", model=lambda image: create_mask(10))
    mean = result.summary.set_index("outcome")["mean"]
    assert mean["pooled_dice_irf"] == pytest.approx(2 * 20 / (30 + 40))
    assert mean["pooled_dice_fluid"] == pytest.approx(2 * 30 / (30 + 50))
    assert result.cases["dice_irf"].tolist() == pytest.approx([2 * 20 / (20 + 40), 0])
    assert result.cases["area_bias_px_irf"].tolist() == [-10 * replicas.WIDTH, 10 * replicas.WIDTH]
    assert mean["area_error_px_irf"] == 10 * replicas.WIDTH
    assert np.isnan(mean["pooled_dice_shrm"]) and mean["dice_srf"] == 0
    with pytest.raises(SettingsError, match="only lesion masks"):
        evaluate(lesion_set, tmp_path / "out", model=lambda image: create_mask(10), boundaries="ILM")


def test_segmenters_lesions_are_matched_by_name(lesion_set, tmp_path, monkeypatch):
    class ReversedNames:
        def segment(self, bscans, spacing):
            mask = create_mask(10)[None] * np.uint8(len(LESION_NAMES))
            return OctSegmentation((), np.empty(0), lesions=mask, lesion_names=LESION_NAMES[::-1])

    monkeypatch.setattr(lesions, "load_bare_segmenter", lambda *_, **__: ReversedNames())
    result = evaluate(drop_boundaries(lesion_set), tmp_path / "out", model=print)
    assert result.images["dice_irf"].tolist() == [1, 0.5, 0]


def test_model_without_lesion_outputs_is_scored_on_the_boundaries_of_a_mixed_set(lesion_set, tmp_path):
    result = evaluate(lesion_set, tmp_path / "out", model=replicas.predict_labels)
    assert result.images["macro_mae"].tolist() == [0, 1, 2]
    assert any("no lesion outputs" in note for note in result.notes)
