"""The settings that decide a scan's results, apart from its files and its metadata."""

from dataclasses import dataclass, field
from typing import Any

from octgauge.core.errors import SettingsError
from octgauge.core.grid_centre import GridMode
from octgauge.core.modality import Modality
from octgauge.pipeline.choices import VesselMethod
from octgauge.pipeline.models import ModelSet
from octgauge.results.exports.formats import ExportFormat


@dataclass(frozen=True, kw_only=True)
class CheckConfig:
    """What every worker needs. `build_digest` identifies the code, in cache keys."""

    build_digest: str
    modality: Modality | None = None
    grid: GridMode = GridMode.AUTO
    vessel_method: VesselMethod = VesselMethod.NETWORK
    export: tuple[ExportFormat, ...] = ()
    models: ModelSet = field(default_factory=ModelSet)

    def __post_init__(self) -> None:
        if self.models.vessels and self.vessel_method is not VesselMethod.NETWORK:
            raise SettingsError(f"--vessel-method {self.vessel_method} would not use the vessel model given.")

    def describe_settings(self) -> dict[str, Any]:
        """Return the settings for `run.json`. They hold no path, since a model's path may name a person."""
        settings = {name: getattr(self, name) for name in ("modality", "grid", "vessel_method", "export")}
        return settings | {"boundaries": self.models.boundaries, "ignore_label": self.models.ignore_label}


@dataclass(frozen=True)
class ExecutionOptions:
    """Where the work runs. It has no effect on the results."""

    workers: int | None = None
    scheduler: str | None = None
    progress: bool = False
