"""Whatever stops a run, the same command ends with the tables of an uninterrupted one."""

import os
import signal
import subprocess
import sys
import time
from functools import partial
from pathlib import Path

import psutil
import pytest

from octgauge import check
from octgauge.core.errors import OutputError
from octgauge.pipeline import process_scan
from tests.pipeline import user_models
from tests.pipeline.cohorts import COMMAND, generate_line, read_output_files, save_image, write_lines

posix_only = pytest.mark.skipif(sys.platform == "win32", reason="needs signals and resource limits")


def get_model_reference(name):
    return f"{user_models.__file__}:{name}"


@pytest.fixture
def lines(tmp_path):
    """Five scans, of which the fourth has the mark that the tests' models react to."""
    marked = generate_line(5).pixels[0].copy()
    marked[0, 0] = user_models.MARK
    return save_image(write_lines(tmp_path / "lines", 5) / "3.png", marked).parent


def wait_until(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


@posix_only
@pytest.mark.parametrize("stop", ["SIGINT", "SIGKILL"])
def test_interrupted_run_releases_its_lock_and_workers(lines, output, tmp_path, monkeypatch, stop):
    gate = tmp_path / "gate"
    gate.touch()
    monkeypatch.setenv("GATE", str(gate))
    arguments = [
        "check",
        lines,
        "-o",
        output,
        "--workers",
        "1",
        "--model",
        get_model_reference("block_on_marked_image"),
    ]
    # A shell's background job ignores Ctrl-C, and so would its children.
    restore_sigint = partial(signal.signal, signal.SIGINT, signal.SIG_DFL)
    command = [*COMMAND, *arguments]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True, preexec_fn=restore_sigint) as run:
        try:
            wait_until(
                lambda: gate.with_suffix(".reached").exists() and len(list(output.glob("boundaries/*"))) == 3
            )
            children = psutil.Process(run.pid).children()
            with pytest.raises(OutputError, match="Another octgauge run"):
                check(lines, output)
        finally:
            run.send_signal(signal.Signals[stop])
            run.wait(timeout=120)
            gate.unlink()
        printed = run.stderr.read()
    wait_until(lambda: all(not c.is_running() or c.status() == psutil.STATUS_ZOMBIE for c in children))
    assert "Traceback" not in printed
    if stop == "SIGINT":
        assert run.returncode == 130
        assert "same command" in printed
    check(lines, output, model=get_model_reference("block_on_marked_image"), workers=1)
    uninterrupted = check(lines, model=user_models.predict_flat_layers)
    assert read_output_files(output) == read_output_files(uninterrupted.folder)


@posix_only
@pytest.mark.parametrize("max_file_bytes", [100, 40_000])
def test_run_resumes_after_a_full_disk(lines, output, max_file_bytes):
    import resource

    uninterrupted = check(lines)
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (max_file_bytes, limits[1]))
    try:
        with pytest.raises(OutputError, match="Free some space"):
            check(lines, output)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert read_output_files(check(lines, output).folder) == read_output_files(uninterrupted.folder)


def test_locked_table_loses_no_cached_results(lines, output, monkeypatch):
    def replace_unless_open(path, target):
        if target.name == "thickness.csv":
            raise PermissionError(13, "The process cannot access the file")
        os.rename(path, target)  # noqa: PTH104

    with monkeypatch.context() as patch, pytest.raises(OutputError, match=r"thickness\.csv.*Excel.*close it"):
        patch.setattr(Path, "replace", replace_unless_open)
        check(lines, output)
    assert check(lines, output).reused == 5


def test_worker_crash_fails_only_its_file(lines):
    scans = check(lines, model=get_model_reference("crash_on_marked_image"), workers=2).scans
    assert scans.index[scans["verdict"] == "error"].tolist() == [3]
    assert scans["reasons"][3] == "crashed"


def test_model_exception_fails_only_its_scan(lines):
    scans = check(lines, model=user_models.raise_on_marked_image).scans
    assert scans.index[scans["verdict"] == "error"].tolist() == [3]
    assert scans["reasons"][3] == "model_failed"


def test_file_that_killed_the_main_process_is_retried_in_a_worker(lines, output, monkeypatch):
    def end_the_process(*_, **__):
        raise SystemExit

    monkeypatch.setattr(process_scan, "load_scans", end_the_process)  # in this process only
    with pytest.raises(SystemExit):
        check(lines, output, workers=1)
    assert check(lines, output, workers=1).measured == 5


def test_function_model_sees_the_callers_state(lines, monkeypatch):
    monkeypatch.setattr(user_models, "GAP", 7)
    assert check(lines, model=user_models.predict_flat_layers).thickness["thickness_px"].min() == 7


def test_results_do_not_depend_on_the_worker_count(mixed, checked):
    on_two = check(mixed, workers=2)
    assert read_output_files(on_two.folder) == read_output_files(checked.folder)


def test_results_do_not_depend_on_the_thread_count(mixed):
    one, two = (check(mixed / "volume.npy", workers=count) for count in (1, 2))
    assert read_output_files(one.folder) == read_output_files(two.folder)
