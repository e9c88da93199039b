"""The B-scans of a study, and which split of a labelled set they are."""

import hashlib
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Protocol

import numpy as np

from octgauge.core.errors import DatasetError, ReadError, SettingsError
from octgauge.core.geometry import Spacing
from octgauge.datasets.layers import LabelledScan, LayerSet
from octgauge.datasets.splits import SPLITS
from octgauge.inference.model_reference import Model, read_model_spec

ALL = "all"
UNKNOWN_CASE = ""  # scans of unknown case are pooled under this one


class StudyScan(Protocol):
    """One B-scan. `case` is empty where it is unknown."""

    @property
    def key(self) -> str: ...
    @property
    def case(self) -> str: ...
    @property
    def group(self) -> str: ...

    def compute_fingerprint(self) -> str:
        """Return a string that changes when anything that `load` returns does."""
        ...

    def load_bscan(self, names: Sequence[str]) -> tuple[np.ndarray, Spacing, np.ndarray | None]:
        """Return the pixels, the spacing, and graders x `names` x columns if there are annotations."""
        ...


@dataclass(frozen=True)
class Selection:
    """The scans to score. `names` are the annotated boundaries, or None without annotations.

    `partitions` counts scans by (group, split, case) over the whole set. `unreadable` and `skipped` (of
    another modality, or no scans) map paths to causes. `paths` maps scan IDs to files, where keys hide them.
    """

    scans: Sequence[StudyScan]
    names: tuple[str, ...] | None
    split: str
    partitions: Mapping[tuple[str, str, str], int]
    unreadable: Mapping[str, str] = field(default_factory=dict)
    skipped: Mapping[str, str] = field(default_factory=dict)
    paths: Mapping[str, Path] = field(default_factory=dict)
    is_split_by_model: bool = False

    def iterate_images(self) -> Iterator[np.ndarray]:
        """Yield the clean images that can be read, of which there must be at least one."""
        errors = []
        for scan in self.scans:
            try:
                yield scan.load_bscan(())[0]
            except (DatasetError, ReadError) as error:
                errors.append(str(error))
        if len(errors) == len(self.scans):
            raise DatasetError(f"No scan of the set can be read. {errors[0]}")


@dataclass(frozen=True)
class AnnotatedStudyScan:
    """A `StudyScan` from a labelled set."""

    scan: LabelledScan
    key: str
    case: str
    group: str

    def compute_fingerprint(self) -> str:
        digest = hashlib.sha256(repr(self.scan.names).encode())
        for path in (self.scan.image, *self.scan.boundary_files):
            with suppress(OSError):  # `load` reports it
                digest.update(hashlib.sha256(path.read_bytes()).digest())
        return digest.hexdigest()

    def load_bscan(self, names: Sequence[str]) -> tuple[np.ndarray, Spacing, np.ndarray | None]:
        bscan = self.scan.read()
        return bscan.pixels, Spacing(), bscan.gradings[:, [self.scan.names.index(name) for name in names]]


def resolve_split(
    recorded: Mapping[str, str], cases: Iterable[str], models: Iterable[Model], split: str | None
) -> tuple[str, dict[str, str]]:
    """Return the split to score, and each case's split. If those are known, the default is `test`."""
    if split is not None and split.lower() not in (ALL, *SPLITS):
        raise SettingsError(f"split must be one of {', '.join((ALL, *SPLITS))}, got '{split}'.")
    split_by_case = dict(recorded) or _read_model_splits(set(cases), models)
    return (split or ("test" if split_by_case else ALL)).lower(), split_by_case


def build_empty_split_error(split: str) -> DatasetError:
    return DatasetError(f"No case is in the {split} split. Use --split all to score every scan.")


def select_labelled(
    layer_set: LayerSet, models: Iterable[Model], split: str | None, seed: int
) -> tuple[Selection, list[LabelledScan]]:
    """Return the scans of `split` that have boundaries, and those that have lesion masks."""
    cases = (scan.case or scan.key for scan in layer_set.scans)
    split, split_by_case = resolve_split(layer_set.recorded_split, cases, models, split)
    is_split_by_model = bool(split_by_case) and not layer_set.recorded_split and split != ALL
    if split != ALL:
        split_by_case = split_by_case or layer_set.split(seed)
    scans = [scan for scan in layer_set.scans if split in (ALL, split_by_case.get(scan.case or scan.key))]
    if not scans:
        raise build_empty_split_error(split)
    selection = Selection(
        [AnnotatedStudyScan(scan, scan.key, scan.case, scan.group) for scan in scans if scan.boundary_files],
        layer_set.names,
        split,
        Counter(
            (scan.group, split_by_case.get(scan.case or scan.key, ""), scan.case) for scan in layer_set.scans
        ),
        is_split_by_model=is_split_by_model,
    )
    return selection, [scan for scan in scans if scan.lesion_files]


def _read_model_splits(cases: set[str], models: Iterable[Model]) -> dict[str, str]:
    """The split stored by models trained on this set. A case is for testing only if it was so for all."""
    # A few names in common, such as Subject1, do not make it the same set.
    splits = [split for model in models if cases <= set(split := read_model_spec(model).split)]
    return (
        {case: min((split[case] for split in splits), key=SPLITS.index) for case in cases} if splits else {}
    )
