"""Load measured scans from their original files again. The results hold no pixels."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from pathlib import Path

from octgauge.adjudication.check_tables import CheckTables
from octgauge.core.errors import DatasetError
from octgauge.core.modality import Modality
from octgauge.core.scan import Scan
from octgauge.loading import LoadedScan, load_scans
from octgauge.readers.discovery import discover_sources


def reload_scans(tables: CheckTables, scan_ids: Iterable[str], modality: Modality) -> Iterator[Scan]:
    """Yield the scans, reading each file once.

    Raises
    ------
    DatasetError
        If a file is gone, or no longer holds its scan.
    """
    ids_by_path: dict[Path, set[str]] = defaultdict(set)
    for scan_id in scan_ids:
        ids_by_path[Path(tables.scans.path[scan_id])].add(scan_id)
    # Slabs and series are grouped with their neighbours, so whole directories are listed.
    directories = {path if path.is_dir() else path.parent for path in ids_by_path if path.exists()}
    is_stack = bool(tables.run_info.get("settings", {}).get("stack"))
    sources = {
        path.resolve(): source
        for source in discover_sources(sorted(directories), stack=is_stack)
        for path in (source.path, *source.files)
    }
    for path, missing_ids in ids_by_path.items():
        source = sources.get(path.resolve())
        for loaded in load_scans(source, modality=modality) if source else ():
            if isinstance(loaded, LoadedScan) and loaded.scan.scan_id in missing_ids:
                missing_ids.remove(loaded.scan.scan_id)
                yield loaded.scan
        if missing_ids:
            raise DatasetError(
                f"The dataset needs the images, but {path} is missing or has changed. Run review from the "
                "directory that check was run from, or run check again."
            )
