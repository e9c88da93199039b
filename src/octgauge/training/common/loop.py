"""The optimization loop of every recipe: progress, checkpoints, resume, and a GPU if there is one."""

import copy
import math
import os
import time
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Any

import cv2
import torch
from torch import nn
from torch.utils.data import DataLoader, Dataset

from octgauge.parallel.progress import show_progress

CHECKPOINT_SUFFIX = ".checkpoint"
CHECKPOINT_INTERVAL_S = 60
LOSS_DISPLAY_INTERVAL = 10  # steps; reading the loss blocks until the GPU is idle
MAX_LOADER_WORKERS = 16


def select_device() -> torch.device:
    return torch.device("cuda" if torch.cuda.is_available() else "cpu")


def create_autocast_context() -> torch.autocast:
    """bfloat16 where the hardware has it; emulated, it is far slower than float32."""
    if torch.cuda.is_available():
        return torch.autocast("cuda", torch.bfloat16, enabled=torch.cuda.is_bf16_supported())
    return torch.autocast("cpu", torch.bfloat16, enabled=torch.cpu._is_avx512_bf16_supported())


class _BatchDataset(Dataset[Any]):
    def __init__(self, draw_batch: Callable[[int], Any]) -> None:
        self._draw_batch = draw_batch

    def __getitem__(self, step: int) -> Any:
        return self._draw_batch(step)


def _prefetch_batches(draw_batch: Callable[[int], Any], steps: range) -> Iterable[Any]:
    """Yield `draw_batch(step)` with arrays as tensors. Beside a GPU, forked workers draw them in advance."""
    use_workers = torch.cuda.is_available() and hasattr(os, "sched_getaffinity")
    worker_count = min(len(os.sched_getaffinity(0)) - 1, MAX_LOADER_WORKERS) if use_workers else 0
    if worker_count:
        cv2.setNumThreads(0)  # OpenCV's thread pool does not survive a fork
    return DataLoader(
        _BatchDataset(draw_batch),
        batch_size=None,
        sampler=steps,
        num_workers=worker_count,
        multiprocessing_context="fork" if worker_count else None,
        generator=torch.Generator(),  # or iterating would advance the global generator on resuming
    )


def _set_training_mode(model: nn.Module, *, freeze_norm: bool) -> None:
    for module in model.modules():
        is_frozen = isinstance(module, nn.BatchNorm2d) and (freeze_norm or not module.weight.requires_grad)
        module.training = not is_frozen


def move_to_device(batch: Mapping[str, torch.Tensor]) -> dict[str, torch.Tensor]:
    """Return the batch as float32 on the training device."""
    return {name: values.to(select_device()).float() for name, values in batch.items()}


def fit_model(
    model: nn.Module,
    optimizer: torch.optim.Optimizer,
    compute_loss: Callable[[Any], torch.Tensor],
    *,
    steps: int,
    output: Path,
    identity: str,
    draw_batch: Callable[[int], Any] = int,
    schedule: torch.optim.lr_scheduler.LRScheduler | None = None,
    validate: Callable[[], float] | None = None,
    validate_every: int = 1,
    early_stopping_rounds: int | None = None,
    clip_norm: float | None = None,
    freeze_norm_from: float = 1.0,
    keep_checkpoint: bool = False,
    progress: bool = True,
) -> list[float]:
    """Train `model` in place, leave it in evaluation mode, and return the validation scores.

    Each step computes `compute_loss(draw_batch(step))`; by default the batch is the step index itself. NumPy
    arrays in a batch arrive as CPU tensors. A batch must depend on the step index alone, so that a resumed
    run equals an uninterrupted one. The checkpoint beside `output` is resumed only if `identity` (the data
    and settings) is unchanged. With `validate` (lower is better) the best weights are kept, and training
    stops early after `early_stopping_rounds` validations without a better score. From the fraction
    `freeze_norm_from` of the steps on, batch normalization uses its running statistics, as it does in
    inference. With `keep_checkpoint`, a finished run leaves one, so that resuming a later stage does not
    repeat this one.
    """
    checkpoint = output.with_name(output.name + CHECKPOINT_SUFFIX)
    checkpoint.parent.mkdir(parents=True, exist_ok=True)
    parts: dict[str, Any] = {"model": model, "optimizer": optimizer}
    if schedule is not None:
        parts["schedule"] = schedule
    state: dict[str, Any] = {"identity": f"{identity}/{steps}", "step": 0, "scores": [], "best": None}
    if checkpoint.exists():
        saved = torch.load(checkpoint, map_location="cpu", weights_only=True)
        if saved["identity"] == state["identity"]:
            state = saved
            torch.set_rng_state(saved["random"])
            for name, part in parts.items():
                part.load_state_dict(saved[name])
    scores: list[float] = state["scores"]
    saved_at, recent_loss = time.monotonic(), math.nan

    def save_checkpoint(next_step: int) -> None:
        state.update({name: part.state_dict() for name, part in parts.items()})
        state.update(step=next_step, loss=recent_loss, random=torch.get_rng_state())
        partial = checkpoint.with_name("partial-" + checkpoint.name)
        torch.save(state, partial)
        partial.replace(checkpoint)

    with show_progress("Training" if progress else None, steps, completed=state["step"]) as advance:
        remaining = range(state["step"], steps)
        for step, batch in zip(remaining, _prefetch_batches(draw_batch, remaining), strict=True):
            _set_training_mode(model, freeze_norm=step >= freeze_norm_from * steps)
            optimizer.zero_grad(set_to_none=True)
            loss = compute_loss(batch)
            loss.backward()
            if clip_norm is not None:
                nn.utils.clip_grad_norm_(model.parameters(), clip_norm)
            optimizer.step()
            if schedule is not None:
                schedule.step()
            if step % LOSS_DISPLAY_INTERVAL == 0:
                recent_loss = (
                    loss.item() if math.isnan(recent_loss) else 0.9 * recent_loss + 0.1 * loss.item()
                )
            advance(f"Training, loss {recent_loss:.4f}")
            if validate is not None and (step + 1) % validate_every == 0:
                model.eval()
                with torch.no_grad():
                    scores.append(validate())
                since_best = len(scores) - 1 - scores.index(min(scores))
                if since_best == 0:
                    state["best"] = copy.deepcopy(model.state_dict())
                if early_stopping_rounds is not None and since_best >= early_stopping_rounds:
                    break
            if time.monotonic() - saved_at >= CHECKPOINT_INTERVAL_S:
                save_checkpoint(step + 1)
                saved_at = time.monotonic()
    if state["best"] is not None:
        model.load_state_dict(state["best"])
    model.eval()
    if keep_checkpoint:
        save_checkpoint(steps)
    else:
        checkpoint.unlink(missing_ok=True)
    return scores
