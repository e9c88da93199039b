"""Apply one function to many items, wherever the user asked for it to run."""

import sys
from collections.abc import Callable, Generator, Iterable, Sized
from contextlib import closing
from typing import TypeVar

from octgauge.core.errors import SettingsError
from octgauge.inference.session import set_thread_count
from octgauge.parallel.cores import count_usable_cores
from octgauge.parallel.outcome import WorkerDied
from octgauge.parallel.progress import show_progress

Item = TypeVar("Item")
Result = TypeVar("Result")


def map_items(
    function: Callable[[Item], Result],
    items: Iterable[Item],
    *,
    workers: int | None = None,
    scheduler: str | None = None,
    progress: str | None = None,
    total: int | None = None,
    isolate: bool = False,
) -> Generator[tuple[Item, Result | WorkerDied], None, None]:
    """Apply `function` to each item, holding only a few items and results at a time.

    Parameters
    ----------
    function
        Picklable. An exception that it raises ends the run.
    items, total
        The items, and their number if they have no length.
    workers
        The number of processes; by default the usable cores. With 1, the work stays in this process.
    scheduler
        The address of a Dask scheduler, to use in place of local processes.
    progress
        The label of a progress display.
    isolate
        Use a worker process even if one process is enough.

    Yields
    ------
    tuple
        An item and its result, or `WorkerDied`, in the order of completion.
    """
    if workers is not None and workers < 1:
        raise SettingsError(f"workers must be 1 or more, got {workers}.")
    total = len(items) if isinstance(items, Sized) else total
    if total == 0:
        return
    core_count = workers or count_usable_cores()
    workers = min(core_count, total or sys.maxsize)
    thread_count = max(1, min(core_count, count_usable_cores()) // workers)  # few items share all the cores
    results: Generator[tuple[Item, Result | WorkerDied], None, None]
    if scheduler:
        from octgauge.parallel.dask import map_on_cluster

        results = map_on_cluster(function, iter(items), scheduler)
    elif workers > 1 or isolate:
        from octgauge.parallel.local import map_in_processes

        results = map_in_processes(function, iter(items), workers, thread_count)
    else:
        set_thread_count(thread_count)
        results = ((item, function(item)) for item in items)
    with closing(results), show_progress(progress, total) as advance:
        for pair in results:
            yield pair
            advance()
