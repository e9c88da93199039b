"""Import a user's `module:function` or `file.py:function`."""

import importlib
import importlib.util
import pkgutil
import sys
from collections.abc import Callable
from functools import lru_cache
from pathlib import Path
from types import ModuleType
from typing import Any

from octgauge.core.errors import ModelError

# The modules that the last model file brought in from its own directory, itself included.
_local_module_names: set[str] = set()


def find_source_file(reference: str) -> Path | None:
    """Return the file that `reference` names, if it gives one or the working directory has one."""
    module = reference.rpartition(":")[0]
    path = Path(module if module.endswith(".py") else f"{module}.py").absolute()
    return path if module.endswith(".py") or path.is_file() else None


def import_function(reference: str, run_id: str = "") -> Callable[..., Any]:
    """Import the function that `reference` names.

    Parameters
    ----------
    reference
        `module:function` or `path/to/file.py:function`.
    run_id
        A file is executed again when it is edited or `run_id` changes, so that each run loads current
        weights.
    """
    try:
        if path := find_source_file(reference):
            function = getattr(_import_file(path, path.read_bytes(), run_id), reference.rpartition(":")[2])
        else:
            if str(Path.cwd()) not in sys.path:  # as under `python -m`; an installed command lacks it
                sys.path.append(str(Path.cwd()))
            function = pkgutil.resolve_name(reference)
    except (Exception, SystemExit) as error:  # importing runs a user's code
        raise ModelError(f"Cannot load {Path(reference).name}: {type(error).__name__}: {error}") from error
    if not callable(function):
        raise ModelError(f"{Path(reference).name} is not a function.")
    return function


@lru_cache(maxsize=8)
def _import_file(path: Path, _source: bytes, _run_id: str) -> ModuleType:
    # Two versions of a model may each have a `network.py` beside them, and each must import its own.
    while _local_module_names:
        sys.modules.pop(_local_module_names.pop(), None)
    importlib.invalidate_caches()
    known_names = set(sys.modules)
    name = path.stem if path.stem not in known_names else f"octgauge_user_{path.stem}"
    spec = importlib.util.spec_from_file_location(name, path)
    assert spec and spec.loader  # true of every name that ends in .py
    module = sys.modules[name] = importlib.util.module_from_spec(spec)
    directory = str(path.parent)
    sys.path.insert(0, directory)
    # Cached bytecode would hide an edit that keeps the file's size, within the same second.
    dont_write_bytecode, sys.dont_write_bytecode = sys.dont_write_bytecode, True
    try:
        spec.loader.exec_module(module)
    finally:
        sys.dont_write_bytecode = dont_write_bytecode
        sys.path.remove(directory)
        if directory not in sys.path:  # for imports inside the function
            sys.path.append(directory)
        _local_module_names.update([name], _find_new_local_modules(path.parent, known_names))
    return module


def _find_new_local_modules(directory: Path, known_names: set[str]) -> list[str]:
    local_names = []
    for name in sys.modules.keys() - known_names:
        package = name.partition(".")[0]
        file = Path(getattr(sys.modules[name], "__dict__", {}).get("__file__") or "")
        is_local = file == directory / f"{package}.py" or file.is_relative_to(directory / package)
        if is_local and package not in known_names:
            local_names.append(name)
    return local_names
