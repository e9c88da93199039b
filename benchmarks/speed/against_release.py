"""Each command beside an earlier release, on the same inputs in one run.

    python -m benchmarks.speed.against_release RELEASE_PYTHON [--heyex DIR] [--jobs cubes,fda] [--inputs DIR]

RELEASE_PYTHON is the interpreter of an environment that has octgauge 0.1.0. The two versions take turns, and
each figure is the median of the repeats. Memory is the peak of all processes, with shared pages counted once.
"""

import argparse
import sys
import tempfile
import time
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cache, partial
from pathlib import Path
from statistics import median

from benchmarks.speed.inputs import CUBE_COUNT, CUBE_SPACING, VOLUME_SPACING, obtain_input
from benchmarks.speed.timed_runs import Cost, time_check, time_command, time_octgauge
from benchmarks.tables import print_table

MAX_REPEATS = 7
# A second call, in a process that has loaded everything. It writes its own wall and CPU time.
WARM_CALL = """import octgauge, os, pathlib, sys, time
octgauge.check(sys.argv[1], spacing=sys.argv[2])
start, cpu_start = time.perf_counter(), sum(os.times()[:4])
octgauge.check(sys.argv[1], spacing=sys.argv[2])
pathlib.Path(sys.argv[3]).write_text(f"{time.perf_counter() - start} {sum(os.times()[:4]) - cpu_start}")"""

Timer = Callable[[str], Cost]  # takes the interpreter


def define_jobs(scratch: Path, input_root: Path, heyex: Path | None) -> dict[str, tuple[str, Timer]]:
    """Return each job's label and timer, by its name for `--jobs`."""
    get_input = partial(obtain_input, input_root)

    def create_directory() -> Path:
        return Path(tempfile.mkdtemp(dir=scratch))

    def bind_check(name: str, *options: str, file: str = "") -> Timer:
        return lambda python: time_check([get_input(name) / file], *options, python=python)

    def time_warm_call(name: str, file: str, spacing: str, python: str) -> Cost:
        log = create_directory() / "seconds"
        cost = time_command([python, "-c", WARM_CALL, get_input(name) / file, spacing, log])
        seconds, cpu_seconds = map(float, log.read_text().split())
        return replace(cost, seconds=seconds, cpu_seconds=cpu_seconds)

    def time_repeat_run(python: str) -> Cost:
        command = "check", get_input("volumes"), "-o", create_directory()
        time_octgauge(*command, "--spacing", VOLUME_SPACING, python=python)
        changes = "--spacing", "3.87x11.7x120", "--grid", "scan", "--laterality", "OS"
        return time_octgauge(*command, *changes, python=python)

    @cache
    def check_lines(python: str) -> Path:
        output = create_directory()
        time_octgauge("check", get_input("lines"), "-o", output, "--export", "csv", python=python)
        return output

    def time_review(python: str) -> Cost:
        reviews = create_directory() / "reviews.csv"
        scan_ids = [file.stem for file in sorted((check_lines(python) / "boundaries").iterdir())[::10]]
        reviews.write_text("scan_id,reviewer,decision\n" + "".join(f"{i},first,accept\n" for i in scan_ids))
        return time_octgauge("review", check_lines(python), reviews, python=python)

    def time_evaluate(python: str) -> Cost:
        dataset = check_lines(sys.executable) / "export"
        return time_octgauge("evaluate", dataset, "-o", create_directory(), python=python)

    def time_degrade(python: str) -> Cost:
        options = "--family", "speckle", "--severity", 3, "-o", create_directory() / "degraded.png"
        return time_octgauge("degrade", get_input("line") / "0.png", *options, python=python)

    cube_spacing, field_width = ("--spacing", CUBE_SPACING), ("--field-mm", "3")
    return {
        "volumes": (
            ("six HEYEX volumes", lambda python: time_check([heyex], python=python))
            if heyex
            else ("six volumes of 49 B-scans", bind_check("volumes", "--spacing", VOLUME_SPACING))
        ),
        "cubes": (f"{CUBE_COUNT} cubes of 128 x 1024 x 512", bind_check("cubes", *cube_spacing)),
        "fda": ("the same as Topcon FDA, compressed 10:1", bind_check("fda")),
        "lossless-fda": ("the same as Topcon FDA, lossless", bind_check("lossless-fda")),
        "cube": ("one cube", bind_check("cubes", *cube_spacing, file="0.npy")),
        "line": ("one B-scan", bind_check("line")),
        "lines": ("200 B-scans", bind_check("lines")),
        "angiogram": ("one angiogram of 320 px", bind_check("angiogram", *field_width)),
        "angiograms": ("100 angiograms of 320 px", bind_check("angiograms", *field_width)),
        "large-angiograms": ("20 angiograms of 1024 px", bind_check("large-angiograms", *field_width)),
        "repeat": ("six volumes again, with another grid, spacing and eye", time_repeat_run),
        "line-call": ("one B-scan, Python call", partial(time_warm_call, "line", "0.png", "3.87x11.7")),
        "cube-call": ("one cube, Python call", partial(time_warm_call, "cubes", "0.npy", CUBE_SPACING)),
        "review": ("`review`, 200 scans", time_review),
        "evaluate": ("`evaluate`, 200 B-scans", time_evaluate),
        "degrade": ("`degrade`, one B-scan", time_degrade),
        "demo": ("`demo`", lambda python: time_octgauge("demo", "-o", create_directory(), python=python)),
    }


def compare_versions(timer: Timer, pythons: Sequence[str], min_seconds: float) -> list[float]:
    """Return the wall time of each version, the ratios of wall and CPU time, and each version's memory."""
    runs, deadline = [], time.perf_counter() + min_seconds
    while not runs or (len(runs) < MAX_REPEATS and time.perf_counter() < deadline):
        runs.append([timer(python) for python in pythons])
    seconds, cpu_seconds, megabytes = (
        [median(getattr(cost, field) for cost in costs) for costs in zip(*runs, strict=True)]
        for field in ("seconds", "cpu_seconds", "total_mb")
    )
    return [*seconds, seconds[0] / seconds[1], cpu_seconds[0] / cpu_seconds[1], *map(round, megabytes)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("release_python")
    parser.add_argument("--heyex", type=Path, help="HEYEX XML exports, in place of phantom volumes")
    parser.add_argument("--jobs", help="names separated by commas; by default all")
    parser.add_argument("--inputs", type=Path, help="keeps the generated inputs for later runs")
    parser.add_argument("--seconds", type=float, default=15, help="repeat each job for this long")
    arguments = parser.parse_args()
    pythons = arguments.release_python, sys.executable
    with tempfile.TemporaryDirectory() as name:
        jobs = define_jobs(Path(name), arguments.inputs or Path(name), arguments.heyex)
        for python in pythons:  # fills the file cache and the release's cache of compiled code
            jobs["line"][1](python)
        selected = (jobs[job] for job in (arguments.jobs.split(",") if arguments.jobs else jobs))
        print_table(
            ["job", "0.1.0, s", "now, s", "times as fast", "in CPU time", "0.1.0, MB", "now, MB"],
            ([label, *compare_versions(timer, pythons, arguments.seconds)] for label, timer in selected),
        )


if __name__ == "__main__":
    main()
