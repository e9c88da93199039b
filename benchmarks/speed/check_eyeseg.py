"""`octgauge check` against `eyeseg segment`, per volume, on HEYEX XML exports.

    python -m benchmarks.speed.check_eyeseg EXPORTS --eyeseg PATH/TO/eyeseg [--eyeseg-volumes N]

EXPORTS has a directory per volume. eyeseg (`eyesegpy==1.0.2`) needs Python 3.10, so give it an environment
of its own. It is slow, so by default it gets only the first volume. Each tool's start-up is measured on next
to no input and subtracted.
"""

import argparse
import re
import shutil
import tempfile
from pathlib import Path

from benchmarks.speed.timed_runs import time_check, time_command, time_start_up
from benchmarks.tables import print_table


def copy_for_eyeseg(export: Path, target: Path) -> None:
    """eyeseg expects the eye under <Series>, where these exports do not have it."""
    copy = Path(shutil.copytree(export.parent, target), export.name)
    text = copy.read_bytes()
    eye = re.search(rb"<Laterality>\w+</Laterality>", text)
    assert eye is not None
    copy.write_bytes(text.replace(b"<Series>", b"<Series>" + eye[0], 1))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("exports", type=Path)
    parser.add_argument("--eyeseg", default="eyeseg", help="its executable")
    parser.add_argument("--eyeseg-volumes", type=int, default=1)
    arguments = parser.parse_args()
    exports = sorted(arguments.exports.rglob("*.xml"))
    eyeseg_exports = exports[: arguments.eyeseg_volumes]
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        octgauge_start = time_start_up(scratch)
        octgauge = min((time_check([arguments.exports]) for _ in range(2)), key=lambda cost: cost.seconds)
        (scratch / "eyeseg").mkdir()
        segment = [arguments.eyeseg, "-i", scratch / "eyeseg", "segment"]
        eyeseg_start = min(time_command(segment).seconds for _ in range(2))  # the first fills the file cache
        for number, export in enumerate(eyeseg_exports):
            copy_for_eyeseg(export, scratch / "eyeseg" / str(number))
        eyeseg = time_command(segment)
        if len(list(scratch.rglob("*.eye"))) != len(eyeseg_exports):
            raise SystemExit("eyeseg did not write a result for each volume.")
    octgauge_volume = (octgauge.seconds - octgauge_start) / len(exports)
    eyeseg_volume = (eyeseg.seconds - eyeseg_start) / len(eyeseg_exports)
    octgauge_row = [octgauge_start, octgauge_volume, octgauge.total_mb]
    eyeseg_row = [eyeseg_start, eyeseg_volume, eyeseg.total_mb]
    print_table(
        ["tool", "volumes", "start-up, s", "s per volume", "peak MB"],
        [
            ["octgauge check", len(exports), *octgauge_row],
            ["eyeseg segment", len(eyeseg_exports), *eyeseg_row],
            ["eyeseg / octgauge", "", *(a / b for a, b in zip(eyeseg_row, octgauge_row, strict=True))],
        ],
    )


if __name__ == "__main__":
    main()
