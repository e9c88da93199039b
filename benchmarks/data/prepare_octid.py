"""Copy OCTID's B-scans under names that the split by patient understands.

    python -m benchmarks.data.prepare_octid OCT_Journal/data/octid octid

OCTID has no patient IDs, so the number in each file name stands in for one.
"""

import argparse
import re
import shutil
from pathlib import Path

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("source", type=Path, help="the directory with AMD/, CSR/, DR/, MH/ and Normal/")
    parser.add_argument("output", type=Path)
    arguments = parser.parse_args()
    for path in arguments.source.glob("[!.]*/*.jpeg"):
        group, number = path.parent.name, re.sub(r"\D", "", path.stem)
        (arguments.output / group).mkdir(parents=True, exist_ok=True)
        shutil.copy(path, arguments.output / group / f"{group}-{number}-1.jpeg")
