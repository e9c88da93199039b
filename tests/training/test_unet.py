import numpy as np
import pytest

from octgauge import evaluate, train
from octgauge.inference.session import load_network
from octgauge.oct.segmentation.loader import load_bare_segmenter
from tests.evaluation import replicas

torch = pytest.importorskip("torch")
from octgauge.training.baselines import unet  # noqa: E402
from octgauge.training.common import export, loop  # noqa: E402

EPOCHS = 3


@pytest.fixture(scope="module")
def labelled(tmp_path_factory):
    return replicas.write_set(tmp_path_factory.mktemp("set"), cases=6)


@pytest.fixture(scope="module")
def trained(labelled, tmp_path_factory):
    return train(
        "unet", labelled, tmp_path_factory.mktemp("model") / "unet.onnx", epochs=EPOCHS, progress=False
    )


def test_the_network_has_the_papers_size():
    assert sum(parameter.numel() for parameter in unet.UNet(6).parameters()) == 481_830


def test_training_lowers_the_validation_loss(trained):
    losses = load_network(trained).spec.parameters["validation_losses"]
    assert len(losses) == EPOCHS
    assert losses[-1] < losses[0]


def test_the_onnx_file_agrees_with_torch_at_a_size_that_needs_padding(tmp_path):
    model = unet.UNet(6, mean=0.3).eval()
    metadata = {"boundary_names": replicas.NAMES, "preprocessing": {"pad_multiple": unet.SIZE_MULTIPLE}}
    export.export_onnx(model, torch.zeros(1, 1, 32, 32), tmp_path / "unet.onnx", metadata)
    image = np.random.default_rng(0).random((45, 70), np.float32)
    with torch.no_grad():
        expected = model(torch.from_numpy(np.pad(image, ((0, 3), (0, 2)), "edge"))[None, None])[
            0, :, :45, :70
        ]
    np.testing.assert_allclose(
        load_bare_segmenter(tmp_path / "unet.onnx").predict(image), expected, atol=1e-4
    )


def test_the_split_is_saved_in_the_model_and_reused(labelled, trained, tmp_path):
    split = load_network(trained).spec.split
    assert sorted(split.values()) == ["test", *["train"] * 4, "validation"]
    scored = evaluate(labelled, tmp_path / "test", model=trained, workers=1)
    assert [split[case] for case in scored.cases["case"]] == ["test"]
    everything = evaluate(labelled, tmp_path / "all", model=trained, split="all", workers=1)
    assert any("trained on cases with the names of 4" in note for note in everything.notes)


def test_an_interrupted_training_resumes_and_ends_with_the_same_weights(
    labelled, trained, tmp_path, monkeypatch
):
    monkeypatch.setattr(loop, "CHECKPOINT_INTERVAL_S", 0)
    compute_loss, batches = unet._compute_loss, []

    def interrupt_fourth_batch(model, batch):
        if model.training:
            batches.append(batch)
            if len(batches) == 4:
                raise KeyboardInterrupt
        return compute_loss(model, batch)

    monkeypatch.setattr(unet, "_compute_loss", interrupt_fourth_batch)
    with pytest.raises(KeyboardInterrupt):
        train("unet", labelled, tmp_path / "unet.onnx", epochs=EPOCHS, progress=False)
    resumed = train("unet", labelled, tmp_path / "unet.onnx", epochs=EPOCHS, progress=False)
    assert len(batches) == 2 * EPOCHS + 1
    assert resumed.read_bytes() == trained.read_bytes()
