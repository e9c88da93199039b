"""The models of a study: named, validated on real scans before the run, and compared on common boundaries."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import islice
from typing import cast

import numpy as np

from octgauge.core.errors import ModelError, SettingsError
from octgauge.core.geometry import Spacing
from octgauge.core.segmentation import BOUNDARY_NAMES
from octgauge.inference.model_reference import (
    Model,
    compute_model_fingerprint,
    get_model_name,
    is_picklable,
    read_model_spec,
    resolve_model_path,
    to_absolute_reference,
)
from octgauge.oct.segmentation.external.user_model import (
    NAMES_BY_COUNT,
    ModelOutputError,
    UserModel,
    build_output_error,
    call_model,
)
from octgauge.oct.segmentation.loader import load_bare_segmenter

TRIAL_SCAN_COUNT = 5  # a model may lose a region on one scan, but hardly on this many
MAX_UNNAMED_BOUNDARIES = 20  # more rows than this are a map of the wrong size, not boundaries

Models = Model | Sequence[Model] | Mapping[str, Model]
ImageSource = Callable[[], Iterable[np.ndarray]]


@dataclass(frozen=True, kw_only=True)
class EvaluatedModel:
    """A validated layer model.

    `trained_on` names degradation families, and is None if the model does not say. `is_decoded` says that its
    output goes through the paper's decoder. `fingerprint` is from `compute_model_fingerprint`.
    """

    name: str
    model: Model
    boundaries: tuple[str, ...]
    ignore_label: int | None
    fingerprint: str
    trained_on: tuple[str, ...] | None
    training_cases: frozenset[str]
    is_decoded: bool

    def load_predictor(self, names: Sequence[str], spacing: Spacing) -> Callable[[np.ndarray], np.ndarray]:
        """Return a function from one image to `names` x columns. Its failures raise ModelError."""
        segmenter = load_bare_segmenter(
            self.model, boundaries=self.boundaries, ignore_label=self.ignore_label, run_id=self.fingerprint
        )
        indices = [self.boundaries.index(name) for name in names]
        return lambda image: segmenter.segment(image[None], spacing).boundaries[0, indices]


def name_models(models: Models) -> dict[str, Model]:
    """Return one model, a list of them or a dict of named ones as a dict with distinct names."""
    if isinstance(models, Mapping) and models:
        entries = [(str(name), model) for name, model in models.items()]
    elif isinstance(models, list | tuple | Mapping):
        entries = [(get_model_name(model), model) for model in models or [None]]
    else:
        return name_models([cast(Model, models)])
    named: dict[str, Model] = {}
    for number, (name, model) in enumerate(entries, 1):
        named[f"{name} ({number})" if name in named else name] = to_absolute_reference(model)
    return named


def describe_model(name: str, model: Model, task: str = "layers") -> dict[str, object]:
    """Return a model's entry in `run.json`. A function has no hash."""
    is_file = resolve_model_path(model, task) is not None
    return {"name": name, "sha256": compute_model_fingerprint(model, task) if is_file else None}


def resolve_worker_count(
    workers: int | None, scheduler: str | None, arguments: Iterable[object]
) -> int | None:
    """Return the number of workers for a job that carries `arguments`, of which some may be callables.

    A callable may hold a GPU, so it is copied to workers only on request, and only if they can load it.
    """
    callables = [argument for argument in arguments if callable(argument)]
    if not callables or scheduler:
        return workers
    return workers if workers is not None and (workers <= 1 or all(map(is_picklable, callables))) else 1


