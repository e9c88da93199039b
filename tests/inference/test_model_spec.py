import json

import pytest

from octgauge.core.errors import ModelError
from octgauge.inference.model_spec import MODEL_FORMAT_VERSION, ModelSpec, parse_model_spec


def test_missing_metadata_gives_empty_spec():
    assert parse_model_spec(None, "a.onnx") == ModelSpec()


def test_common_keys_become_fields_and_others_parameters():
    stored = {"format_version": 1, "task": "layers", "boundary_names": ["ILM"], "calibration": {"a": 1}}
    spec = parse_model_spec(json.dumps(stored), "a.onnx")
    assert spec == ModelSpec(task="layers", boundary_names=("ILM",), parameters={"calibration": {"a": 1}})
    with pytest.raises(ModelError, match="channels"):
        spec.get_parameter("channels")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("{", "not valid JSON"),
        ("[]", "JSON object"),
        ('{"boundary_names": "ILM"}', "boundary_names must be of type list"),
        (json.dumps({"format_version": MODEL_FORMAT_VERSION + 1}), "newer octgauge"),
    ],
)
def test_invalid_metadata_is_refused(text, message):
    with pytest.raises(ModelError, match=message):
        parse_model_spec(text, "a.onnx")
