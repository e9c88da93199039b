"""Cache keys: each is a digest of everything that one stage's result depends on."""

import hashlib
import os
from pathlib import Path
from typing import NamedTuple

import numpy as np

from octgauge.core.geometry import Pattern
from octgauge.core.scan import AngioScan, OctScan, compute_scan_id
from octgauge.core.segmentation import Segmenter
from octgauge.metadata.sheet import SourceMetadata
from octgauge.pipeline.config import CheckConfig
from octgauge.readers.source import ArraySource, ScanSource

# `check` runs none of their code, so a change in them invalidates nothing.
UNUSED_PACKAGES = frozenset(
    ("adjudication", "cli", "datasets", "evaluation", "longitudinal", "robustness", "simulation", "training")
)
_PIXEL_STRIDE = 7


class SourceKeys(NamedTuple):
    """The keys of a source's records, and of the triage network's outputs for its images."""

    records: str
    triage: str


def compute_config_key(config: CheckConfig) -> str:
    """Return the key of a run's settings. With a function as layer model, no two runs share one."""
    return _compute_key(config.build_digest, config.models.hashes, config.describe_settings())


def compute_source_keys(
    source: ScanSource, metadata: SourceMetadata, config: CheckConfig, config_key: str
) -> SourceKeys:
    """Return a source's keys. Sheet columns that only pass through are in neither."""
    if isinstance(source, ArraySource):
        content: object = compute_scan_id(source.array) if source.array.dtype.kind in "buif" else None
    else:
        content = [(os.path.abspath(file), _get_file_state(file)) for file in source.files]  # noqa: PTH100
    return SourceKeys(
        _compute_key(config_key, source.format, metadata.cache_key, content),
        _compute_key(config.models.hashes["triage"], content),
    )


def compute_oct_input_key(scan: OctScan, segmenter: Segmenter, config: CheckConfig) -> str | None:
    """Return the key of a structural scan's segmentation; None if it must not be reused."""
    models, spacing = config.models, scan.spacing
    if models.has_layer_function:
        return None
    get_input_key = getattr(segmenter, "get_input_key", lambda *_: (spacing.axial_um, spacing.lateral_um))
    return _compute_key(
        (config.build_digest, models.hashes["layers"], models.boundaries, models.ignore_label),
        # The ID covers the stored samples, and a subsample tells apart the ways to crop and display them.
        (scan.scan_id, scan.pixels.shape, compute_scan_id(scan.pixels[:, ::_PIXEL_STRIDE, ::_PIXEL_STRIDE])),
        get_input_key(scan.pixels.shape, spacing),
        # A circle is padded before it is resampled, so its own shape does not give the network's input.
        [spacing.lateral_um] if scan.pattern is Pattern.CIRCLE else None,
        np.asarray(scan.device_quality).tolist(),
    )


def compute_angio_input_key(scan: AngioScan, config: CheckConfig) -> str:
    """Return the key of an angiogram's segmentation."""
    from octgauge.octa.segmentation.preprocessing import compute_input_shape

    hashes = config.models.hashes
    input_shapes = [compute_input_shape(image.shape, scan.geometry) for image in scan.slabs.values()]
    images = {name: compute_scan_id(image) for name, image in scan.images.items()}
    models = hashes["artifacts"], hashes["vessels"], config.vessel_method
    return _compute_key(config.build_digest, models, images, input_shapes)


def compute_source_size(source: ScanSource) -> int:
    """Return the size of a source's files, or of its array, in bytes."""
    if isinstance(source, ArraySource):
        return source.array.nbytes
    return sum(_get_file_state(file)[0] for file in source.files)


def _compute_key(*values: object) -> str:
    return hashlib.sha256(ascii(values).encode()).hexdigest()[:32]


def _get_file_state(file: Path) -> tuple[int, ...]:
    """The change time reveals a file that was replaced with its size and modification time preserved."""
    try:
        stat = file.stat()
    except OSError:
        return (0,)
    return stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns
