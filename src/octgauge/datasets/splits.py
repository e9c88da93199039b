"""Training, validation and test splits, by whole cases."""

import zlib
from collections.abc import Mapping

import numpy as np

from octgauge.core.errors import DatasetError
from octgauge.simulation.degradations.ladders import SEED
from octgauge.tabular.cells import is_blank

SPLITS = ("train", "validation", "test")
_SPLIT_ALIASES = {"training": "train", "val": "validation", "valid": "validation", "testing": "test"}


def parse_split(cell: str, location: str) -> str:
    """Return the member of `SPLITS` that a cell names, or "" for a blank. `location` prefixes the error."""
    split = "" if is_blank(cell) else _SPLIT_ALIASES.get(cell.lower(), cell.lower())
    if split not in ("", *SPLITS):
        raise DatasetError(f"{location}: split is {cell!r}, but must be one of {', '.join(SPLITS)}.")
    return split


def split_cases(
    groups: Mapping[str, str], seed: int = SEED, *, fractions: tuple[float, float] = (0.15, 0.15)
) -> dict[str, str]:
    """Assign each case to a split, stratified by group.

    Parameters
    ----------
    groups
        Each case's group. A group of three or more has a case in every split; a smaller one only trains.
    fractions
        The fractions of cases for testing and for validation.
    """
    split_by_case: dict[str, str] = {}
    for group in sorted(set(groups.values())):
        cases = sorted(case for case in groups if groups[case] == group)
        test_count, validation_count = (
            max(1, round(fraction * len(cases))) * (len(cases) >= len(SPLITS)) for fraction in fractions
        )
        splits = ["test"] * test_count + ["validation"] * validation_count
        splits += ["train"] * (len(cases) - len(splits))
        order = np.random.default_rng([seed, zlib.crc32(group.encode())]).permutation(len(cases))
        split_by_case |= {cases[index]: split for index, split in zip(order, splits, strict=True)}
    return dict(sorted(split_by_case.items()))
