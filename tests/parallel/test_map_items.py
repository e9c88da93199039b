import os
import shutil
import subprocess
import sys
from itertools import count, islice

import pytest

from octgauge.core.errors import OctgaugeError, ReadError, SettingsError
from octgauge.core.reasons import Reason
from octgauge.parallel import WorkerDied, map_items
from tests.parallel import jobs


def test_worker_crash_fails_only_its_item():
    results = dict(map_items(jobs.square_unless_seven, range(12), workers=2))
    assert isinstance(results.pop(7), WorkerDied)
    assert results == {n: n * n for n in range(12) if n != 7}


@pytest.mark.skipif(not shutil.which("false"), reason="needs a program that fails at once")
def test_workers_that_cannot_start_end_the_run_instead_of_failing_each_item(monkeypatch):
    monkeypatch.setattr(sys, "executable", shutil.which("false"))
    with pytest.raises(OctgaugeError, match="could not start"):
        list(map_items(abs, range(1000), workers=2))


def test_one_item_or_one_worker_starts_no_process():
    assert dict(map_items(jobs.get_process_id, [0], workers=8)) == {0: os.getpid()}
    assert {pid for _, pid in map_items(jobs.get_process_id, range(3), workers=1)} == {os.getpid()}


def test_worker_exception_keeps_its_attributes():
    with pytest.raises(ReadError, match="cut short") as raised:
        list(map_items(jobs.raise_read_error, [0], isolate=True))
    assert raised.value.reason is Reason.TRUNCATED


def test_items_are_consumed_lazily_and_workers_exit():
    import psutil

    items = count()
    results = map_items(jobs.get_process_id, items, workers=2)
    pids = {pid for _, pid in islice(results, 20)}
    results.close()
    assert next(items) < 40
    assert not any(map(psutil.pid_exists, pids))


def test_script_needs_no_main_guard(tmp_path):
    script = tmp_path / "study.py"
    script.write_text(
        "from octgauge.parallel import map_items\nprint(sorted(map_items(abs, [-1, -2], workers=2)))"
    )
    assert subprocess.check_output([sys.executable, script], text=True).strip() == "[(-2, 2), (-1, 1)]"


def test_zero_workers_is_refused():
    with pytest.raises(SettingsError, match="1 or more"):
        list(map_items(abs, [1], workers=0))
