"""All of `octgauge check` against its bare networks, on the same cores.

    python -m benchmarks.speed.check_networks DIRECTORY... [--model FILE.onnx]

Each directory is one cohort. A first pass records the inputs of the networks; then the same shapes are run
through the same networks with nothing else, one thread to a core. Start-up is subtracted from `check`.
"""

import argparse
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from unittest.mock import patch

import numpy as np

import octgauge
from benchmarks.speed.timed_runs import time_check, time_start_up
from benchmarks.tables import print_table
from octgauge.inference.session import Network
from octgauge.parallel import count_usable_cores
from octgauge.pipeline.runner import CohortRunner

NetworkCall = tuple[Network, dict[str, np.ndarray]]


def record_network_calls(directory: Path, model: Path | None) -> tuple[int, list[NetworkCall]]:
    """Return the number of scans, and every call of a network that they need."""
    calls: list[NetworkCall] = []
    run_session = Network._run_session
    inputs_by_shape: dict[object, dict[str, np.ndarray]] = {}  # so that memory does not grow with the cohort

    def record_call(network: Network, inputs: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
        shapes = network, *(array.shape for array in inputs.values())
        calls.append((network, inputs_by_shape.setdefault(shapes, inputs)))
        return run_session(network, inputs)

    in_process = patch.object(CohortRunner, "_should_run_in_process", return_value=True)
    with patch.object(Network, "_run_session", record_call), in_process:
        return octgauge.check(directory, model=model, workers=1, report="none").measured, calls


def time_network_calls(calls: list[NetworkCall]) -> float:
    def replay_call(call: NetworkCall) -> None:
        call[0]._run_session(call[1])

    start = time.perf_counter()
    with ThreadPoolExecutor(count_usable_cores()) as threads:
        list(threads.map(replay_call, calls))
    return time.perf_counter() - start


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("directories", type=Path, nargs="+")
    parser.add_argument("--model", type=Path, help="in place of a shipped one, such as the paper's pca-vgg16")
    arguments = parser.parse_args()
    options = ["--model", arguments.model] if arguments.model else []
    with tempfile.TemporaryDirectory() as scratch:
        start = time_start_up(Path(scratch))
    rows = []
    for directory in arguments.directories:
        scans, calls = record_network_calls(directory, arguments.model)
        bare, whole = time_network_calls(calls), time_check([directory], *options).seconds - start
        rows.append([directory.name, scans, 1000 * bare / scans, 1000 * whole / scans, whole / bare])
    print_table(["cohort", "scans", "networks, ms per scan", "check, ms per scan", "ratio"], rows)


if __name__ == "__main__":
    main()
