"""Time a command, and sample the memory of it and its workers."""

import os
import sys
import tempfile
import time
from collections.abc import Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import psutil

from benchmarks.speed.inputs import write_copies
from octgauge.parallel import count_usable_cores
from octgauge.simulation.phantoms.oct import generate_bscan_phantom

_SAMPLE_INTERVAL_S = 0.1


@dataclass(frozen=True)
class Cost:
    """Memory is the peak of the largest process, and of all together with shared pages counted once."""

    seconds: float
    largest_mb: float
    total_mb: float
    cpu_seconds: float


def time_command(command: Sequence[object]) -> Cost:
    """Time a command as a shell would run it: with cached bytecode and no limit on its threads."""
    ignored_suffixes = ("_THREADS", "DONTWRITEBYTECODE")
    environment = {name: value for name, value in os.environ.items() if not name.endswith(ignored_suffixes)}
    peaks = np.zeros(2)
    with tempfile.TemporaryFile() as log, ThreadPoolExecutor(1) as waiter:
        start, cpu_start = time.perf_counter(), _get_children_cpu_seconds()
        process = psutil.Popen([str(part) for part in command], stdout=log, stderr=log, env=environment)
        ended = waiter.submit(lambda: (process.communicate(), time.perf_counter())[1])
        while wait([ended], _SAMPLE_INTERVAL_S).not_done:
            with suppress(psutil.Error):
                usage = [member.memory_full_info() for member in (process, *process.children(True))]
                proportional = sum(getattr(used, "pss", used.rss) for used in usage)
                peaks = np.maximum(peaks, (max(used.rss for used in usage), proportional))
        if process.returncode:
            log.seek(0)
            raise SystemExit(f"{command} failed:\n{log.read().decode(errors='replace')}")
    return Cost(ended.result() - start, *(peaks / 1e6).tolist(), _get_children_cpu_seconds() - cpu_start)


def _get_children_cpu_seconds() -> float:
    times = os.times()
    return times.children_user + times.children_system


def time_octgauge(*arguments: object, python: str = sys.executable) -> Cost:
    """Time the command line of the octgauge that is installed for `python`."""
    return time_command([python, "-m", "octgauge", *arguments])


def time_check(inputs: Iterable[object], *options: object, python: str = sys.executable) -> Cost:
    """Time a first run, into a new directory."""
    with tempfile.TemporaryDirectory() as output:
        return time_octgauge("check", *inputs, "-o", output, *options, python=python)


def time_start_up(scratch: Path) -> float:
    """Time a run that loads everything in every worker and has next to no work."""
    lines = write_copies(
        scratch / "start-up", generate_bscan_phantom(height=256, width=128).pixels[0], count_usable_cores()
    )
    return min(time_check([lines], "--workers", count_usable_cores()).seconds for _ in range(2))
