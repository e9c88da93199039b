import json

import onnx
import pytest

from octgauge.core.errors import ModelError
from octgauge.inference.model_spec import MODEL_FORMAT_VERSION
from octgauge.inference.session import (
    METADATA_KEY,
    WEIGHTS_DIRECTORY,
    get_shipped_model_path,
    load_network,
)


def write_model(path, **metadata):
    model = onnx.load(get_shipped_model_path("triage"))
    onnx.helper.set_model_props(model, {METADATA_KEY: json.dumps(metadata)})
    onnx.save(model, path)
    return path


@pytest.mark.parametrize("task", ["layers", "artifacts", "vessels", "triage"])
def test_shipped_models_describe_themselves_and_stay_small(task):
    assert load_network(get_shipped_model_path(task)).spec.task == task
    assert get_shipped_model_path(task).stat().st_size < 10e6
    assert str(WEIGHTS_DIRECTORY.parents[3]).encode() not in get_shipped_model_path(task).read_bytes()


def test_changed_file_is_loaded_again(tmp_path):
    for note in ("first", "the second"):
        assert load_network(write_model(tmp_path / "model.onnx", task=note)).spec.task == note


def test_files_that_cannot_be_run_are_refused_with_the_cause(tmp_path):
    (tmp_path / "text.onnx").write_text("no model")
    write_model(tmp_path / "newer.onnx", format_version=MODEL_FORMAT_VERSION + 1)
    for name, cause in (("absent", "no model file"), ("text", "not an ONNX model"), ("newer", "Upgrade")):
        with pytest.raises(ModelError, match=cause):
            load_network(tmp_path / f"{name}.onnx")
