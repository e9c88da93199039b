"""What a user gives as MODEL: `shipped`, an ONNX file, `module:function` or a callable."""

import hashlib
import os
import re
import uuid
from collections.abc import Callable
from pathlib import Path
from typing import Any

from octgauge.core.errors import ModelError
from octgauge.inference.function_import import find_source_file
from octgauge.inference.model_spec import ModelSpec
from octgauge.inference.session import Network, compute_model_hash, get_shipped_model_path, load_network

SHIPPED = "shipped"
_NON_ONNX_SUFFIXES = (".py", ".pt", ".pth", ".ckpt", ".safetensors", ".h5", ".keras")
# A tensor's `location` entry as protobuf stores it, up to the length of the file's name.
_EXTERNAL_DATA_LOCATION = re.compile(rb"\n\x08location\x12([\x01-\x7f])")

Model = str | Path | Callable[..., Any] | None


def resolve_model_path(model: Model, task: str = "layers") -> Path | None:
    """Return the ONNX file that `model` names, or None for a function. `task` selects the shipped model."""
    if model is None or model == SHIPPED:
        return get_shipped_model_path(task)
    if callable(model):
        return None
    if not isinstance(model, str | os.PathLike):
        raise ModelError(
            f"model must be a path, 'module:function' or a callable, got {type(model).__name__}."
        )
    module, _, function = str(model).rpartition(":")
    # C:\model.onnx and C:model.onnx have a colon too.
    is_function = module and function.isidentifier() and not Path(model).is_file()
    return None if is_function else Path(model)


def load_model_network(path: Path) -> Network:
    """Load a user's ONNX file, with advice if it is a model in another format."""
    if path.suffix.lower() in _NON_ONNX_SUFFIXES:
        raise ModelError(f"{path.name} cannot be run as it is. Give an ONNX file, or module:function.")
    return load_network(path)


def read_model_spec(model: Model, task: str = "layers") -> ModelSpec:
    """Return what a model file states about itself; empty for a function or a foreign file."""
    path = resolve_model_path(model, task)
    return ModelSpec() if path is None else load_model_network(path).spec


def get_function_name(function: Callable[..., Any]) -> str:
    """Return the name of a function, of a partial's function, or of a callable object's class."""
    return getattr(getattr(function, "func", function), "__name__", type(function).__name__)


def get_model_name(model: Model) -> str:
    """Return a short name without directories, for tables and reports."""
    if callable(model):
        return get_function_name(model)
    return SHIPPED if model is None else Path(str(model)).name


def to_absolute_reference(model: Model) -> Model:
    """Return the same model, named so that a worker with another working directory finds it."""
    if model is None or model == SHIPPED or callable(model):
        return model
    if path := resolve_model_path(model):
        return path.absolute()
    source = find_source_file(str(model))
    return f"{source}:{str(model).rpartition(':')[2]}" if source else model


def is_picklable(value: object) -> bool:
    """Return whether `value` can be sent to a worker process, as serialised by loky and Dask."""
    import cloudpickle

    try:
        return bool(cloudpickle.dumps(value))
    except Exception:  # a user's object may raise anything
        return False


def compute_model_fingerprint(model: Model, task: str = "layers") -> str:
    """Return a cache key: the hash of an ONNX file with its external weights.

    A function may load its weights from anywhere, so its key is new on every call and matches no earlier run.
    """
    path = resolve_model_path(model, task)
    if path is None:
        return uuid.uuid4().hex
    hashes = [compute_model_hash(file) for file in (path, *_find_external_weights(path))]
    return hashes[0] if len(hashes) == 1 else hashlib.sha256("".join(hashes).encode()).hexdigest()


def _find_external_weights(path: Path) -> list[Path]:
    """torch stores the weights beside the graph, which may be identical after another training."""
    graph = path.read_bytes() if path.is_file() else b""
    names = {
        graph[match.end() : match.end() + match[1][0]] for match in _EXTERNAL_DATA_LOCATION.finditer(graph)
    }
    return [file for name in sorted(names) if (file := path.parent / os.fsdecode(name)).is_file()]
