"""A real Dask scheduler and two workers, on loopback."""

import json
import os
import subprocess
import sys
from contextlib import ExitStack, suppress

import psutil
import pytest

from octgauge import check, crashtest
from octgauge.core.errors import OctgaugeError, SettingsError
from octgauge.parallel import WorkerDied, dask, map_items
from tests.parallel import jobs
from tests.pipeline.cohorts import read_output_files, write_lines
from tests.pipeline.test_interruptions import wait_until

distributed = pytest.importorskip("distributed")
DASK = [sys.executable, "-m", "dask"]
ON_LOOPBACK = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]


def kill_process_tree(pid):
    """A Dask worker that is restarting does not end when it is asked to."""
    parent = psutil.Process(pid)
    for process in (parent, *parent.children(recursive=True)):
        with suppress(psutil.NoSuchProcess):
            process.kill()


@pytest.fixture(scope="module")
def scheduler(tmp_path_factory, pytestconfig):
    directory = tmp_path_factory.mktemp("dask")
    scheduler_file = directory / "scheduler.json"
    with ExitStack() as stack, pytest.MonkeyPatch.context() as patch:
        patch.setenv("PYTHONPATH", str(pytestconfig.rootpath), prepend=os.pathsep)
        patch.setenv("DASK_DISTRIBUTED__SCHEDULER__ALLOWED_FAILURES", "0")  # each death costs a restart

        def start_dask(*arguments):
            command = [*DASK, *arguments, *ON_LOOPBACK, "--scheduler-file", scheduler_file]
            process = stack.enter_context(subprocess.Popen(command, cwd=directory, stderr=subprocess.DEVNULL))
            stack.callback(kill_process_tree, process.pid)

        start_dask("scheduler", "--port", "0")
        for _ in range(2):
            start_dask("worker", "--nthreads", "1", "--local-directory", directory)
        wait_until(lambda: scheduler_file.exists() and scheduler_file.read_text().endswith("}"))
        address = json.loads(scheduler_file.read_text())["address"]
        with distributed.Client(address, set_as_default=False) as client:
            client.wait_for_workers(2, timeout=120)
        yield address


def test_cluster_output_equals_local_output(mixed, checked, scheduler):
    on_cluster = check(mixed, scheduler=scheduler)
    assert read_output_files(on_cluster.folder) == read_output_files(checked.folder)


def test_workers_resolve_relative_paths(mixed, scheduler, monkeypatch):
    monkeypatch.chdir(mixed)
    assert check("line 1.png", scheduler=scheduler).scans["modality"].tolist() == ["oct"]


def test_crash_test_on_a_cluster_gives_the_same_evaluations(scheduler, tmp_path):
    ladder = tmp_path / "ladder.json"
    ladder.write_text('{"gaussian": [0.05]}')
    scans = write_lines(tmp_path / "scans", 2)
    crashtest(scans, tmp_path / "here", ladder=ladder, workers=1, report=False)
    crashtest(scans, tmp_path / "there", ladder=ladder, scheduler=scheduler, report=False)
    here, there = ((tmp_path / name / "evaluations.csv").read_bytes() for name in ("here", "there"))
    assert here == there


def test_workers_of_another_build_are_refused(scheduler, monkeypatch):
    monkeypatch.setattr(dask, "compute_build_digest", lambda: "another")
    with pytest.raises(SettingsError, match="another build"):
        list(map_items(abs, [1], scheduler=scheduler))


def test_worker_crash_fails_only_its_item(scheduler):
    results = dict(map_items(jobs.square_unless_seven, range(20), scheduler=scheduler))
    assert isinstance(results.pop(7), WorkerDied)
    assert results == {n: n * n for n in range(20) if n != 7}


def test_scheduler_shutdown_raises_a_clear_error(scheduler):
    """The last test here: it shuts the cluster down."""
    results = map_items(abs, range(1000), scheduler=scheduler)
    next(results)
    distributed.Client(scheduler, set_as_default=False).shutdown()
    with pytest.raises(OctgaugeError, match="is gone"):
        list(results)
