"""Which images of a directory are the B-scans of one volume."""

import re
from collections import Counter
from collections.abc import Sequence
from itertools import pairwise
from pathlib import Path

from octgauge.core.errors import ReadError
from octgauge.core.reasons import Reason

_MIN_SERIES_LENGTH = 5


def select_stack_files(images: Sequence[Path]) -> tuple[Path, ...]:
    """Return a directory's B-scans, without any image that has both another name and another size."""
    if len(images) < 2:
        return ()
    main_series = _select_main_series(images)
    shape = _read_shape(main_series[0])
    if shape is not None and shape[0] > 1:
        return ()  # each multi-page file is a volume already
    named_alike = set(main_series)
    members = [
        file for file in images if file in named_alike or shape is None or _read_shape(file) in (shape, None)
    ]
    return tuple(members) if len(members) > 1 else ()


def is_numbered_series(images: Sequence[Path]) -> bool:
    """Whether most of a directory's images, in natural order, are numbered consecutively and of one size."""
    series = _select_main_series(images)
    steps = _compute_number_steps(series)
    if not steps or steps.count(1) < 0.8 * len(steps):
        return False
    shapes = {_read_shape(file) for file in series[:: max(len(series) // _MIN_SERIES_LENGTH, 1)]}
    return len(shapes) == 1 and (shape := shapes.pop()) is not None and shape[0] == 1


def check_numbering(files: Sequence[Path]) -> None:
    """Raise ReadError if `files` are numbered consecutively except for a few, which are then missing."""
    steps = _compute_number_steps(files)
    missing_count = sum(steps) - len(steps)
    if (
        0 < missing_count <= max(1, len(files) // 5)
        and min(steps) == Counter(steps).most_common(1)[0][0] == 1
    ):
        number = next(number for number, step in enumerate(steps, 1) if step > 1)
        raise ReadError(
            f"The files' numbers skip {missing_count}, first after image {number} of {len(files)}, "
            "so the B-scans would be displaced. Add the missing files, or renumber the others.",
            Reason.MISSING_IMAGE,
        )


def _select_main_series(images: Sequence[Path]) -> list[Path]:
    """Return the largest set of files whose names differ only in their numbers."""
    templates = [re.sub(r"\d+", "#", file.stem.casefold()) for file in images]
    most_common = Counter(templates).most_common(1)[0][0]
    return [file for file, template in zip(images, templates, strict=True) if template == most_common]


def _compute_number_steps(files: Sequence[Path]) -> list[int]:
    """Return the increments of the one number that varies among the names; empty if there is no such one."""
    numbers = [re.findall(r"\d+", file.stem) for file in files]
    counters = [column for column in zip(*numbers, strict=False) if len(set(column)) > 1]
    if len(counters) != 1 or len(files) < _MIN_SERIES_LENGTH:
        return []
    return [int(after) - int(before) for before, after in pairwise(counters[0])]


def _read_shape(file: Path) -> tuple[int, int, int] | None:
    from octgauge.readers.decoding.pages import read_image_shape

    return read_image_shape(file)
