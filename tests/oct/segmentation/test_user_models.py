"""A user's function or ONNX file as a segmenter."""

import sys
from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx import helper, numpy_helper

from octgauge import crashtest
from octgauge.core.errors import ModelError, SettingsError
from octgauge.core.geometry import Spacing
from octgauge.inference.model_reference import compute_model_fingerprint, resolve_model_path
from octgauge.oct.segmentation.loader import load_bare_segmenter, load_segmenter
from tests.evaluation import replicas

IMAGE = replicas.create_image()
TRUTH = replicas.predict_constant(IMAGE)


def segment_image(model, image=IMAGE, **options):
    return load_bare_segmenter(model, **options).segment(image[None], Spacing()).boundaries[0]


@pytest.fixture(autouse=True)
def isolate_search_path(monkeypatch):
    monkeypatch.setattr(sys, "path", list(sys.path))


@pytest.mark.parametrize(
    "model", [replicas.predict_labels, replicas.predict_scores, replicas.predict_boundaries]
)
def test_labels_scores_and_boundaries_mean_the_same(model):
    np.testing.assert_array_equal(segment_image(model), TRUTH)


def test_a_function_gets_the_image_in_unit_range_and_cannot_modify_it():
    image, inputs = IMAGE / np.float32(255), []

    def overwrite_input(model_input):
        inputs.append(model_input.copy())
        model_input[:] = 0
        return TRUTH

    segment_image(overwrite_input, IMAGE), segment_image(overwrite_input, image)
    assert [model_input.dtype for model_input in inputs] == [np.float32] * 2
    np.testing.assert_allclose([*inputs, image], [IMAGE / 255] * 3, atol=1e-7)


@pytest.mark.parametrize("fluid", [0, 3, 6, 255, -1])
def test_an_ignored_label_belongs_to_no_layer(fluid):
    labels = replicas.predict_labels(IMAGE / 255)
    if fluid in range(6):
        labels += labels >= fluid
    labels[22:28] = fluid
    np.testing.assert_array_equal(segment_image(lambda image: labels, ignore_label=fluid), TRUTH)


def test_scores_that_are_nan_in_one_column_lose_that_column_only():
    scores = replicas.predict_scores(IMAGE / 255)
    scores[2, 30, 7] = np.nan
    assert np.flatnonzero(np.isnan(segment_image(lambda image: scores)).all(axis=0)).tolist() == [7]


def save_graph(path, nodes, input_shape, gray_levels, **save_options):
    graph = helper.make_graph(
        nodes,
        "bands",
        [helper.make_tensor_value_info("x", onnx.TensorProto.FLOAT, input_shape)],
        [helper.make_empty_tensor_value_info("y")],
        [numpy_helper.from_array(gray_levels / np.float32(255), "levels")],
    )
    onnx.save(
        helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8),
        path,
        **save_options,
    )
    return path


def write_onnx(
    path, size=("rows", "columns"), gray_levels=replicas.GRAY_LEVELS, labels=False, **save_options
):
    """`replicas.predict_scores` as a network."""
    nodes = [helper.make_node(*node) for node in (("Sub", ["x", "levels"], ["a"]), ("Abs", ["a"], ["b"]))]
    nodes.append(
        helper.make_node("ArgMin", ["b"], ["y"], axis=1) if labels else helper.make_node("Neg", ["b"], ["y"])
    )
    return save_graph(path, nodes, (1, 1, *size), gray_levels.reshape(1, -1, 1, 1), **save_options)


