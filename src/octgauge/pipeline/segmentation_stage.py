"""Obtain a scan's segmentation: from an earlier run's file if that is valid, else from the models."""

from pathlib import Path
from typing import NamedTuple

from octgauge.core.angio_segmentation import AngioSegmentation
from octgauge.core.errors import ModelError
from octgauge.core.modality import Modality
from octgauge.core.scan import AngioScan, OctScan, Scan
from octgauge.core.segmentation import OctSegmentation
from octgauge.pipeline.cache_keys import compute_angio_input_key, compute_oct_input_key
from octgauge.pipeline.config import CheckConfig
from octgauge.results.segmentation_file import get_segmentation_name, load_reusable_segmentation


class SegmenterFailure(Exception):
    """The layer model failed on one scan, and may well work on others."""


class Segmented(NamedTuple):
    """A segmentation, with the name of its file and the key under which a later run can reuse it."""

    segmentation: OctSegmentation | AngioSegmentation
    file_name: str
    input_key: str | None


def obtain_segmentation(scan: Scan, config: CheckConfig, output_directory: Path) -> Segmented:
    """Segment `scan`, unless `output_directory` already holds the same segmentation."""
    if isinstance(scan, OctScan):
        return _obtain_oct_segmentation(scan, config, output_directory)
    return _obtain_angio_segmentation(scan, config, output_directory)


def _obtain_oct_segmentation(scan: OctScan, config: CheckConfig, output_directory: Path) -> Segmented:
    from octgauge.oct.segment import segment_scan
    from octgauge.oct.segmentation.external.user_model import ModelOutputError
    from octgauge.oct.segmentation.loader import load_segmenter

    models = config.models
    segmenter = load_segmenter(
        models.layers,
        boundaries=models.boundaries,
        ignore_label=models.ignore_label,
        run_id=models.hashes["layers"],
    )
    name, key = get_segmentation_name(scan.scan_id), compute_oct_input_key(scan, segmenter, config)
    try:
        segmentation = load_reusable_segmentation(output_directory / name, key) or segment_scan(
            scan, segmenter
        )
    except ModelOutputError:  # a configuration error, which every scan would meet
        raise
    except ModelError as error:
        raise SegmenterFailure(error) from error
    return Segmented(segmentation, name, key)


def _obtain_angio_segmentation(scan: AngioScan, config: CheckConfig, output_directory: Path) -> Segmented:
    from octgauge.octa.segment import segment_angiogram

    name, key = get_segmentation_name(scan.scan_id, Modality.OCTA), compute_angio_input_key(scan, config)
    segmentation = load_reusable_segmentation(output_directory / name, key) or segment_angiogram(
        scan,
        grader=config.models.artifacts,
        vessel_model=config.models.vessels,
        vessel_method=config.vessel_method,
    )
    return Segmented(segmentation, name, key)
