"""The set-up that every recipe shares: seed, starting weights, step count and checkpoint identity."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from torch import nn

from octgauge.core.errors import SettingsError
from octgauge.inference.session import compute_model_hash, load_network
from octgauge.training.common.export import load_weights
from octgauge.training.common.loop import CHECKPOINT_SUFFIX, fit_model, select_device
from octgauge.training.common.options import TrainOptions


@dataclass(frozen=True, kw_only=True)
class TrainingRun:
    """One invocation of a recipe. `identity` must be unchanged for a checkpoint to be resumed."""

    recipe: str
    output: Path
    options: TrainOptions
    seed: int
    identity: str

    @property
    def is_adaptation(self) -> bool:
        return self.options.start_from is not None

    def list_inherited_cases(self) -> tuple[str, ...]:
        """Return the training cases of the `start_from` model."""
        return load_network(self.options.start_from).spec.training_cases if self.options.start_from else ()

    def initialize_model(self, model: nn.Module, *, new_prefixes: tuple[str, ...] = ()) -> None:
        """Load the `start_from` weights, if any, and move `model` to the training device.

        Parameters whose names start with one of `new_prefixes` may be absent from the file.
        """
        if self.options.start_from:
            load_weights(model, self.options.start_from, new_prefixes=new_prefixes)
        model.to(select_device(), memory_format=torch.channels_last)  # type: ignore[call-overload]

    def resolve_step_count(self, default_steps: int, steps_per_epoch: int | None = None) -> int:
        """Return the step count from `steps` or `epochs`; without `steps_per_epoch`, `epochs` is refused."""
        steps, epochs = self.options.steps, self.options.epochs
        if epochs is None:
            return steps or default_steps
        if steps is not None:
            raise SettingsError(f"Give either --steps or --epochs, got steps={steps} and epochs={epochs}.")
        if steps_per_epoch is None:
            raise SettingsError(
                f"The recipe '{self.recipe}' generates its samples, so it has no epochs "
                f"(got epochs={epochs}). Give --steps instead."
            )
        return epochs * steps_per_epoch

    def fit_model(
        self,
        model: nn.Module,
        optimizer: torch.optim.Optimizer,
        compute_loss: Callable[[Any], torch.Tensor],
        *,
        stage: str = "",
        data_identity: object = "",
        **loop_options: Any,
    ) -> list[float]:
        """Call `loop.fit_model` with this run's checkpoint, identity and progress setting.

        Each `stage` has its own checkpoint. `data_identity`, such as a sample count, joins the identity.
        """
        return fit_model(
            model,
            optimizer,
            compute_loss,
            output=self.output.with_name(f"{self.output.name}.{stage}") if stage else self.output,
            identity=f"{self.identity}/{data_identity}",
            progress=self.options.progress,
            **loop_options,
        )

    def remove_checkpoints(self, *stages: str) -> None:
        """Delete the checkpoints that `stages` kept, once the model is written."""
        for stage in stages:
            self.output.with_name(f"{self.output.name}.{stage}{CHECKPOINT_SUFFIX}").unlink(missing_ok=True)


def start_training_run(
    recipe: str, datasets: Sequence[Path], output: Path, options: TrainOptions, *, default_seed: int = 0
) -> TrainingRun:
    """Seed torch and describe the run. Call it before the model is constructed."""
    seed = default_seed if options.seed is None else options.seed
    torch.manual_seed(seed)
    start_hash = compute_model_hash(options.start_from) if options.start_from else ""
    identity = f"{recipe}/{[str(path.resolve()) for path in datasets]}/{seed}/{start_hash}"
    return TrainingRun(recipe=recipe, output=output, options=options, seed=seed, identity=identity)