@pytest.mark.parametrize("labels", [False, True])
@pytest.mark.parametrize("size", [("rows", "columns"), (96, 32), (64, 8), (120, 7)])
def test_an_image_is_padded_or_tiled_to_fit_a_network(tmp_path, size, labels):
    sloping = np.stack(
        [replicas.create_image(column // 3)[:61, 5] for column in range(replicas.WIDTH)], axis=1
    )
    model = write_onnx(tmp_path / "bands.onnx", size, labels=labels)
    np.testing.assert_array_equal(segment_image(model, sloping), TRUTH + np.arange(replicas.WIDTH) // 3)


def test_an_image_too_tall_for_a_network_is_cropped_around_its_retina(tmp_path):
    tall = np.pad(IMAGE, ((200, 100), (0, 0)), constant_values=((10, 255), (0, 0)))  # white padding below
    boundaries = segment_image(write_onnx(tmp_path / "bands.onnx", (128, 32)), tall)
    np.testing.assert_array_equal(boundaries, TRUTH + 200)


def test_weights_beside_an_onnx_file_count_as_part_of_it(tmp_path):
    models = []
    for name, gray_levels in (("old", replicas.GRAY_LEVELS), ("new", replicas.GRAY_LEVELS + 1)):
        (tmp_path / name).mkdir()
        external = {"save_as_external_data": True, "location": "weights.bin", "size_threshold": 0}
        models.append(write_onnx(tmp_path / name / "bands.onnx", gray_levels=gray_levels, **external))
    assert models[0].read_bytes() == models[1].read_bytes()
    assert compute_model_fingerprint(models[0]) != compute_model_fingerprint(models[1])


def write_model(directory, shift):
    directory.mkdir(exist_ok=True)
    (directory / "my_network.py").write_text(f"SHIFT = {shift}")
    (directory / "my_model.py").write_text(
        "import numpy as np\nfrom pathlib import Path\nfrom my_network import SHIFT\n"
        "WEIGHTS = sum(float(file.read_text()) for file in Path(__file__).parent.glob('*.txt'))\n"
        "def predict(image):\n    return np.full((5, image.shape[1]), SHIFT + WEIGHTS)\n"
    )
    return f"{directory / 'my_model.py'}:predict"


def test_models_with_equal_module_names_are_imported_separately(tmp_path):
    models = [write_model(tmp_path / f"v{shift}", shift) for shift in (1, 2)]
    assert [segment_image(model)[0, 0] for model in models * 2] == [1, 2, 1, 2]


def test_a_module_in_the_working_directory_is_found_and_its_edits_are_seen(tmp_path, monkeypatch):
    write_model(tmp_path, 1)
    monkeypatch.chdir(tmp_path)
    assert segment_image("my_model:predict")[0, 0] == 1
    source = tmp_path / "my_model.py"
    source.write_text(source.read_text().replace("SHIFT +", "7 + SHIFT +"))
    assert segment_image("my_model:predict")[0, 0] == 8


def test_each_study_reloads_a_function_models_weights(tmp_path):
    model, labelled = write_model(tmp_path / "model", 0), replicas.write_set(tmp_path / "set", 1)
    errors = []
    for weights in "13":
        (tmp_path / "model/weights.txt").write_text(weights)
        result = crashtest(
            labelled, tmp_path / "out", model=model, families="axial", report=False, bisections=0
        )
        errors.append(result.cases["mae_ILM"][0])
    assert errors == [9, 7]


def test_function_never_matches_an_earlier_fingerprint():
    assert compute_model_fingerprint(replicas.predict_labels) != compute_model_fingerprint(
        replicas.predict_labels
    )


@pytest.mark.parametrize("layout", [(1, 3, "rows", "columns"), (1, 64, 32, 3), (1, "rows", "columns", 1)])
def test_network_with_three_channels_or_channels_last_is_accepted(tmp_path, layout):
    axis = 1 if layout[1] == 3 else 3
    nodes = [
        helper.make_node("ReduceMean", ["x"], ["gray"], axes=[axis]),
        helper.make_node("Sub", ["gray", "levels"], ["difference"]),
        helper.make_node("Abs", ["difference"], ["distance"]),
        helper.make_node("Neg", ["distance"], ["y"]),
    ]
    levels = np.moveaxis(replicas.GRAY_LEVELS.reshape(1, -1, 1, 1), 1, axis)
    np.testing.assert_array_equal(
        segment_image(save_graph(tmp_path / "m.onnx", nodes, layout, levels)), TRUTH
    )


def test_options_for_a_users_model_are_refused_for_the_shipped_one():
    with pytest.raises(SettingsError, match="do not apply to shipped"):
        load_segmenter("shipped", ignore_label=3)


@pytest.mark.parametrize(
    ("model", "message"),
    [
        ("no_such_module:predict", "No module named"),
        ("math:nothing", "no attribute"),
        ("math:pi", "not a function"),
        ("absent.py:predict", "No such file"),
        ("absent.onnx", "no model file"),
        (__file__, "module:function"),
    ],
)
def test_model_load_error_names_the_cause(model, message):
    with pytest.raises(ModelError, match=message):
        load_segmenter(model)


def test_a_windows_drive_is_not_taken_for_a_module():
    assert resolve_model_path(r"C:\models\unet.onnx") == Path(r"C:\models\unet.onnx")
    assert resolve_model_path(r"C:\models\unet.py:predict") is None
