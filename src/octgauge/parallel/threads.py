"""Map over threads, so that one scan can use the cores that no other scan needs."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

from octgauge.inference.session import get_thread_count
from octgauge.parallel.cores import count_usable_cores

Item = TypeVar("Item")
Result = TypeVar("Result")

_MAX_THREADS = 8  # more would only wait for the GIL


def map_in_threads(function: Callable[[Item], Result], items: Sequence[Item]) -> list[Result]:
    """Apply `function` to each item on this process's share of the cores, and return the results in order.

    `function` must be thread-safe and release the GIL for most of its time. The exception of the first
    failing item is raised.
    """
    thread_count = min(get_thread_count() or count_usable_cores(), _MAX_THREADS, len(items))
    if thread_count <= 1:
        return list(map(function, items))
    with ThreadPoolExecutor(thread_count) as pool:
        return list(pool.map(function, items))
