"""Export each figure that applies to a scan, as PNG and PDF."""

from collections.abc import Iterator

import numpy as np
from matplotlib.figure import Figure

from octgauge.core.results.oct import OctResult
from octgauge.core.results.octa import AngioResult
from octgauge.core.scan import AngioScan, OctScan, Scan
from octgauge.core.segmentation import RETINA, get_layer_indices
from octgauge.oct.measurement.raster import build_raster
from octgauge.results.exports.angiogram_dataset import get_slab_stem
from octgauge.results.figures.angiogram import plot_angiogram
from octgauge.results.figures.canvas import PRINT_DPI, encode_figure
from octgauge.results.figures.overlay import find_central_bscan, plot_overlay
from octgauge.results.figures.thickness_map import plot_thickness_map
from octgauge.results.figures.tsnit import plot_tsnit


def encode_figure_files(scan: Scan, result: OctResult | AngioResult) -> Iterator[tuple[str, bytes]]:
    """Yield the name and content of each file."""
    for stem, figure in _generate_figures(scan, result):
        for extension, content in encode_figure(figure, dpi=PRINT_DPI).items():
            yield f"{stem}.{extension}", content


def _generate_figures(scan: Scan, result: OctResult | AngioResult) -> Iterator[tuple[str, Figure]]:
    if isinstance(scan, AngioScan) and isinstance(result, AngioResult):
        for slab in result.slabs:
            yield f"angiogram_{get_slab_stem(slab.slab)}", plot_angiogram(scan, result, slab)
        return
    assert isinstance(scan, OctScan) and isinstance(result, OctResult)
    central_index = find_central_bscan(scan.geometry, result)
    yield "overlay", plot_overlay(scan, result, central_index)
    if (lesions := result.segmentation.lesions) is not None:
        areas = [np.count_nonzero(mask) for mask in lesions]
        if max(areas) > areas[central_index]:
            yield "overlay_lesions", plot_overlay(scan, result, int(np.argmax(areas)))
    if build_raster(scan.geometry) is not None and RETINA in get_layer_indices(result.segmentation.names):
        yield "thickness_map", plot_thickness_map(scan.geometry, result)
    if result.profile is not None:
        yield "tsnit", plot_tsnit(scan.geometry, result)
