"""Model files with the outputs that 0.1 trained still run."""

import json

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper, numpy_helper

from octgauge.core.geometry import AngioGeometry
from octgauge.octa.measure import measure_angiogram
from octgauge.octa.segment import segment_angiogram
from tests.octa.angiograms import SIZE, X, Y, create_scan


def write_constant_model(path, task, outputs):
    constants = {name: np.asarray(values, np.float32)[None] for name, values in outputs.items()}
    graph = helper.make_graph(
        [
            helper.make_node("Constant", [], [name], value=numpy_helper.from_array(v))
            for name, v in constants.items()
        ],
        task,
        [helper.make_tensor_value_info("image", TensorProto.FLOAT, (1, 1, SIZE, SIZE))],
        [helper.make_tensor_value_info(name, TensorProto.FLOAT, v.shape) for name, v in constants.items()],
    )
    model = helper.make_model(graph, ir_version=8, opset_imports=[helper.make_opsetid("", 17)])
    helper.set_model_props(model, {"octgauge": json.dumps({"format_version": 1, "task": task})})
    onnx.save(model, path)
    return path


def test_regression_grader_and_two_output_vessel_model_run(tmp_path):
    grader_outputs = {
        "scores": [0, 2, 1, 0, 0, 0],
        "poor": -3,
        "regions": np.full((3, 20, 20), -5),
        "lines": np.full((2, 2, SIZE), -5),
        "fovea": [0, 0],
    }
    vessel_outputs = {"perfused": np.full((1, SIZE, SIZE), 0.4), "faz": [np.hypot(X - 0.5, Y - 0.5) < 0.1]}
    scan = create_scan(AngioGeometry(field_mm=3.0), superficial=np.eye(SIZE, dtype=np.uint8))
    segmentation = segment_angiogram(
        scan,
        grader=write_constant_model(tmp_path / "grader.onnx", "artifacts", grader_outputs),
        vessel_model=write_constant_model(tmp_path / "vessels.onnx", "vessels", vessel_outputs),
    )
    result = measure_angiogram(scan.geometry, segmentation)
    assert (result.verdict, result.row.defocus, result.row.tilt) == ("sufficient", 2, 1)
    row = result.vessel_rows[0]
    assert (row.vessel_density, row.faz_area_mm2) == pytest.approx((0.4, np.pi * 0.3**2), rel=0.01)
    assert row.verdict == "ungraded"
