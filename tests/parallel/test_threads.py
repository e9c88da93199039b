import threading

import pytest

from octgauge.inference import session
from octgauge.parallel.threads import map_in_threads


def test_items_run_concurrently_and_return_in_order(monkeypatch):
    monkeypatch.setattr(session, "_thread_count", 2)
    barrier = threading.Barrier(2, timeout=30)

    def double_at_barrier(number):
        barrier.wait()
        return 2 * number

    assert map_in_threads(double_at_barrier, range(6)) == [0, 2, 4, 6, 8, 10]


def test_worker_with_one_core_starts_no_thread(monkeypatch):
    monkeypatch.setattr(session, "_thread_count", 1)
    assert set(map_in_threads(lambda _: threading.get_ident(), range(4))) == {threading.get_ident()}


def test_first_failing_item_raises(monkeypatch):
    monkeypatch.setattr(session, "_thread_count", 2)
    with pytest.raises(ValueError, match="first"):
        map_in_threads(int, ["1", "first", "2", "second"])
