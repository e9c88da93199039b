"""Assign the models of a run to their tasks."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from octgauge.core.errors import ModelError, SettingsError
from octgauge.inference.build_info import compute_shipped_model_hashes
from octgauge.inference.model_reference import (
    Model,
    compute_model_fingerprint,
    read_model_spec,
    resolve_model_path,
    to_absolute_reference,
)

# The roles are the names of the shipped models, and the fields of `ModelSet`.
_ROLE_BY_TASK = {
    "layers": "layers",
    "artifacts": "artifacts",
    "pca-vgg16": "artifacts",
    "six-channel": "artifacts",
    "vessels": "vessels",
    "triage": "triage",
}


@dataclass(frozen=True, kw_only=True)
class ModelSet:
    """The model for each role; None selects the shipped one.

    `boundaries` and `ignore_label` describe a user's layer model. `hashes` has every role's fingerprint.
    """

    layers: Model = None
    artifacts: Path | None = None
    vessels: Path | None = None
    triage: Path | None = None
    boundaries: tuple[str, ...] | None = None
    ignore_label: int | None = None
    hashes: Mapping[str, str] = field(default_factory=compute_shipped_model_hashes)

    @property
    def has_layer_function(self) -> bool:
        """Whether the layer model is a user's code, which may load any weights, so that no hash covers it."""
        return self.layers is not None and not isinstance(self.layers, Path)

    def describe_hashes(self) -> dict[str, str | None]:
        """Return the SHA-256 of each model for `run.json`; None for a function."""
        return {**self.hashes, **({"layers": None} if self.has_layer_function else {})}


def assign_models(
    models: Iterable[Model], boundaries: Sequence[str] | None, ignore_label: int | None
) -> ModelSet:
    """Give each model the role that its metadata names. A model without metadata is a layer model."""
    by_role: dict[str, Any] = {}
    hashes = dict(compute_shipped_model_hashes())
    for model in models:
        task = read_model_spec(model).task or "layers"
        if task not in _ROLE_BY_TASK:
            raise ModelError(f"A model for the task '{task}' cannot be given to check.")
        if (role := _ROLE_BY_TASK[task]) in by_role:
            raise SettingsError(f"Two models do the same job ({role}). Give one, or run check twice.")
        by_role[role] = to_absolute_reference(resolve_model_path(model) or model)
        hashes[role] = compute_model_fingerprint(by_role[role])
    if "layers" not in by_role:
        if boundaries is not None or ignore_label is not None:
            raise SettingsError("--boundaries and --ignore-label describe your own layer model: add --model.")
        return ModelSet(**by_role, hashes=hashes)
    from octgauge.oct.segmentation.loader import load_segmenter, parse_boundary_names

    names = None if boundaries is None else parse_boundary_names(boundaries)
    # Fail before any work.
    load_segmenter(by_role["layers"], boundaries=names, ignore_label=ignore_label, run_id=hashes["layers"])
    return ModelSet(**by_role, boundaries=names, ignore_label=ignore_label, hashes=hashes)
