"""The size of a plain install in a new virtual environment, and the time of its first run.

python -m benchmarks.speed.install
"""

import subprocess
import tempfile
import venv
from pathlib import Path
from statistics import median

from benchmarks.speed.inputs import obtain_input
from benchmarks.speed.timed_runs import time_check
from benchmarks.tables import print_table

ROOT = Path(__file__).parents[2]


def measure_disk_mib(directory: Path) -> int:
    """Count allocated blocks, as `du` does."""
    return round(sum(path.lstat().st_blocks for path in directory.rglob("*")) * 512 / 2**20)


def main() -> None:
    with tempfile.TemporaryDirectory() as name:
        environment, line = Path(name, "venv"), obtain_input(Path(name), "line")
        venv.create(environment, with_pip=True, symlinks=True)
        python = str(environment / "bin" / "python")
        subprocess.run([python, "-m", "pip", "install", "--quiet", ROOT], check=True)
        size_mib = measure_disk_mib(environment)
        first, *later = (time_check([line], python=python).seconds for _ in range(4))
    print_table(
        ["environment, MiB", "first `check` of one B-scan, s", "later runs, s"],
        [[size_mib, first, median(later)]],
    )


if __name__ == "__main__":
    main()
