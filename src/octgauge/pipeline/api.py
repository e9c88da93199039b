"""`check`: measure a cohort, and write its tables and report."""

from collections.abc import Iterable, Sequence
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from octgauge.core.choices import parse_choice
from octgauge.core.errors import SettingsError
from octgauge.core.geometry import Spacing
from octgauge.core.grid_centre import GridMode
from octgauge.core.modality import Modality
from octgauge.inference.build_info import compute_build_digest
from octgauge.inference.model_reference import Model
from octgauge.metadata.overrides import parse_override_flags
from octgauge.metadata.sheet import read_metadata
from octgauge.pipeline.cache_keys import UNUSED_PACKAGES
from octgauge.pipeline.choices import ReportImages, VesselMethod
from octgauge.pipeline.config import CheckConfig, ExecutionOptions
from octgauge.pipeline.models import assign_models
from octgauge.pipeline.result import CheckResult
from octgauge.pipeline.run import run_check
from octgauge.readers.discovery import discover_sources
from octgauge.readers.source import create_array_source
from octgauge.results.exports.formats import ExportFormat

if TYPE_CHECKING:
    import pandas as pd


_RECORDED_FLAGS = ("axial_um", "lateral_um", "bscan_um", "field_mm", "laterality", "bscan_order", "pattern")

Input = str | PathLike[str] | np.ndarray


def check(
    inputs: Input | Iterable[Input],
    output: str | PathLike[str] | None = None,
    *,
    stack: bool = False,
    spacing: str | Sequence[float] | Spacing | None = None,
    field_mm: float | None = None,
    laterality: str | None = None,
    bscan_order: str | None = None,
    pattern: str | None = None,
    metadata: "str | PathLike[str] | pd.DataFrame | None" = None,
    modality: str | None = None,
    model: Model | Sequence[Model] = None,
    boundaries: Sequence[str] | None = None,
    ignore_label: int | None = None,
    grid: str = "auto",
    vessel_method: str = "network",
    export: str | Sequence[str] | None = None,
    report: str = "all",
    workers: int | None = None,
    scheduler: str | None = None,
    progress: bool = False,
) -> CheckResult:
    """Measure scans, and give each number an expected error and a verdict.

    Parameters
    ----------
    inputs
        Files, directories or arrays. An array is rows x columns, or B-scans x rows x columns.
    output
        The output directory. By default it is a temporary one, which lasts as long as the result.
    stack
        Read each directory of images as one volume.
    spacing, field_mm, laterality
        For files that do not state them: micrometres per (row, column[, B-scan]), the width of angiograms,
        and `OD` or `OS`.
    bscan_order, pattern
        Likewise: `superior-first` or `inferior-first`, and `circle` for circle scans saved as images.
    metadata
        A sheet or a DataFrame with a `path` column and such values per file. Other columns pass through.
    modality
        `oct` or `octa`: what plain images show. By default triage decides.
    model
        ONNX files, `module:function` references or a function, each in place of a shipped model.
    boundaries, ignore_label
        The boundary names of your own layer model, from the top, and a class of it that is no layer.
    grid
        Where the sector grid is centred: `auto` (the fovea where it is confidently located, else the device's
        centre, else the scan's), `fovea`, `device` or `scan`.
    vessel_method
        `network`, `otsu` or `local-mean`.
    export
        Any of `csv`, `masks`, `nifti` and `figures`.
    report
        Which scans have images in the report: `all`, `worst` or `none`.
    workers, scheduler
        The number of processes, or the address of a Dask scheduler.
    progress
        Show progress on standard error.

    Returns
    -------
    CheckResult
        The counts, notes and tables. A file that cannot be read is a row with the verdict `error`.

    Raises
    ------
    OctgaugeError
        If an argument is invalid or the output cannot be written.
    """
    flags = parse_override_flags(spacing, field_mm, laterality, bscan_order, pattern)
    images = parse_choice(ReportImages, report, "--report")
    config = CheckConfig(
        modality=None if modality is None else parse_choice(Modality, modality, "--modality"),
        grid=parse_choice(GridMode, grid, "--grid"),
        vessel_method=parse_choice(VesselMethod, vessel_method, "--vessel-method"),
        export=tuple(sorted({parse_choice(ExportFormat, name, "--export") for name in _to_list(export)})),
        models=assign_models(_to_list(model), boundaries, ignore_label),
        build_digest=compute_build_digest(UNUSED_PACKAGES),
    )
    paths, arrays = _split_inputs(inputs)
    sheet_paths = [Path(metadata)] if isinstance(metadata, str | PathLike) else []
    sources = discover_sources(paths, stack=stack, exclude=sheet_paths)
    cohort_metadata = read_metadata(metadata, sources, flags)
    sources += [create_array_source(array, f"array {index}") for index, array in enumerate(arrays)]
    if not sources:
        raise SettingsError(f"There is nothing to check in {', '.join(map(str, paths)) or 'the empty list'}.")
    settings = config.describe_settings() | {
        "stack": stack,
        "report": images,
        "metadata_sheet": metadata is not None,
    }
    settings |= {name: getattr(flags, name) for name in _RECORDED_FLAGS}

    execution = ExecutionOptions(workers, scheduler, progress)
    return run_check(sources, cohort_metadata, output, config, images, execution, settings)


def _to_list(value: Any) -> list[Any]:
    if value is None:
        return []
    is_single = isinstance(value, str | np.ndarray) or callable(value) or not isinstance(value, Iterable)
    return [value] if is_single else list(value)


def _split_inputs(inputs: Input | Iterable[Input]) -> tuple[list[Path], list[np.ndarray]]:
    items = _to_list(inputs)
    for item in items:
        if not isinstance(item, str | PathLike | np.ndarray):
            raise SettingsError(f"Each of the inputs is a path or a NumPy array, got {type(item).__name__}.")
    arrays = [item for item in items if isinstance(item, np.ndarray)]
    return [Path(item) for item in items if not isinstance(item, np.ndarray)], arrays
