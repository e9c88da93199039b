"""Progress on standard error: a bar on a terminal, and occasional lines in a log such as a cluster job's."""

import sys
from collections.abc import Iterable, Iterator, Sized
from contextlib import contextmanager
from typing import Protocol, TypeVar

Item = TypeVar("Item")

_MAX_LOG_LINES = 20
_MIN_ITEMS_PER_LOG_LINE = 50


class AdvanceProgress(Protocol):
    """Count one finished item. `label` replaces the displayed label."""

    def __call__(self, label: str | None = None) -> None: ...


@contextmanager
def show_progress(label: str | None, total: int | None, *, completed: int = 0) -> Iterator[AdvanceProgress]:
    """Display progress while the block runs, and yield the function that advances it.

    Parameters
    ----------
    label
        The text beside the count; None displays nothing.
    total
        The number of items, if it is known.
    completed
        The number of items that were finished before the block.
    """
    if label is None:
        yield lambda label=None: None
    elif sys.stderr.isatty():
        from tqdm import tqdm

        with tqdm(desc=label, total=total, initial=completed, leave=False, dynamic_ncols=True) as bar:

            def advance_bar(label: str | None = None) -> None:
                if label is not None:
                    bar.set_description_str(label, refresh=False)
                bar.update()

            yield advance_bar
    else:
        yield _ProgressLog(label, total, completed).advance


def track_progress(items: Iterable[Item], label: str | None, total: int | None = None) -> Iterator[Item]:
    """Yield `items` under `show_progress`. `total` defaults to their length."""
    with show_progress(label, len(items) if isinstance(items, Sized) else total) as advance:
        for item in items:
            yield item
            advance()


class _ProgressLog:
    def __init__(self, label: str, total: int | None, completed: int) -> None:
        self._label, self._total, self._completed = label, total, completed
        self._interval = max(_MIN_ITEMS_PER_LOG_LINE, (total or 0) // _MAX_LOG_LINES)

    def advance(self, label: str | None = None) -> None:
        self._completed += 1
        if self._completed % self._interval == 0:
            line = f"{label or self._label}: {self._completed}/{self._total or '?'}"
            print(line, file=sys.stderr, flush=True)
