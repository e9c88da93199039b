"""Score lesion masks: Dice pooled over the set and within each case, and the error of each B-scan's area."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
import pandas as pd

from octgauge.core.errors import DatasetError, ModelError
from octgauge.core.geometry import Spacing
from octgauge.core.segmentation import LESION_NAMES
from octgauge.datasets.layers import LabelledScan
from octgauge.evaluation.metrics.lesions import SCORED_LESIONS, compute_dice, count_lesion_pixels
from octgauge.evaluation.metrics.statistics import ALPHA, generate_case_resamples
from octgauge.evaluation.study.models import resolve_worker_count
from octgauge.evaluation.study.score_store import Execution
from octgauge.evaluation.study.scoring import UnscoredScan
from octgauge.evaluation.study.selection import UNKNOWN_CASE
from octgauge.inference.model_reference import Model, compute_model_fingerprint, read_model_spec
from octgauge.oct.segmentation.external.user_model import ModelOutputError, UserModel, call_model
from octgauge.oct.segmentation.loader import load_bare_segmenter
from octgauge.parallel import WorkerDied, map_items
from octgauge.simulation.degradations.ladders import SEED


@dataclass(frozen=True, eq=False)
class LesionTables:
    """`images` and `cases` have a column per outcome. `pooled` has a row per model and lesion."""

    images: pd.DataFrame
    cases: pd.DataFrame
    pooled: pd.DataFrame
    unscored: dict[str, UnscoredScan]


def select_lesion_models(models: Mapping[str, Model], set_has_boundaries: bool) -> dict[str, Model]:
    """Return the models that give lesions. On a set without boundaries, a user's model returns the mask."""
    selected = {}
    for name, model in models.items():
        spec = read_model_spec(model)
        if spec.lesion_names or not (set_has_boundaries or spec.boundary_names):
            selected[name] = model
        elif not set_has_boundaries:
            raise ModelError(f"{name} has no lesion outputs, and the scans have only lesion masks.")
    return selected


def score_lesions(
    models: Mapping[str, Model], scans: Sequence[LabelledScan], execution: Execution
) -> LesionTables:
    """Segment `scans` with each model, and compare the masks."""
    references = [(model, compute_model_fingerprint(model)) for model in models.values()]
    results = dict(
        map_items(
            partial(_count_scan_pixels, references),
            scans,
            workers=resolve_worker_count(execution.workers, None, models.values()),
            progress="Lesions" if execution.progress else None,
        )
    )
    unscored = {
        scan.key: UnscoredScan(result.cause)
        for scan in scans
        if isinstance(result := results[scan], WorkerDied | UnscoredScan)
    }
    scans = [scan for scan in scans if scan.key not in unscored]
    if not scans:
        raise DatasetError(f"No lesion mask could be scored. {next(iter(unscored.values())).cause}")
    keys = pd.DataFrame(
        [(scan.key, scan.case, scan.group) for scan in scans], columns=["image", "case", "group"]
    )
    counts = np.array([results[scan] for scan in scans])
    tables = [_build_tables(keys.assign(model=name), counts[:, index]) for index, name in enumerate(models)]
    images, cases, pooled = (pd.concat(parts, ignore_index=True) for parts in zip(*tables, strict=True))
    return LesionTables(images, cases, pooled, unscored)


def _count_scan_pixels(
    references: Sequence[tuple[Model, str]], scan: LabelledScan
) -> np.ndarray | UnscoredScan:
    try:
        bscan = scan.read()
    except DatasetError as error:
        return UnscoredScan(str(error))
    assert bscan.lesions is not None
    masks = [_load_lesion_predictor(*reference)(bscan.pixels) for reference in references]
    return np.array([count_lesion_pixels(mask, bscan.lesions) for mask in masks])


def _load_lesion_predictor(model: Model, run_id: str) -> Callable[[np.ndarray], np.ndarray]:
    segmenter = load_bare_segmenter(model, run_id=run_id)

    def predict_mask(image: np.ndarray) -> np.ndarray:
        if isinstance(segmenter, UserModel):
            return _parse_mask(call_model(segmenter.predict, image), image.shape)
        segmentation = segmenter.segment(image[None], Spacing())
        assert segmentation.lesions is not None
        labels = [0, *(LESION_NAMES.index(name) + 1 for name in segmentation.lesion_names)]
        return np.array(labels, np.uint8)[segmentation.lesions[0]]

    return predict_mask


def _parse_mask(output: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    label_count = len(LESION_NAMES) + 1
    mask = output.argmax(axis=0) if output.shape == (label_count, *shape) else output
    if mask.shape != shape or not np.isin(mask, range(label_count)).all():
        raise ModelOutputError(
            f"The model returned shape {output.shape} for an image of shape {shape}. On a set with "
            "only lesion "
            f"masks it must return labels 0 to {label_count - 1} (none, {', '.join(LESION_NAMES)}), "
            "or their scores."
        )
    return mask


def _build_tables(keys: pd.DataFrame, counts: np.ndarray) -> tuple[pd.DataFrame, pd.DataFrame, pd.DataFrame]:
    """The tables of one model, from counts of scans x lesions x 3."""

    def name_columns(prefix: str, values: np.ndarray) -> pd.DataFrame:
        return pd.DataFrame(values, columns=[f"{prefix}_{name}" for name in SCORED_LESIONS])

    bias = counts[..., 1] - counts[..., 2]
    areas = pd.concat(
        [
            name_columns("area_px", counts[..., 2]),
            name_columns("area_error_px", np.abs(bias)),
            name_columns("area_bias_px", bias),
        ],
        axis=1,
    )
    images = pd.concat([keys, name_columns("dice", compute_dice(counts)), areas], axis=1)
    case_names, first_rows, case_indices = np.unique(keys["case"], return_index=True, return_inverse=True)
    case_counts = np.zeros((len(case_names), *counts.shape[1:]))
    np.add.at(case_counts, case_indices, counts)
    case_keys = keys.iloc[first_rows].drop(columns="image").reset_index(drop=True)
    cases = pd.concat(
        [case_keys, name_columns("dice", compute_dice(case_counts)), areas.groupby(case_indices).mean()],
        axis=1,
    )
    pooled = pd.DataFrame(
        {
            "outcome": [f"pooled_dice_{name}" for name in SCORED_LESIONS],
            "mean": compute_dice(counts.sum(axis=0)),
        }
    )
    if len(case_names) > 1 and UNKNOWN_CASE not in case_names:
        resamples = generate_case_resamples(case_keys["group"].tolist(), SEED)
        dice = np.vstack([compute_dice(np.tensordot(weights, case_counts, 1)) for weights in resamples])
        pooled[["ci_low", "ci_high"]] = pd.DataFrame(dice).quantile([ALPHA / 2, 1 - ALPHA / 2]).T.to_numpy()
    return images, cases, pooled.assign(model=keys["model"][0])
