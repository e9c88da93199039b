import shutil

import numpy as np
import pytest
import torch

from octgauge import check, evaluate, train
from octgauge.core.errors import DatasetError, SettingsError
from octgauge.inference.session import get_shipped_model_path, load_network
from octgauge.octa.quality.grader_input import resize_for_grader, standardize_intensity
from octgauge.training.artifacts.network import ArtifactNetwork
from octgauge.training.artifacts.resnet import ResNetEncoder
from octgauge.training.artifacts.samples import Sample, build_example
from octgauge.training.baselines import aroma_networks, aroma_recipe
from octgauge.training.common.export import load_weights
from tests.datasets.graded_sets import get_phantom, write_aroma_replica, write_listed_set


@pytest.fixture(scope="module")
def aroma_dataset(tmp_path_factory):
    return write_aroma_replica(tmp_path_factory.mktemp("aroma"))


@pytest.fixture(scope="module")
def listed_dataset(tmp_path_factory):
    return write_listed_set(tmp_path_factory.mktemp("listed"))


@pytest.fixture(scope="module")
def six_channel_model(aroma_dataset, tmp_path_factory):
    return train(
        "six-channel", aroma_dataset, tmp_path_factory.mktemp("model") / "six.onnx", epochs=25, progress=False
    )


def test_six_channel_separates_poor_scans_of_held_out_patients(six_channel_model, aroma_dataset, tmp_path):
    network = load_network(six_channel_model)
    result = evaluate(aroma_dataset, tmp_path, model=six_channel_model)
    assert network.input_shape[1:] == (6, 256, 256)
    assert set(result.scans.case).isdisjoint(network.spec.training_cases)
    assert (
        result.scans.query("read_poor == 1").p_poor.min() > result.scans.query("read_poor == 0").p_poor.max()
    )


def test_scan_without_the_six_images_is_the_only_error_in_check(six_channel_model, aroma_dataset, tmp_path):
    scans = shutil.copytree(aroma_dataset / "images/P002_V1", tmp_path / "scans")
    shutil.copy(aroma_dataset / "images/P002_V2/P002_V2_SuperficialAngioEnface.png", scans)
    result = check(scans, tmp_path / "out", model=six_channel_model, workers=1)
    assert result.scans.verdict.tolist() == ["sufficient", "error"]
    assert "superficial structure" in result.first_errors[0][1]
    assert result.angiograms.motion.isna().all()


@pytest.mark.parametrize(("source", "channel_count"), [("aroma_dataset", 6), ("listed_dataset", 3)])
def test_pca_vgg16_takes_six_images_or_one_and_works_in_check(
    source, channel_count, request, tmp_path, monkeypatch
):
    # A narrow substitute for the backbone: the real one is a download of 550 MB.
    monkeypatch.setattr(aroma_networks, "_VGG_STAGES", ((4, 1), (4, 1), (4, 1), (512, 1)))
    monkeypatch.setattr(aroma_recipe, "load_imagenet_weights", lambda _: aroma_networks.Vgg16().state_dict())
    directory = request.getfixturevalue(source)
    model = train("pca-vgg16", directory, tmp_path / "pca.onnx", epochs=3, progress=False)
    result = check(min((directory / "images").iterdir()), tmp_path / "out", model=model, workers=1)
    (scan,) = result.angiograms.itertuples()
    assert len(load_network(model).spec.get_parameter("channels")) == channel_count
    assert scan.verdict == ("poor" if scan.p_poor >= 0.5 else "sufficient")


def test_dataset_without_poor_scans_is_refused(listed_dataset, tmp_path):
    directory = shutil.copytree(listed_dataset, tmp_path / "set")
    (directory / "dataset.csv").write_text((listed_dataset / "dataset.csv").read_text().replace(",3,", ",1,"))
    with pytest.raises(DatasetError, match="some that are poor"):
        train("six-channel", directory, tmp_path / "six.onnx")


def test_focal_loss_is_weighted_cross_entropy_that_discounts_easy_scans():
    logits, poor = torch.tensor([2.0, -1.0, 0.5]), torch.tensor([1.0, 1.0, 0.0])
    probability, weights = torch.where(poor == 1, logits, -logits).sigmoid(), torch.tensor([3, 3, 0.5])
    expected = -(weights * (1 - probability) ** 2 * probability.log()).mean()
    assert aroma_recipe.compute_focal_loss(logits, poor, (0.5, 3), 2).item() == pytest.approx(expected.item())


def test_shipped_file_equals_the_network_loaded_from_it():
    image = standardize_intensity(resize_for_grader(get_phantom().image))[None, None]
    model = ArtifactNetwork().eval()
    load_weights(model, get_shipped_model_path("artifacts"))
    with torch.no_grad():
        outputs = model(torch.from_numpy(image))
    for computed, stored in zip(
        outputs, load_network(get_shipped_model_path("artifacts")).predict(image).values(), strict=True
    ):
        np.testing.assert_allclose(stored, computed, atol=0.01)


def test_adapting_moves_the_grades_towards_the_new_readings(listed_dataset, tmp_path):
    directory = shutil.copytree(listed_dataset, tmp_path / "set")
    (directory / "dataset.csv").write_text("image,tilt\nimages/0.png,2\nimages/2.png,2\n")
    adapted = train(
        "artifacts", directory, tmp_path / "own.onnx", start_from="shipped", steps=2, progress=False
    )
    image = standardize_intensity(resize_for_grader(get_phantom().image))[None, None]
    before, after = (load_network(path) for path in (get_shipped_model_path("artifacts"), adapted))
    assert (after.predict(image)["grade_logits"] > before.predict(image)["grade_logits"])[0, 2].all()
    assert set(after.spec.training_cases) > set(before.spec.training_cases)


def test_new_grader_records_its_split(listed_dataset, tmp_path, monkeypatch):
    monkeypatch.setattr(ResNetEncoder, "load_pretrained_weights", lambda _: None)
    spec = load_network(
        train("artifacts", listed_dataset, tmp_path / "new.onnx", steps=1, progress=False)
    ).spec
    assert spec.training_cases == ("eye0", "eye1", "eye2")
    assert spec.split["eye5"] == "test"


@pytest.mark.parametrize("recipe_name", ["artifacts", "six-channel"])
def test_steps_and_epochs_together_are_refused(listed_dataset, tmp_path, recipe_name):
    with pytest.raises(SettingsError, match="either --steps or --epochs"):
        train(recipe_name, listed_dataset, tmp_path / "new.onnx", steps=1, epochs=1, progress=False)


@pytest.mark.parametrize("transposed", [False, True])
def test_location_targets_follow_the_image(transposed):
    sample = Sample(build_example(get_phantom().image, np.zeros((1, 6))), np.random.default_rng(1))
    sample.flip_randomly()
    sample.move_fovea(2)
    sample.add_artifact("shadow", 3)
    sample.is_transposed = transposed
    targets = sample.build_targets()
    image, (x, y) = targets["image"][0], np.rint(320 * (targets["fovea"] + 0.5)).astype(int)
    assert image[y - 8 : y + 8, x - 8 : x + 8].mean() < -0.8
    assert resize_for_grader(image / 10 + 0.5, 20)[targets["regions"][2] > 0.9].mean() < 0.43
