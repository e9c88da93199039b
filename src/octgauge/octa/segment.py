"""The step that needs the models and the pixels: artifact grades, vessel maps and FAZ outlines."""

from collections.abc import Sequence
from pathlib import Path

from octgauge.core.angio_segmentation import AngioSegmentation, Grading, SlabSegmentation
from octgauge.core.scan import AngioScan, EnFaceContent
from octgauge.inference.session import Network
from octgauge.octa.quality.device_faz import grade_device_faz
from octgauge.octa.quality.grader import add_faz_grade, grade_scan, load_grader
from octgauge.octa.quality.grades import select_significant_marks
from octgauge.octa.segmentation.faz import bound_deep_faz
from octgauge.octa.segmentation.vessels import segment_slab


def segment_angiogram(
    scan: AngioScan,
    *,
    grader: Path | None = None,
    vessel_model: Path | None = None,
    vessel_method: str = "network",
) -> AngioSegmentation:
    """Grade an acquisition, and segment every slab whatever its grades.

    Parameters
    ----------
    scan
        Of its geometry, only the field's width and height affect the result.
    grader, vessel_model
        ONNX files; None selects the shipped model.
    vessel_method
        `network`, `otsu` or `local-mean`: how the perfused area is found. The FAZ is always the network's.
    """
    grading = grade_scan(scan, load_grader(grader))
    slabs = tuple(_segment_scan_slab(scan, slab, grading, vessel_model, vessel_method) for slab in scan.slabs)
    slabs = bound_deep_faz(slabs)
    grading = _add_device_faz_grade(scan, grading, slabs)
    return AngioSegmentation(grading=grading, slabs=slabs, vessel_method=vessel_method)


def grade_angiogram(scan: AngioScan, grader: Network) -> Grading:
    """Return the grading of `segment_angiogram`, segmenting only what `faz_segmentation` needs."""
    return _add_device_faz_grade(scan, grade_scan(scan, grader), ())


def _segment_scan_slab(
    scan: AngioScan, slab: str, grading: Grading, model: Path | None = None, method: str = "network"
) -> SlabSegmentation:
    marks = select_significant_marks(grading, slab)
    return segment_slab(
        scan.slabs[slab], slab, geometry=scan.geometry, method=method, model=model, marks=marks
    )


def _add_device_faz_grade(scan: AngioScan, grading: Grading, slabs: Sequence[SlabSegmentation]) -> Grading:
    """Add `faz_segmentation`, if the device's FAZ image is present and the other artifacts are graded."""
    contents = (EnFaceContent.FAZ_MASK, EnFaceContent.FAZ)  # a mask is unambiguous, so it comes first
    key = next((key for content in contents for key in scan.images if key[1] is content), None)
    if key is None or grading.exceedance is None:
        return grading
    slab = key[0] if key[0] in scan.slabs else next(iter(scan.slabs))
    faz = (
        next((item for item in slabs if item.slab == slab), None) or _segment_scan_slab(scan, slab, grading)
    ).faz
    outline = None if faz is None else faz.outline
    return add_faz_grade(
        grading, grade_device_faz(scan.images[key], outline, select_significant_marks(grading))
    )
