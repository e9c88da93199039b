"""Any directory of scans as a study's images. A volume is one case; a loose image's case is unknown."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache, partial
from pathlib import Path

import numpy as np

from octgauge.core.errors import DatasetError, ReadError, SettingsError
from octgauge.core.geometry import Spacing
from octgauge.core.modality import Modality
from octgauge.core.scan import AngioScan, EnFaceContent, OctScan, Scan, compute_scan_id
from octgauge.datasets.index_file import find_index_file, read_index_file
from octgauge.evaluation.study.scoring import UnscoredScan
from octgauge.evaluation.study.selection import (
    ALL,
    UNKNOWN_CASE,
    Selection,
    build_empty_split_error,
    resolve_split,
)
from octgauge.loading import ScanFailure, load_scans
from octgauge.parallel import WorkerDied, map_items
from octgauge.readers.discovery import discover_sources
from octgauge.readers.registry import read_source
from octgauge.readers.source import ScanSource, create_array_source
from octgauge.robustness.settings import StudySettings


@dataclass(frozen=True)
class ListedImage:
    """What a `dataset.csv` without boundaries says of one file."""

    case: str = ""
    group: str = ""
    split: str = ""
    slab: str = ""


@dataclass(frozen=True)
class DiscoveredScan:
    """`fingerprint` covers the pixels and the scale that a model gets. An image is a B-scan or a slab.

    With `is_forced`, images are taken to be of `modality` without triage.
    """

    source: ScanSource
    modality: Modality | None
    is_forced: bool
    scan_id: str
    fingerprint: str
    image_count: int


@dataclass(frozen=True, slots=True)
class UnlabelledImage:
    """A `StudyScan`: image `index` of a scan, read on demand. `slab` overrides an unknown one."""

    scan: DiscoveredScan
    index: int
    case: str
    group: str
    slab: str = ""

    @property
    def key(self) -> str:
        """Not the path: file names often identify a patient."""
        return f"{self.scan.scan_id}/{self.index}"

    def compute_fingerprint(self) -> str:
        return f"{self.scan.fingerprint}/{self.index}/{self.slab}"

    def load_bscan(self, names: Sequence[str]) -> tuple[np.ndarray, Spacing, None]:
        scan = _reload_scan(self.scan)
        return _get_images(scan)[self.index], scan.spacing if isinstance(scan, OctScan) else Spacing(), None

    def load_angiogram(self) -> AngioScan:
        """Return the acquisition with only this slab."""
        scan = _reload_scan(self.scan)
        assert isinstance(scan, AngioScan)
        slab, image = list(scan.slabs.items())[self.index]
        return replace(
            scan,
            images={(self.slab if self.slab and slab == "unknown" else slab, EnFaceContent.ANGIO): image},
        )


@dataclass(frozen=True, eq=False)
class ArrayBScan:
    """A `StudyScan` that carries its own pixels, so that a worker does not receive the whole volume."""

    pixels: np.ndarray
    key: str
    case: str
    group: str = ""

    def compute_fingerprint(self) -> str:
        return compute_scan_id(self.pixels)

    def load_bscan(self, names: Sequence[str]) -> tuple[np.ndarray, Spacing, None]:
        return self.pixels, Spacing(), None


def read_listed_images(dataset: Path | np.ndarray) -> dict[Path, ListedImage]:
    """Return the files that the dataset's index lists; none if it has no index."""
    if isinstance(dataset, np.ndarray) or not find_index_file(dataset):
        return {}
    index = read_index_file(dataset, known=("slab",))
    return {
        index.path.absolute().parent / row["image"]: ListedImage(
            row["case"], row["group"], row["split"], row.get("slab", "").lower()
        )
        for row in index.rows.values()
        if row["image"]
    }


