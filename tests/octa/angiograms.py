"""Angiograms and segmentations of known geometry for the tests of this package."""

import numpy as np

from octgauge.core.angio_segmentation import AngioSegmentation, FazSegmentation, Grading, SlabSegmentation
from octgauge.core.geometry import AngioGeometry
from octgauge.core.pixels import to_uint8
from octgauge.core.quality import Verdict
from octgauge.core.scan import AngioScan, EnFaceContent
from octgauge.octa.measure import measure_angiogram
from octgauge.octa.quality.grades import ARTIFACTS
from octgauge.octa.segment import segment_angiogram

SIZE = 320
Y, X = (np.indices((SIZE, SIZE)) + 0.5) / SIZE


def create_scan(geometry=None, **slabs):
    images = {(slab, EnFaceContent.ANGIO): image for slab, image in slabs.items()}
    return AngioScan("s", images, geometry or AngioGeometry())


def check_image(image, slab="superficial", *, method="network", model=None, **geometry):
    """Segment with the shipped models, and measure."""
    scan = create_scan(AngioGeometry(**geometry), **{slab: image})
    return measure_angiogram(scan.geometry, segment_angiogram(scan, vessel_method=method, vessel_model=model))


def build_circle(radius, centre=(0.5, 0.5)):
    angles = np.linspace(0, 2 * np.pi, 180, endpoint=False)
    return centre + radius * np.column_stack([np.cos(angles), np.sin(angles)])


def build_faz(radius=0.1, centre=(0.5, 0.5), relative_error=0.05):
    return FazSegmentation(outline=build_circle(radius, centre), relative_error=relative_error)


def build_slab(perfused, *, slab="superficial", large=0.0, error=0.005, faz=None, image_shape=(SIZE, SIZE)):
    """Wrap exact maps, or constants, as if the network had predicted them."""
    perfused, large, error = (
        np.broadcast_to(plane, X.shape).astype(np.float32) for plane in (perfused, large, error)
    )
    return SlabSegmentation(
        slab=slab,
        image_shape=image_shape,
        vessel_map=to_uint8(perfused),
        large_vessel_map=to_uint8(large),
        density_error_map=error[8::16, 8::16],
        faz=faz or FazSegmentation(),
    )


def build_segmentation(*slabs, **grades):
    grading = Grading(Verdict.GOOD, 0.01, dict.fromkeys(ARTIFACTS, 0) | grades)
    return AngioSegmentation(grading=grading, slabs=slabs)


def get_rows(result, slab_index=0):
    return {row.sector: row for row in result.slabs[slab_index].densities}


def compute_dice(first, second):
    return 2 * (first & second).sum() / (first.sum() + second.sum())
