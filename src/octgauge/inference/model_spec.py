"""The validated description that octgauge stores inside an ONNX file."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from octgauge.core.errors import ModelError

METADATA_KEY = "octgauge"
MODEL_FORMAT_VERSION = 2  # 2 added layer models with lesions, which a reader of version 1 would misread
_NAME_LISTS = ("boundary_names", "lesion_names", "training_cases", "trained_on_degradations")


@dataclass(frozen=True, kw_only=True)
class ModelSpec:
    """What a model file states about itself. Field names are stored keys.

    Attributes
    ----------
    task
        Such as `layers` or `vessels`; empty for a file that octgauge did not write.
    split
        Each case's part: `train`, `validation` or `test`.
    parameters
        Every other stored key, such as `preprocessing`, `calibration` or `channels`.
    """

    task: str = ""
    decoder: str = ""
    boundary_names: tuple[str, ...] = ()
    lesion_names: tuple[str, ...] = ()
    training_cases: tuple[str, ...] = ()
    trained_on_degradations: tuple[str, ...] = ()
    split: Mapping[str, str] = field(default_factory=dict)
    parameters: Mapping[str, Any] = field(default_factory=dict)

    def get_parameter(self, key: str) -> Any:
        """Return a stored parameter, or raise `ModelError` if the model lacks it."""
        if key not in self.parameters:
            raise ModelError(f"The metadata of this '{self.task}' model lacks the key '{key}'.")
        return self.parameters[key]


def parse_model_spec(text: str | None, file_name: str) -> ModelSpec:
    """Parse the JSON stored under `METADATA_KEY`; None gives an empty spec.

    Raises
    ------
    ModelError
        If the text is malformed, or its format version is newer than `MODEL_FORMAT_VERSION`.
    """
    try:
        stored = json.loads(text or "{}")
    except ValueError as error:
        raise ModelError(f"The metadata of {file_name} is not valid JSON: {error}.") from error
    if not isinstance(stored, dict):
        raise ModelError(f"The metadata of {file_name} must be a JSON object, got {type(stored).__name__}.")

    def pop_value(key: str, expected_type: type) -> Any:
        value = stored.pop(key, expected_type())
        if not isinstance(value, expected_type):
            raise ModelError(
                f"In the metadata of {file_name}, {key} must be of type {expected_type.__name__}, "
                f"got {type(value).__name__}."
            )
        return value

    version = pop_value("format_version", int)
    if version > MODEL_FORMAT_VERSION:
        raise ModelError(
            f"{file_name} was made by a newer octgauge (format_version={version}). Upgrade to use it."
        )
    name_lists = {key: tuple(map(str, pop_value(key, list))) for key in _NAME_LISTS}
    task, decoder, split = pop_value("task", str), pop_value("decoder", str), pop_value("split", dict)
    return ModelSpec(task=task, decoder=decoder, split=split, parameters=stored, **name_lists)
