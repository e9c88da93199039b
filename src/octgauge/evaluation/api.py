"""`evaluate`: the accuracy of models on a labelled set, whatever their task."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from octgauge.core.errors import DatasetError, SettingsError
from octgauge.datasets.layers import is_layer_set
from octgauge.evaluation.layers import LayerEvaluation, evaluate_layers
from octgauge.evaluation.study.models import Models, name_models
from octgauge.evaluation.study.score_store import Execution
from octgauge.oct.segmentation.loader import parse_boundary_names

if TYPE_CHECKING:
    from octgauge.evaluation.grades import GradeEvaluation


def evaluate(
    dataset: str | Path,
    output: str | Path,
    *,
    model: Models = None,
    split: str | None = None,
    boundaries: Sequence[str] | None = None,
    ignore_label: int | None = None,
    workers: int | None = None,
    progress: bool = False,
) -> "LayerEvaluation | GradeEvaluation":
    """Score layer models on annotated B-scans, or graders on graded angiograms, and write the tables.

    Parameters
    ----------
    dataset
        An OCT5k or AROMA directory, or one with `dataset.csv`.
    model
        One model, a list of them, or a dict of named ones; several are compared on the same scans.
    split
        `test`, `validation`, `train` or `all`; by default `test` if the set or a model records a split.
    boundaries
        Names the outputs of a user's layer model, and limits the scoring of any model to those.
    ignore_label
        A class of a user's layer model that belongs to no layer.
    """
    dataset, output = Path(dataset), Path(output)
    if not dataset.exists():
        raise DatasetError(f"There is no file or directory {dataset}.")
    models, execution = name_models(model), Execution(workers=workers, progress=progress)
    if is_layer_set(dataset):
        names = None if boundaries is None else parse_boundary_names(boundaries)
        return evaluate_layers(
            dataset,
            output,
            models,
            split=split,
            boundaries=names,
            ignore_label=ignore_label,
            execution=execution,
        )

    from octgauge.datasets.grades import is_graded_set
    from octgauge.evaluation.grades import evaluate_grades

    if not is_graded_set(dataset):
        raise DatasetError(
            f"{dataset} has no labels. Give an OCT5k directory, an AROMA directory, or one whose dataset.csv "
            "has the column image, and boundaries, lesions or the artifacts' grades."
        )
    if boundaries is not None or ignore_label is not None:
        raise SettingsError("--boundaries and --ignore-label do not apply: the set has graded angiograms.")
    return evaluate_grades(dataset, output, models, split=split, execution=execution)