def select_unlabelled(settings: StudySettings, listed: Mapping[Path, ListedImage]) -> Selection:
    """Return the images of the dataset's distinct scans, or of the `listed` ones with their cases."""
    recorded = {image.case or str(path): image.split for path, image in listed.items() if image.split}
    if not recorded and (settings.split or ALL).lower() != ALL:
        raise SettingsError(f"Scans without labels have no {settings.split} split. Leave out --split.")
    split, _ = resolve_split(recorded, (), (), settings.split)
    if isinstance(settings.dataset, np.ndarray):
        if settings.modality is not Modality.OCTA:
            return _select_bscan_array(settings.dataset)
        sources: Sequence[ScanSource] = [create_array_source(settings.dataset)]
    else:
        paths = [path for path, image in listed.items() if split in (ALL, image.split)]
        if listed and not paths:
            raise build_empty_split_error(split)
        sources = discover_sources(
            paths or [settings.dataset.absolute()], stack=settings.stack, exclude=[settings.output]
        )
    # A directory of exports may hold both modalities, so there `octa` only selects the angiograms.
    is_forced = settings.modality is Modality.OCT or bool(listed) or isinstance(settings.dataset, np.ndarray)
    execution = settings.execution
    results = dict(
        map_items(
            partial(_survey_source, settings.modality, is_forced),
            sources,
            workers=execution.workers,
            scheduler=execution.scheduler,
            progress="Reading" if execution.progress else None,
        )
    )
    scans: dict[str, list[UnlabelledImage]] = {}
    unreadable, skipped = dict[str, str](), dict[str, str]()
    for source in sources:
        result, entry = results[source], listed.get(source.path, ListedImage())
        for scan in [UnscoredScan(result.cause)] if isinstance(result, WorkerDied) else result:
            if isinstance(scan, UnscoredScan):
                (unreadable if scan.is_error else skipped)[str(source.path)] = scan.cause
            else:
                case = entry.case or (scan.scan_id if scan.image_count > 1 else UNKNOWN_CASE)
                images = [
                    UnlabelledImage(scan, i, case, entry.group, entry.slab) for i in range(scan.image_count)
                ]
                scans.setdefault(scan.scan_id, images)
    if not scans:
        kind = "angiogram" if settings.modality is Modality.OCTA else "B-scan"
        first_cause = next((f" {name}: {cause}" for name, cause in (unreadable | skipped).items()), "")
        raise DatasetError(f"The dataset holds no {kind} that can be used.{first_cause}")
    all_images = [image for images in scans.values() for image in images]
    partitions = Counter((image.group, "" if split == ALL else split, image.case) for image in all_images)
    scan_paths = {scan_id: images[0].scan.source.path for scan_id, images in scans.items()}
    return Selection(all_images, None, split, partitions, unreadable, skipped, scan_paths)


def _select_bscan_array(array: np.ndarray) -> Selection:
    (result,) = read_source(create_array_source(array))  # without triage, so that test patterns work too
    if (scan := result.scan) is None:
        raise DatasetError(str(result.error))
    images = _get_images(scan)
    case = scan.scan_id if len(images) > 1 else UNKNOWN_CASE
    bscans = [ArrayBScan(pixels, f"{scan.scan_id}/{index}", case) for index, pixels in enumerate(images)]
    return Selection(bscans, None, ALL, {("", "", case): len(bscans)})


def _get_images(scan: Scan) -> Sequence[np.ndarray]:
    return list(scan.pixels if isinstance(scan, OctScan) else scan.slabs.values())


def _load_study_scans(
    source: ScanSource, modality: Modality | None, is_forced: bool
) -> Iterator[Scan | UnscoredScan]:
    selects_angiograms = modality is Modality.OCTA
    for result in load_scans(source, modality=modality if is_forced else None):
        if isinstance(result, ScanFailure):
            yield UnscoredScan(result.message, is_error=not result.is_skipped)
        elif isinstance(result.scan, AngioScan) == selects_angiograms and _get_images(result.scan):
            yield result.scan
        else:
            cause = (
                "It is no angiogram." if selects_angiograms else "It is an angiogram; see --modality octa."
            )
            yield UnscoredScan(cause, is_error=False)


def _survey_source(
    modality: Modality | None, is_forced: bool, source: ScanSource
) -> list[DiscoveredScan | UnscoredScan]:
    def describe_scan(scan: Scan) -> DiscoveredScan:
        images = _get_images(scan)
        scale = scan.spacing if isinstance(scan, OctScan) else (scan.geometry, list(scan.slabs))
        fingerprint = compute_scan_id(
            np.array([compute_scan_id(image) for image in images] + [str(scale)], "S")
        )
        return DiscoveredScan(source, modality, is_forced, scan.scan_id, fingerprint, len(images))

    scans = _load_study_scans(source, modality, is_forced)
    return [scan if isinstance(scan, UnscoredScan) else describe_scan(scan) for scan in scans]


@lru_cache(maxsize=2)  # a volume's B-scans come one after another
def _reload_scan(discovered: DiscoveredScan) -> Scan:
    for scan in _load_study_scans(discovered.source, discovered.modality, discovered.is_forced):
        if not isinstance(scan, UnscoredScan) and scan.scan_id == discovered.scan_id:
            return scan
    raise ReadError("The file changed during the run, or a worker cannot see it.")
