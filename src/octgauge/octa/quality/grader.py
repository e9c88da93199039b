"""Grading an angiogram, with the artifact network or with one of the AROMA paper's two models."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from octgauge.core.angio_segmentation import ArtifactMark, Grading
from octgauge.core.errors import ModelError, ReadError
from octgauge.core.quality import Verdict
from octgauge.core.reasons import Reason
from octgauge.core.scan import AngioScan
from octgauge.inference.session import Network, get_shipped_model_path, load_network
from octgauge.octa.overlays import remove_overlay_lines
from octgauge.octa.quality.baseline_input import BASELINES, Channel, build_baseline_input
from octgauge.octa.quality.grader_input import resize_for_grader, select_gradable_slabs, standardize_intensity
from octgauge.octa.quality.grades import ARTIFACTS, IMAGE_ARTIFACTS, MAX_GRADE, compute_aroma_verdict
from octgauge.octa.quality.marks import build_artifact_marks
from octgauge.octa.quality.ordinal import POOR_THRESHOLD, compute_poor_probability, decode_grades

TASKS = ("artifacts", *BASELINES)
REGRESSION_LINK_SLOPE = 4.0  # logits per grade, for a grader trained by 0.1.0, which outputs unrounded grades


def load_grader(model: Path | None = None) -> Network:
    """Load a grader's ONNX file; None selects the shipped one."""
    path = Path(model) if model else get_shipped_model_path("artifacts")
    network = load_network(path)
    if network.spec.task not in TASKS:
        raise ModelError(f"{path.name} does not grade angiograms. Train one with: {', '.join(TASKS)}.")
    return network


def grade_scan(scan: AngioScan, network: Network) -> Grading:
    """Grade all artifacts except `faz_segmentation`. Each gets the grade of the slab in which it is worst."""
    ungraded: dict[str, int | None] = dict.fromkeys(ARTIFACTS)
    slabs = select_gradable_slabs(scan)
    if not slabs:
        return Grading(Verdict.UNGRADED, np.nan, ungraded)
    if network.spec.task in BASELINES:
        channels = [Channel(**channel) for channel in network.spec.get_parameter("channels")]
        p_poor = _predict_outputs(network, build_baseline_input(scan, channels, network.spec.task))[
            "p_poor"
        ].item()
        # These models cannot tell good from sufficient, so they never claim good.
        return Grading(Verdict.POOR if p_poor >= POOR_THRESHOLD else Verdict.SUFFICIENT, p_poor, ungraded)

    outputs = {slab: _predict_outputs(network, _prepare_input(image)) for slab, image in slabs.items()}
    by_slab = np.array([_compute_exceedance(slab_outputs) for slab_outputs in outputs.values()])
    exceedance = by_slab.max(0)
    grades = decode_grades(exceedance)
    marks: list[ArtifactMark] = []
    for index, (slab, slab_outputs) in enumerate(outputs.items()):
        is_worst = by_slab.sum(2).argmax(0) == index
        slab_grades = np.where(is_worst, grades, np.minimum((by_slab[index] > 0.5).sum(1), grades))
        marks += build_artifact_marks(slab, _name_grades(slab_grades), slab_outputs)
    named = ungraded | _name_grades(grades)
    return Grading(
        compute_aroma_verdict(named), compute_poor_probability(exceedance), named, tuple(marks), exceedance
    )


def add_faz_grade(grading: Grading, grade: int | None) -> Grading:
    """Return `grading` with `faz_segmentation`, which enters both the verdict and `p_poor`."""
    if grading.exceedance is None:
        return grading
    grades = {**grading.grades, "faz_segmentation": grade}
    p_poor = compute_poor_probability(grading.exceedance, grade)
    return replace(grading, verdict=compute_aroma_verdict(grades), p_poor=p_poor, grades=grades)


def _prepare_input(image: np.ndarray) -> np.ndarray:
    # Lines along one axis alone may be motion, which must be graded.
    return standardize_intensity(resize_for_grader(remove_overlay_lines(image, crosshair_only=True)))[None]


def _predict_outputs(network: Network, channels: np.ndarray) -> dict[str, np.ndarray]:
    outputs = {name: output[0] for name, output in network.predict(channels[None]).items()}
    if not all(np.isfinite(output).all() for output in outputs.values()):  # NaN would compare as not poor
        raise ReadError("The grader returned a value that is not finite.", Reason.MODEL_FAILED)
    return outputs


def _compute_exceedance(outputs: dict[str, np.ndarray]) -> np.ndarray:
    if "grade_logits" in outputs:
        logits = outputs["grade_logits"].astype(float)
    else:
        logits = REGRESSION_LINK_SLOPE * (outputs["scores"][:, None] - np.arange(MAX_GRADE) - 0.5)
    return 0.5 + 0.5 * np.tanh(logits / 2)


def _name_grades(grades: np.ndarray) -> dict[str, int]:
    return dict(zip(IMAGE_ARTIFACTS, grades.tolist(), strict=True))
