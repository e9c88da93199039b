"""Record and replay the outputs of a network whose outputs are small, such as a classifier's."""

import hashlib
import json
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

import numpy as np

Arrays = dict[str, np.ndarray]


class OutputMemo:
    """The outputs of the network for `task`, by a digest of its inputs. The caller keys it by the model."""

    def __init__(self, task: str, serialized: bytes | None = None) -> None:
        self.task = task
        self._previous: dict[str, dict[str, Any]] = json.loads(serialized or b"{}")
        self._used: dict[str, dict[str, Any]] = {}

    def predict(self, inputs: Mapping[str, np.ndarray], run_network: Callable[[], Arrays]) -> Arrays:
        """Return the recorded outputs for `inputs`; if there are none, record those of `run_network`."""
        digest = hashlib.sha256()
        for array in inputs.values():
            digest.update(str(array.shape).encode() + array.tobytes())
        key = digest.hexdigest()[:32]
        self._used[key] = self._previous.get(key) or {
            name: (array.tolist(), array.dtype.name) for name, array in run_network().items()
        }
        return {name: np.array(values, dtype) for name, (values, dtype) in self._used[key].items()}

    def encode_outputs(self) -> bytes:
        """Return the entries that were used, for a later `OutputMemo`."""
        return json.dumps(self._used).encode()

    @contextmanager
    def intercept_predictions(self) -> Iterator[None]:
        """Route this thread's predictions for `task` through the memo while the block runs."""
        token = ACTIVE_MEMO.set(self)
        try:
            yield
        finally:
            ACTIVE_MEMO.reset(token)


ACTIVE_MEMO: ContextVar[OutputMemo | None] = ContextVar("active_memo", default=None)
