import cv2
import numpy as np
import pytest

from octgauge.core.errors import DatasetError, SettingsError
from octgauge.inference.session import get_shipped_model_path, load_network
from octgauge.octa.segmentation.vessels import predict_vessel_maps
from octgauge.simulation.phantoms.angiogram import generate_angiogram_phantom
from octgauge.simulation.phantoms.oct import generate_bscan_phantom
from octgauge.training.api import train
from octgauge.triage.classifier import ImageClass, ImageClassifier

pytest.importorskip("torch")


@pytest.fixture(scope="module")
def phantom():
    return generate_angiogram_phantom(1000)


@pytest.fixture
def write_dataset(tmp_path, phantom):
    directory = tmp_path / "angiograms"
    directory.mkdir()
    for name, pixels in (
        ("a", phantom.image),
        ("b", phantom.image),
        ("faz", phantom.faz),
        ("vessels", phantom.vessels > 0.5),
    ):
        cv2.imwrite(str(directory / f"{name}.png"), pixels.astype(np.uint8))

    def write_index(*columns):
        masks = "".join(f",{column}.png" for column in columns)
        rows = ",".join(("image", "split", *columns)), f"a.png,train{masks}", f"b.png,test{masks}"
        (directory / "dataset.csv").write_text("\n".join(rows), encoding="utf-8")
        return directory

    return write_index


def test_new_vessel_model_runs_and_lists_only_its_training_cases(
    write_dataset, phantom, tmp_path, monkeypatch
):
    monkeypatch.setattr(
        "octgauge.training.common.mobilenet.MobileNetEncoder.load_pretrained_weights", lambda _: None
    )
    model = train("vessels", write_dataset("vessels", "faz"), tmp_path / "new.onnx", steps=1, progress=False)
    assert load_network(model).spec.training_cases == ("a",)
    maps = predict_vessel_maps(phantom.image[:200], model=model)
    assert maps.pop("density_error").shape == (16, 26)
    for values in (maps[name] for name in ("perfused", "faz", "large_vessels")):
        assert values.shape == (256, 416)
        assert 0 <= values.min() < values.max() <= 1
    assert sorted(file.name for file in tmp_path.iterdir()) == ["angiograms", "new.onnx"]


def test_adapting_to_faz_outlines_leaves_perfusion_unchanged(write_dataset, phantom, tmp_path):
    output = tmp_path / "adapted.onnx"
    train("vessels", write_dataset("faz"), output, steps=1, start_from="shipped", progress=False)
    shipped, adapted = (predict_vessel_maps(phantom.image, model=model) for model in (None, output))
    assert np.array_equal(shipped["perfused"], adapted["perfused"])
    assert 0 < np.abs(shipped["faz"] - adapted["faz"]).mean() < 0.01
    inherited = load_network(get_shipped_model_path("vessels")).spec.training_cases
    assert set(load_network(output).spec.training_cases) == {"a", *inherited}


def test_epochs_are_refused(write_dataset, tmp_path):
    with pytest.raises(SettingsError, match="has no epochs"):
        train("vessels", write_dataset("faz"), tmp_path / "model.onnx", epochs=1, progress=False)


@pytest.mark.parametrize(("recipe", "message"), [("vessels", "has a mask"), ("triage", "B-scans")])
def test_dataset_without_labels_is_refused(write_dataset, tmp_path, recipe, message):
    with pytest.raises(DatasetError, match=message):
        train(recipe, write_dataset(), tmp_path / "model.onnx", steps=1, progress=False)


def test_adapted_triage_still_tells_the_modalities_apart(write_dataset, phantom, tmp_path):
    directory, bscan = tmp_path / "bscans", generate_bscan_phantom(1000).pixels[0]
    directory.mkdir()
    for patient in range(4):
        cv2.imwrite(str(directory / f"normal-{patient}-1.png"), bscan)
    output = tmp_path / "triage.onnx"
    train("triage", [directory, write_dataset()], output, steps=3, start_from="shipped", progress=False)
    kinds = ImageClassifier(output).predict([bscan, phantom.image])
    assert kinds.argmax(axis=1).tolist() == [ImageClass.BSCAN, ImageClass.ANGIOGRAM]
    assert not np.array_equal(kinds, ImageClassifier().predict([bscan, phantom.image]))
