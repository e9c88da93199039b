"""`crashtest --modality octa`, against densities computed apart from it."""

import numpy as np
import pandas as pd
import pytest
from PIL import Image

from octgauge import crashtest
from octgauge.core.errors import ModelError, SettingsError
from octgauge.simulation.phantoms.angiogram import generate_angiogram_phantom

IMAGE = generate_angiogram_phantom(0).image


@pytest.fixture(scope="module")
def dataset(tmp_path_factory):
    directory = tmp_path_factory.mktemp("angiograms")
    for index in range(4):
        Image.fromarray(np.rot90(IMAGE, index)).save(directory / f"{index}.png")
    sheet = {"image": [f"{index}.png" for index in range(4)], "case": list("abcd"), "shadow": [0, 1, 0, 3]}
    pd.DataFrame(sheet).to_csv(directory / "dataset.csv", index=False)
    return directory


def test_users_model_is_scored_by_case_on_the_clean_images(dataset, tmp_path):
    densities = []

    def threshold_image(image):
        densities.append((image > 0.4).mean())
        return np.stack([image > 0.4, np.hypot(*(np.indices(image.shape) - 150)) < 20])

    result = crashtest(
        dataset, tmp_path, model=threshold_image, modality="octa", families="shadow", report=False
    )
    expected = np.reshape(densities[1:], (3, 10))  # after the trial; case d has an artifact already
    assert result.evaluations["vessel_density"].tolist() == pytest.approx(expected.ravel())
    tests = result.tests.set_index(["severity", "outcome"])
    assert tests.loc[(3, "vessel_density"), "mean_change"] == pytest.approx(
        (expected[:, -3:] - expected[:, :1]).mean()
    )
    assert tests.loc[(3, "vessel_density"), "p"] < 0.05 and tests.loc[(3, "faz_area_percent"), "p"] == 1
    errors = np.abs(expected[:, 1:] - expected[:, :1]).reshape(3, 3, 3).mean(axis=(0, 2))
    assert result.limits["first_failed"].item() == 1 + np.argmax(errors >= 0.02)
    caught = result.detection.query("outcome == 'caught'").set_index("severity")["mean"]
    assert caught[3] == pytest.approx(result.evaluations.query("severity == 3")["caught"].mean())


def test_threshold_method_and_wrong_device_outline_get_a_report(tmp_path):
    result = crashtest(IMAGE, tmp_path, model="otsu", modality="octa", families="faz_segmentation", workers=1)
    assert result.limits[["model", "last_passed", "density_error"]].to_numpy().tolist() == [["otsu", 3, 0]]
    assert result.evaluations.query("severity > 0")["caught"].notna().all()
    assert "otsu passes every grade" in result.report.read_text("utf-8")


@pytest.mark.parametrize(
    "option", [{"ladder": "harsh"}, {"margin_px": 1}, {"ignore_label": 0}, {"stack": True}]
)
def test_options_for_bscans_are_refused(tmp_path, option):
    with pytest.raises(SettingsError, match="applies to B-scans"):
        crashtest(IMAGE, tmp_path, modality="octa", **option)


def test_wrong_output_shape_stops_the_study_before_anything_is_written(tmp_path):
    with pytest.raises(ModelError, match="must return a vessel mask"):
        crashtest(IMAGE, tmp_path / "out", model=lambda image: image[:5], modality="octa")
    assert not (tmp_path / "out").exists()
