"""The `train` command: a recipe by name, on any number of datasets."""

import os
from collections.abc import Sequence
from importlib.util import find_spec
from pathlib import Path
from pkgutil import resolve_name

from octgauge.core.errors import DatasetError, ModelError, OctgaugeError, OutputError, SettingsError
from octgauge.inference.session import WEIGHTS_DIRECTORY, get_shipped_model_path, load_network
from octgauge.oct.segmentation.loader import SHIPPED
from octgauge.training.common.options import TrainOptions

RECIPES = {
    "layers": "layers.recipe:train",
    "unet": "baselines.unet:train",
    "artifacts": "artifacts.recipe:train",
    "vessels": "vessels.recipe:train",
    "triage": "triage.recipe:train",
    "pca-vgg16": "baselines.aroma_recipe:train_pca_vgg16",
    "six-channel": "baselines.aroma_recipe:train_six_channel",
}
PathLike = str | os.PathLike[str]


def train(
    recipe: str,
    datasets: PathLike | Sequence[PathLike],
    output: PathLike,
    *,
    steps: int | None = None,
    epochs: int | None = None,
    seed: int | None = None,
    start_from: PathLike | None = None,
    progress: bool = True,
) -> Path:
    """Train a model and write it as an ONNX file. The same call resumes an interrupted run.

    Parameters
    ----------
    recipe
        A key of `RECIPES`.
    datasets
        One or several directories to learn from.
    output
        The model file. An existing one is replaced only if octgauge wrote it.
    steps, epochs, seed
        Replace the recipe's own values. A recipe that generates its samples refuses `epochs`.
    start_from
        A model of the same recipe to adapt, or `shipped`.
    progress
        Whether to show progress on standard error.

    Returns
    -------
    Path
        `output`.
    """
    recipe = recipe.lower()
    if recipe not in RECIPES:
        raise SettingsError(f"There is no recipe '{recipe}'. Choose from {', '.join(RECIPES)}.")
    for name, value, minimum in (("steps", steps, 1), ("epochs", epochs, 1), ("seed", seed, 0)):
        if value is not None and value < minimum:
            raise SettingsError(f"{name} must be at least {minimum}, got {value}.")
    paths = [Path(path) for path in ([datasets] if isinstance(datasets, str | os.PathLike) else datasets)]
    if not paths:
        raise DatasetError("Give at least one dataset.")
    if missing := [path for path in paths if not path.exists()]:
        raise DatasetError(f"There is no dataset at {missing[0]}.")
    options = TrainOptions(
        steps=steps,
        epochs=epochs,
        seed=seed,
        start_from=None if start_from is None else _resolve_start_model(recipe, start_from),
        progress=progress,
    )
    _validate_output(Path(output), options.start_from)
    if not all(find_spec(name) for name in ("torch", "onnx")):
        raise OctgaugeError('Training needs PyTorch. In the octgauge checkout, run: pip install ".[train]"')
    resolve_name(f"octgauge.training.{RECIPES[recipe]}")(paths, Path(output), options)
    return Path(output)


def _resolve_start_model(recipe: str, start_from: PathLike) -> Path:
    path = get_shipped_model_path(recipe) if start_from == SHIPPED else Path(start_from)
    if path.parent == WEIGHTS_DIRECTORY and not path.is_file():
        raise SettingsError(f"No {recipe} model is shipped. Give --from a file.")
    return path


def _validate_output(output: Path, start_model: Path | None) -> None:
    """Refuse now what would fail, or overwrite something, after hours of training."""
    if output.suffix.lower() != ".onnx" or output.is_dir():
        raise SettingsError(f"output must be a file name that ends in .onnx, got {output}.")
    if start_model is not None:
        load_network(start_model)
        if output.exists() and output.samefile(start_model):
            raise SettingsError(
                f"The output would replace {start_model}, which training reads. Choose another name."
            )
    if output.exists() and not _is_own_model(output):
        raise OutputError(f"{output} exists and octgauge did not write it. Choose another name.")
    directory = next(parent for parent in output.absolute().parents if parent.exists())
    if not directory.is_dir() or not os.access(directory, os.W_OK):
        raise OutputError(f"Cannot write into {directory}.")


def _is_own_model(path: Path) -> bool:
    try:
        return bool(load_network(path).spec.task)
    except ModelError:
        return False
