"""An ONNX network with the description that octgauge stores inside it."""

import hashlib
import os
from functools import lru_cache, partial
from pathlib import Path

import numpy as np

from octgauge.core.errors import ModelError
from octgauge.inference.model_spec import METADATA_KEY, parse_model_spec
from octgauge.inference.output_memo import ACTIVE_MEMO

WEIGHTS_DIRECTORY = Path(__file__).parent / "weights"

_thread_count = 0  # 0 lets ONNX Runtime use every core


def set_thread_count(count: int) -> None:
    """Set how many threads each network of this process may use, so that workers do not oversubscribe."""
    global _thread_count
    _thread_count = count


def get_thread_count() -> int:
    """Return the value of `set_thread_count`; 0 means every core."""
    return _thread_count


def get_shipped_model_path(name: str) -> Path:
    """Return the path of the shipped model `name`, such as `layers`."""
    return WEIGHTS_DIRECTORY / f"{name}.onnx"


def compute_model_hash(path: Path) -> str:
    """Return the SHA-256 of a model file."""
    try:
        with path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()
    except OSError as error:
        raise ModelError(f"Cannot open the model {path.name}: {error.strerror}.") from error


class Network:
    """A loaded network. `spec` is empty for a file that octgauge did not write."""

    def __init__(self, path: Path, threads: int) -> None:
        os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # read at import
        import onnxruntime

        onnxruntime.disable_telemetry_events()
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = threads
        options.log_severity_level = 4  # failures reach the user as ModelError
        options.enable_mem_pattern = False  # input shapes vary, so it costs 15 MB and saves no time
        # Spinning threads would take the cores from decoding, other B-scans and the other networks.
        options.add_session_config_entry("session.intra_op.allow_spinning", "0")
        installed = onnxruntime.get_available_providers()
        providers = [name for name in ("CUDAExecutionProvider", "CPUExecutionProvider") if name in installed]
        try:
            self._session = onnxruntime.InferenceSession(path, options, providers=providers)
        except Exception as error:  # ONNX Runtime's errors share no base class
            raise ModelError(f"{path.name} is not an ONNX model that can be run: {error}") from error
        first_input = self._session.get_inputs()[0]
        self._input_name: str = first_input.name
        self.input_shape = tuple(size if isinstance(size, int) else None for size in first_input.shape)
        stored = self._session.get_modelmeta().custom_metadata_map
        self.spec = parse_model_spec(stored.get(METADATA_KEY), path.name)
        self.output_names = tuple(output.name for output in self._session.get_outputs())

    def predict(self, batch: np.ndarray, **other_inputs: np.ndarray) -> dict[str, np.ndarray]:
        """Return the outputs by name. `batch` is the float32 value of the graph's first input."""
        inputs = {self._input_name: batch, **other_inputs}
        memo = ACTIVE_MEMO.get()
        if memo is not None and memo.task == self.spec.task:
            return memo.predict(inputs, partial(self._run_session, inputs))
        return self._run_session(inputs)

    def _run_session(self, inputs: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
        try:
            outputs = self._session.run(None, inputs)
        except Exception as error:
            shape = inputs[self._input_name].shape
            raise ModelError(f"The model failed on an input of shape {shape}: {error}") from error
        return dict(zip(self.output_names, outputs, strict=True))


def load_network(path: Path) -> Network:
    """Return the network in a file, which is loaded once per process and again if the file changes."""
    if not path.is_file():
        raise ModelError(f"There is no model file {path}.")
    stat = path.stat()
    return _load_cached_network(path.absolute(), _thread_count, stat.st_mtime_ns, stat.st_size)


@lru_cache(maxsize=8)
def _load_cached_network(path: Path, threads: int, _modified_ns: int, _size: int) -> Network:
    return Network(path, threads)
