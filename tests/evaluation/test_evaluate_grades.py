import json
import shutil

import pandas as pd
import pytest
from click.testing import CliRunner

from octgauge import evaluate
from octgauge.cli.app import app
from octgauge.core.errors import SettingsError
from tests.datasets.graded_sets import write_listed_set

AROMA_BALANCED_ACCURACY = 0.7727  # the better of the paper's two models, in its Table 5


@pytest.fixture(scope="module")
def listed(tmp_path_factory):
    return write_listed_set(tmp_path_factory.mktemp("listed"))


def test_one_wrong_reading_is_the_only_error_in_every_table(listed, tmp_path):
    directory = shutil.copytree(listed, tmp_path / "set")
    sheet = pd.read_csv(directory / "dataset.csv")
    sheet.loc[sheet.image == "images/10.png", "tilt"] = 3
    sheet.to_csv(directory / "dataset.csv", index=False)

    result = evaluate(directory, tmp_path / "out", workers=1)

    assert result.headline.startswith("Caught 3 of 4 poor scans, and called 0 of 2 others poor")
    assert pd.read_csv(tmp_path / "out/confusion.csv")["count"].tolist() == [3, 1, 0, 2]
    summary = pd.read_csv(tmp_path / "out/summary.csv").set_index(["positive", "outcome"])
    assert summary.loc["poor", "sensitivity"][["value", "ci_low", "ci_high"]].tolist() == [0.75, 0.5, 1]
    assert summary.loc["not_poor", "precision"].value == pytest.approx(2 / 3)
    assert json.loads((tmp_path / "out/run.json").read_text())["settings"]["split"] == "test"
    assert (tmp_path / "out/figures/confusion_and_roc.pdf").read_bytes().startswith(b"%PDF")


def test_the_command_names_a_broken_image_and_says_that_grades_are_a_models(listed, tmp_path):
    directory = shutil.copytree(listed, tmp_path / "set")
    (directory / "images/3.png").write_bytes(b"not an image")
    sheet = pd.read_csv(directory / "dataset.csv")
    sheet.assign(grader="model-" + sheet.grader).to_csv(directory / "dataset.csv", index=False)

    run = CliRunner().invoke(
        app, ["evaluate", str(directory), "-o", str(tmp_path / "out"), "--split", "all", "--workers", "1"]
    )

    assert run.exit_code == 1
    assert "Left out images/3.png" in run.output
    assert "model-labelled" in run.output
    assert len(pd.read_csv(tmp_path / "out/images.csv")) == 11


def test_two_graders_are_compared_and_options_for_layer_models_are_refused(listed, tmp_path):
    result = evaluate(listed, tmp_path, model={"first": None, "second": "shipped"}, workers=1)
    assert set(result.summary["grader"]) == {"first", "second"}
    assert (result.comparison["value"].dropna() == 0).all()
    with pytest.raises(SettingsError, match="do not apply"):
        evaluate(listed, tmp_path, boundaries="ILM")


@pytest.mark.acceptance
def test_shipped_grader_separates_poor_scans_of_the_rossa_validation_cases(shared_data, tmp_path):
    result = evaluate(shared_data / "rossa", tmp_path, split="validation", workers=1)
    metrics = result.summary.drop_duplicates("outcome").set_index("outcome").value
    assert metrics["balanced_accuracy"] > AROMA_BALANCED_ACCURACY
