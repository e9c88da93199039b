"""Map over local worker processes.

Each worker has a loky executor of its own, because a crash breaks all the pending work of an executor.
"""

import gc
import os
import signal
import threading
from collections.abc import Callable, Generator, Iterator
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from contextlib import suppress
from itertools import islice
from multiprocessing import Pipe
from multiprocessing.connection import Connection
from queue import SimpleQueue
from typing import Any

from loky import BrokenProcessPool, ProcessPoolExecutor

from octgauge.core.errors import OctgaugeError
from octgauge.parallel.cores import THREAD_VARIABLES, limit_threads
from octgauge.parallel.outcome import WorkerDied

_MAX_ATTEMPTS = 2  # a worker may be killed for another's use of memory
_ITEMS_PER_WORKER = 3  # so that a worker need not wait while the caller handles a result
_POLL_INTERVAL_S = 0.5  # Windows delivers Ctrl-C only between waits
# By default loky restarts a worker that has grown by 300 MB, which one large volume can cause.
_LOKY_ENVIRONMENT = {"LOKY_MAX_MEMORY_LEAK_SIZE": "8e9"}

_worker_function: Callable[[Any], Any]  # set in each worker process


def map_in_processes(
    function: Callable[[Any], Any], items: Iterator[Any], worker_count: int, thread_count: int
) -> Generator[tuple[Any, Any], None, None]:
    """Yield (item, result or `WorkerDied`) in the order of completion."""
    workers = [_Worker(function, thread_count) for _ in range(worker_count)]
    idle_workers: SimpleQueue[_Worker] = SimpleQueue()
    for worker in workers:
        idle_workers.put(worker)

    def process_item(item: Any) -> tuple[Any, Any]:
        worker = idle_workers.get()
        try:
            return item, worker.process_item(item)
        finally:
            idle_workers.put(worker)

    dispatcher = ThreadPoolExecutor(worker_count)
    pending: set[Future[tuple[Any, Any]]] = set()
    try:
        while True:
            free_slots = _ITEMS_PER_WORKER * worker_count - len(pending)
            pending |= {dispatcher.submit(process_item, item) for item in islice(items, free_slots)}
            if not pending:
                return
            done, pending = wait(pending, timeout=_POLL_INTERVAL_S, return_when=FIRST_COMPLETED)
            yield from (future.result() for future in done)
    finally:
        for worker in workers:
            worker.stop_process()
        dispatcher.shutdown(cancel_futures=True)
        for worker in workers:
            # loky takes a tenth of a second to reap a worker, and an idle one can write no more files.
            worker.release_executor(wait=bool(pending))


class _Worker:
    """One process, started on first use and again after a crash."""

    def __init__(self, function: Callable[[Any], Any], thread_count: int) -> None:
        self._function, self._thread_count = function, thread_count
        self._executor: ProcessPoolExecutor | None = None
        self._lock = threading.Lock()
        # The process exits when the sending end closes: in `stop_process`, or if this process is killed.
        self._stop_receiver, self._stop_sender = Pipe(duplex=False)

    def process_item(self, item: Any) -> Any:
        has_started = False
        for _ in range(_MAX_ATTEMPTS):
            try:
                if self._executor is None:
                    self._submit_call(os.getpid).result()
                has_started = True
                return self._submit_call(_call_worker_function, item).result()
            except BrokenProcessPool as error:
                self._executor, cause = None, error
        if not has_started:  # no fault of the item: every other one would fail too
            raise OctgaugeError("A worker process could not start. Try fewer workers.") from cause
        return WorkerDied("the worker process crashed or ran out of memory")

    def stop_process(self) -> None:
        with self._lock:
            self._stop_sender.close()

    def release_executor(self, *, wait: bool) -> None:
        if self._executor is not None:
            self._executor.shutdown(wait)
        self._stop_receiver.close()

    def _submit_call(self, function: Callable[..., Any], *arguments: Any) -> Future[Any]:
        with self._lock:
            if self._stop_sender.closed:
                raise OctgaugeError("The run was stopped.")
            if self._executor is None:
                self._executor = ProcessPoolExecutor(
                    1,
                    initializer=_initialize_worker,
                    initargs=(self._function, self._thread_count, self._stop_receiver),
                    env=dict.fromkeys(THREAD_VARIABLES, str(self._thread_count)) | _LOKY_ENVIRONMENT,
                )
            return self._executor.submit(function, *arguments)


def _initialize_worker(function: Callable[[Any], Any], thread_count: int, stop_receiver: Connection) -> None:
    global _worker_function
    _worker_function = function
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent handles Ctrl-C, and stops its workers
    os.dup2(2, 1)  # what a user's model prints is not the command's output
    threading.Thread(target=_exit_on_close, args=(stop_receiver,), daemon=True).start()
    limit_threads(thread_count)
    gc.freeze()  # without psutil, loky runs a full collection every second


def _exit_on_close(receiver: Connection) -> None:
    with suppress(EOFError, OSError):
        receiver.recv_bytes()
    os._exit(0)


def _call_worker_function(item: Any) -> Any:
    return _worker_function(item)