def validate_models(
    models: Mapping[str, Model],
    images: ImageSource,
    stated_names: tuple[str, ...] | None,
    annotated_names: tuple[str, ...] | None,
    ignore_label: int | None,
) -> tuple[EvaluatedModel, ...]:
    """Run each model on clean `images()`, so that a configuration error stops the study before it starts.

    A user's model gives `stated_names`, or else the set's `annotated_names`. Of several models, some may
    give the one list and some the other.
    """
    evaluated_models = []
    for name, model in models.items():
        spec = read_model_spec(model)
        candidate = EvaluatedModel(
            name=name,
            model=model,
            boundaries=stated_names or annotated_names or (),
            ignore_label=None if spec.boundary_names else ignore_label,
            fingerprint=compute_model_fingerprint(model),
            trained_on=spec.trained_on_degradations if spec.task else None,
            training_cases=frozenset(spec.training_cases),
            is_decoded=False,
        )
        try:
            try:
                evaluated_models.append(_run_trial(candidate, images))
            except ModelOutputError:
                if len(models) == 1 or stated_names is None:
                    raise
                evaluated_models.append(
                    _run_trial(replace(candidate, boundaries=annotated_names or ()), images)
                )
        except ModelError as error:
            raise type(error)(f"{name}: {error}") from error
    if ignore_label is not None and not any(
        m.is_decoded and m.ignore_label is not None for m in evaluated_models
    ):
        raise SettingsError(
            f"ignore_label={ignore_label} applies to no model: it is for your own model that returns labels "
            "or class scores."
        )
    return tuple(evaluated_models)


def _run_trial(model: EvaluatedModel, images: ImageSource) -> EvaluatedModel:
    """Fill in `boundaries` and `is_decoded` from the model's first output."""
    segmenter = load_bare_segmenter(
        model.model,
        boundaries=model.boundaries or None,
        ignore_label=model.ignore_label,
        run_id=model.fingerprint,
    )
    boundary_count = 0
    if isinstance(segmenter, UserModel) and not read_model_spec(model.model).boundary_names:
        boundary_count = _count_boundaries(segmenter, islice(images(), TRIAL_SCAN_COUNT))
        if not model.boundaries:
            segmenter = replace(segmenter, stated_names=_get_default_names(boundary_count))
    failure, validated = None, None
    for image in images():
        try:
            segmentation = segmenter.segment(image[None], Spacing())
            is_decoded = (
                isinstance(segmenter, UserModel)
                and call_model(segmenter.predict, image).shape[-2:] == image.shape
            )
        except ModelOutputError:
            raise
        except ModelError as error:
            failure = error
            continue
        validated = replace(model, boundaries=segmentation.names, is_decoded=is_decoded)
        if np.isfinite(segmentation.boundaries).any():
            break
    if validated is None:
        raise ModelError(f"It failed on every clean scan. {failure}")
    # Labels 0 to 5 would fit eight boundaries too, and be scored as those.
    if 0 < boundary_count < len(validated.boundaries):
        raise build_output_error(f"labels up to {boundary_count} only", validated.boundaries)
    return validated


def _count_boundaries(model: UserModel, images: Iterable[np.ndarray]) -> int:
    max_count = 0
    for image in images:
        with suppress(ModelError):
            max_count = max(max_count, model.count_boundaries(image))
        if model.stated_names and max_count >= len(model.stated_names):
            break
    return max_count


def _get_default_names(count: int) -> tuple[str, ...]:
    """Without annotations nothing is matched by name, so unnamed boundaries may be numbered."""
    if not 0 < count <= MAX_UNNAMED_BOUNDARIES:
        return BOUNDARY_NAMES
    return NAMES_BY_COUNT.get(count) or tuple(f"B{number + 1}" for number in range(count))


def find_common_boundaries(
    models: Sequence[EvaluatedModel], *name_lists: tuple[str, ...] | None
) -> tuple[str, ...]:
    """Return the boundaries that every model and each of `name_lists` has, top to bottom."""
    lists = [model.boundaries for model in models] + [names for names in name_lists if names]
    common = [tuple(name for name in names if all(name in other for other in lists)) for names in lists]
    description = " and ".join(dict.fromkeys(", ".join(names) for names in lists))
    if not common[0]:
        raise ModelError(f"There is no boundary in common between {description}.")
    if len(set(common)) > 1:
        raise ModelError(
            f"The boundaries are not in the same order in {description}. Name them top to bottom."
        )
    return common[0]
