"""Reload one scan of a finished run: its result from the stored segmentation, its pixels from its source."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from octgauge.core.errors import SettingsError
from octgauge.core.modality import Modality
from octgauge.loading import LoadedScan, load_scans
from octgauge.metadata.sheet import SourceMetadata
from octgauge.pipeline.config import CheckConfig
from octgauge.pipeline.process_scan import measure_scan
from octgauge.readers.source import ScanSource
from octgauge.results.segmentation_file import load_segmentation


@dataclass(frozen=True, slots=True)
class ScanOrigin:
    """Where a measured scan came from."""

    modality: Modality | None
    source: ScanSource
    metadata: SourceMetadata


@dataclass(frozen=True)
class ScanAccess:
    """The measured scans of the run in `directory`, by ID."""

    directory: Path
    config: CheckConfig
    origins: Mapping[str, ScanOrigin]

    def require_scan(self, scan_id: str, modality: Modality | None = None) -> ScanOrigin:
        """Return the scan's origin, or raise `SettingsError` if the run has no such scan of `modality`."""
        origin = self.origins.get(scan_id)
        if origin is None or modality not in (None, origin.modality):
            noun = {Modality.OCT: "a structural scan", Modality.OCTA: "an angiogram", None: "a scan"}[
                modality
            ]
            raise SettingsError(f"scan_id {scan_id!r} is not {noun} of this run.")
        return origin

    def load_result(self, scan_id: str, modality: Modality | None = None) -> tuple[Any, Any]:
        """Return the geometry and the result, of the scan's modality. They equal those behind the tables."""
        stored = load_segmentation(
            self.directory, scan_id, self.require_scan(scan_id, modality).modality or ""
        )
        return stored.geometry, measure_scan(stored.geometry, stored.segmentation, self.config)

    def load_scan(self, scan_id: str) -> Any:
        """Read the `OctScan` or `AngioScan` from its source again."""
        origin, config = self.require_scan(scan_id), self.config
        for loaded in load_scans(
            origin.source, origin.metadata, modality=config.modality, triage_model=config.models.triage
        ):
            if isinstance(loaded, LoadedScan) and loaded.scan.scan_id == scan_id:
                return loaded.scan
        raise SettingsError(f"The input of scan {scan_id} has been changed or removed since the run.")
