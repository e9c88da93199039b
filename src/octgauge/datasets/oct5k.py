"""The layout of OCT5k (Arikan et al. 2025), as downloaded."""

from pathlib import Path

from octgauge.core.errors import DatasetError
from octgauge.datasets.index_file import IndexFile

IMAGES = Path("Images", "Images_Manual")
BOUNDARIES = Path("Boundaries", "Boundaries_Manual")


def find_oct5k_root(path: Path) -> Path | None:
    """Return `path`, or the one directory in it that unpacking the archive made; None if it is not OCT5k."""
    roots = [match.parents[1] for match in (*path.glob(str(BOUNDARIES)), *path.glob(f"*/{BOUNDARIES}"))]
    return roots[0] if len(roots) == 1 else None


def read_oct5k_index(root: Path) -> IndexFile:
    """Return the index that a `dataset.csv` in `root` would give."""
    rows = []
    for grading in sorted((root / BOUNDARIES).glob("Grading_*")):
        for file in sorted(grading.rglob("[!.]*.csv")):
            key = file.relative_to(grading)
            rows.append(
                {
                    "image": (IMAGES / key.with_suffix(".png")).as_posix(),
                    "boundaries": file.relative_to(root).as_posix(),
                    "case": "/".join(key.parts[:2]),
                    "group": key.parts[0].split()[0],
                    "split": "",
                }
            )
    if not rows:
        raise DatasetError(f"{root / BOUNDARIES} has no boundary files in directories named Grading_*.")
    return IndexFile(root / "OCT5k", tuple(rows[0]), dict(enumerate(rows, 1)))
