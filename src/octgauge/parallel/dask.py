"""Map over the workers of a Dask cluster."""

import sys
import uuid
from collections.abc import Callable, Generator, Iterator
from concurrent.futures import CancelledError
from itertools import islice
from typing import TYPE_CHECKING, Any

from octgauge.core.errors import OctgaugeError, SettingsError
from octgauge.inference.build_info import compute_build_digest
from octgauge.parallel.cores import limit_threads
from octgauge.parallel.outcome import WorkerDied

if TYPE_CHECKING:
    from distributed import Client

_CONNECT_TIMEOUT_S = 10
_ITEMS_PER_THREAD = 4
_MIN_IN_FLIGHT = 16  # also while the job scheduler has yet to start any worker


def map_on_cluster(
    function: Callable[[Any], Any], items: Iterator[Any], address: str
) -> Generator[tuple[Any, Any], None, None]:
    """Yield (item, result or `WorkerDied`) from the scheduler at `address`, in the order of completion."""
    try:
        from distributed import Client
    except ImportError as error:
        raise SettingsError("--scheduler needs Dask: install octgauge with its cluster extra.") from error
    try:
        client = Client(address, timeout=_CONNECT_TIMEOUT_S, set_as_default=False)
    except (OSError, ValueError) as error:
        raise SettingsError(f"No Dask scheduler answers at {address}: {error}") from error
    with client:
        if not client.nthreads():
            print(f"Waiting for a Dask worker to join {address}.", file=sys.stderr, flush=True)
        try:
            yield from _generate_results(client, function, items)
        except Exception as error:
            if client.status == "running" and not isinstance(error, CancelledError | ConnectionError):
                raise
            raise OctgaugeError(
                f"The Dask scheduler at {address} is gone. Run the command again: finished work is kept."
            ) from error


def _generate_results(
    client: "Client", function: Callable[[Any], Any], items: Iterator[Any]
) -> Iterator[tuple[Any, Any]]:
    from distributed import KilledWorker, as_completed

    def submit_item(item: Any) -> Any:
        # Wrapped, a tuple or a string inside the item cannot be taken for a Dask task or key.
        return client.submit(_Call(function, item).call_function, key=f"octgauge-{uuid.uuid4().hex}")

    running: dict[Any, Any] = {}
    finished = as_completed(loop=client.loop)
    retries = []
    capacity = results_until_recount = 0
    while True:
        if results_until_recount <= 0:
            threads = sum(client.nthreads().values())
            capacity = results_until_recount = max(_MIN_IN_FLIGHT, _ITEMS_PER_THREAD * threads)
        for item in islice(items, max(0, capacity - len(running))):
            future = submit_item(item)
            running[future] = item
            finished.add(future)
        if not running:
            break
        batch = finished.next_batch()
        results_until_recount -= len(batch)
        killed = [f for f in batch if f.status == "error" and isinstance(f.exception(), KilledWorker)]
        retries += [running.pop(future) for future in killed]
        completed = [future for future in batch if future in running]
        try:
            results = client.gather(completed)
        except KilledWorker:  # a result was lost with its worker, and recomputing it failed too
            retries += [running.pop(future) for future in completed]
        else:
            yield from zip([running.pop(future) for future in completed], results, strict=True)
    # Dask fails every item that a dead worker held. Run one at a time, only the faulty one fails again.
    for item in retries:
        try:
            yield item, submit_item(item).result()
        except KilledWorker:
            yield item, WorkerDied("it killed every Dask worker that tried it")


class _Call:
    def __init__(self, function: Callable[[Any], Any], item: Any) -> None:
        self._function, self._item, self._build_digest = function, item, compute_build_digest()

    def call_function(self) -> Any:
        if self._build_digest != compute_build_digest():
            raise SettingsError(
                "A Dask worker has another build of octgauge than this run, so its results could differ. "
                "Start the workers from the same environment."
            )
        limit_threads(1)  # Dask runs one item on each of a worker's threads
        return self._function(self._item)
