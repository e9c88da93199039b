import numpy as np
import pandas as pd
import pytest
import torch
from PIL import Image

import octgauge
from octgauge.core.errors import OutputError, SettingsError
from octgauge.core.geometry import Spacing
from octgauge.datasets.unlabelled import Pool, get_pool
from octgauge.inference.session import get_shipped_model_path, load_network
from octgauge.oct.segmentation.loader import load_segmenter
from octgauge.simulation.phantoms.oct import generate_bscan_phantom
from octgauge.training.common.export import load_weights
from octgauge.training.layers import calibration, trainer
from octgauge.training.layers.network import LayerNetwork
from tests.phantom_sets import write_phantom_set

PHANTOM = generate_bscan_phantom(0, height=256, disease="cysts")


@pytest.fixture(autouse=True)
def small_batches(monkeypatch):
    monkeypatch.setattr(trainer, "CPU_BATCH_SIZE", 1)
    monkeypatch.setattr(calibration, "SAMPLES_PER_SOURCE", 2)


def add_lesion_masks(directory):
    Image.fromarray(PHANTOM.pixels[0]).save(directory / "cysts.png")
    Image.fromarray(PHANTOM.lesions[0]).save(directory / "cysts-mask.png")
    row = {"image": "cysts.png", "lesions": "cysts-mask.png", "case": "edema", "split": "train"}
    table = pd.concat([pd.read_csv(directory / "dataset.csv"), pd.DataFrame([row])])
    table.to_csv(directory / "dataset.csv", index=False)


def test_shipped_file_computes_what_torch_does():
    network = LayerNetwork().eval()
    load_weights(network, get_shipped_model_path("layers"))
    image = PHANTOM.pixels[None, :, 48:208, :128].astype(np.float32) / 255
    with torch.no_grad():
        expected = network(torch.from_numpy(image), torch.from_numpy(image))
    outputs = load_network(get_shipped_model_path("layers")).predict(image, thumbnail=image)
    for actual, reference in zip(outputs.values(), expected, strict=True):
        np.testing.assert_allclose(actual, reference, atol=5e-3)


def test_shipped_model_adapts_to_boundaries_masks_and_unlabelled_images(tmp_path):
    labelled = write_phantom_set(tmp_path / "labelled", ["train", "validation", "test"])
    add_lesion_masks(labelled)
    (unlabelled := tmp_path / "unlabelled").mkdir()
    paths = {get_pool(path): path for path in (unlabelled / f"scan-{number}-1.png" for number in range(40))}
    Image.fromarray(PHANTOM.pixels[0]).save(paths[Pool.TRAINING])
    paths[Pool.TEST].write_text("never decoded")
    model = octgauge.train(
        "layers", [labelled, unlabelled], tmp_path / "own.onnx", steps=2, start_from="shipped", progress=False
    )
    spec, shipped = load_network(model).spec, load_network(get_shipped_model_path("layers")).spec
    assert set(spec.training_cases) == {"eye0", "edema", *shipped.training_cases}
    assert spec.parameters["error_calibration"] != shipped.parameters["error_calibration"]
    result = load_segmenter(model).segment(PHANTOM.pixels, Spacing())
    assert np.abs(result.boundaries - PHANTOM.boundaries).mean() < 1.5
    assert 0.1 < result.expected_error.mean() < 3
    assert (result.lesions == 1).sum() == pytest.approx((PHANTOM.lesions == 1).sum(), rel=0.3)


def test_new_model_trains_from_tracings_alone(tmp_path):
    labelled = write_phantom_set(tmp_path / "labelled", ["train"])
    model = octgauge.train("layers", labelled, tmp_path / "new.onnx", steps=1, progress=False)
    assert load_segmenter(model).names == PHANTOM.names


@pytest.mark.parametrize(
    ("recipe_name", "options", "message"),
    [
        ("layer", {}, "no recipe"),
        ("layers", {"epochs": 2}, "no epochs"),
        ("layers", {"steps": 0}, "steps must be at least 1, got 0"),
    ],
)
def test_unusable_option_is_refused(tmp_path, recipe_name, options, message):
    with pytest.raises(SettingsError, match=message):
        octgauge.train(recipe_name, tmp_path, tmp_path / "new.onnx", **options)


def test_foreign_output_file_is_never_replaced(tmp_path):
    (tmp_path / "foreign.onnx").write_bytes(b"content")
    with pytest.raises(OutputError):
        octgauge.train("layers", tmp_path, tmp_path / "foreign.onnx")
    assert (tmp_path / "foreign.onnx").read_bytes() == b"content"


def test_power_law_fit_recovers_gain_and_exponent():
    rng = np.random.default_rng(0)
    estimates = rng.lognormal(0, 0.8, (2, 20_000))
    errors = np.array([[0.7], [2.0]]) * estimates**1.1 * rng.exponential(1, estimates.shape)
    exponent, gains = calibration.fit_power_law(
        estimates, np.where(rng.random(errors.shape) < 0.1, np.nan, errors)
    )
    assert exponent == pytest.approx(1.1)
    np.testing.assert_allclose(gains, [0.7, 2.0], rtol=0.04)
