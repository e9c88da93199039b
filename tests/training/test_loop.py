import pytest
import torch
from torch import nn

from octgauge.training.common import loop
from octgauge.training.common.optimizer import KernelMuon


def run_training(output, *, stop_at=None, identity="data", **options):
    torch.manual_seed(0)
    model, executed_steps = nn.Sequential(nn.Linear(32, 32), nn.Dropout(0.2), nn.Linear(32, 1)), []
    optimizer = KernelMuon(model, 0.01, 0.01)

    def compute_loss(step):
        if step == stop_at:
            raise KeyboardInterrupt
        executed_steps.append(step)
        batch = torch.randn(16, 32, generator=torch.Generator().manual_seed(step))
        return (model(batch) - batch[:, :1]).square().mean()

    schedule = torch.optim.lr_scheduler.LinearLR(optimizer, 1, 0.1, 12)
    options |= {"output": output, "identity": identity, "schedule": schedule, "progress": False}
    loop.fit_model(model, optimizer, compute_loss, steps=12, **options)
    return nn.utils.parameters_to_vector(model.parameters()).detach().cpu(), executed_steps


@pytest.fixture
def interrupted(tmp_path, monkeypatch):
    monkeypatch.setattr(loop, "CHECKPOINT_INTERVAL_S", 0)
    with pytest.raises(KeyboardInterrupt):
        run_training(tmp_path / "model.onnx", stop_at=7)
    return tmp_path / "model.onnx"


def test_resumed_run_equals_an_uninterrupted_one(interrupted, tmp_path):
    weights, steps = run_training(interrupted)
    assert steps == [7, 8, 9, 10, 11]
    assert torch.equal(weights, run_training(tmp_path / "unbroken.onnx")[0])
    assert not list(tmp_path.iterdir())


def test_changed_identity_restarts_from_step_zero(interrupted):
    assert run_training(interrupted, identity="other data")[1] == list(range(12))


def test_early_stopping_keeps_the_best_weights(tmp_path):
    weights, steps = run_training(
        tmp_path / "a.onnx", validate=iter([3, 1, 2, 2, 0]).__next__, early_stopping_rounds=2
    )
    assert steps == [0, 1, 2, 3]
    assert torch.equal(
        weights,
        run_training(tmp_path / "b.onnx", validate=iter([3, 1, 2]).__next__, early_stopping_rounds=1)[0],
    )


def test_finished_stage_with_a_kept_checkpoint_is_not_repeated(tmp_path):
    weights, _ = run_training(tmp_path / "model.onnx", keep_checkpoint=True)
    resumed, executed_steps = run_training(tmp_path / "model.onnx")
    assert executed_steps == []
    assert torch.equal(weights, resumed)
