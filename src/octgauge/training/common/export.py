"""Exporting a torch model to an ONNX file with its metadata, and loading its weights back."""

import io
import json
import warnings
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import torch
from onnx import numpy_helper
from torch import nn

from octgauge.core.errors import ModelError
from octgauge.inference.model_spec import METADATA_KEY, MODEL_FORMAT_VERSION

_HALF = ".half"


def export_onnx(
    model: nn.Module,
    example: torch.Tensor,
    output: Path,
    metadata: Mapping[str, Any],
    *,
    output_names: Sequence[str] = ("scores",),
    any_size: bool = True,
    half: bool = False,
    other_examples: Mapping[str, torch.Tensor] | None = None,
) -> None:
    """Write `model` with `metadata`, which names at least the `task`.

    `half` stores the kernels as float16, halving the file; they are still run as float32.
    `other_examples` are the inputs of `forward` after `image`, by name.
    """
    examples = {"image": example, **(other_examples or {})}
    axes = {0: "batch", 2: "rows", 3: "columns"} if any_size else {0: "batch"}
    buffer = io.BytesIO()
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # the tracing exporter is deprecated, but needs no further package
        # Without folding, weights keep their torch names for `load_weights`; ONNX Runtime folds on loading.
        torch.onnx.export(
            model.cpu().eval(),
            tuple(examples.values()),
            buffer,  # type: ignore[arg-type]
            input_names=list(examples),
            output_names=list(output_names),
            dynamic_axes={
                name: {axis: f"{name}_{label}" for axis, label in axes.items()} for name in examples
            },
            do_constant_folding=False,
            opset_version=17,
            dynamo=False,
        )
    proto = onnx.load_from_string(buffer.getvalue())
    if half:
        _store_kernels_as_half(proto.graph)
    description = {"format_version": MODEL_FORMAT_VERSION, **metadata}
    onnx.helper.set_model_props(proto, {METADATA_KEY: json.dumps(description)})
    output.parent.mkdir(parents=True, exist_ok=True)
    partial = output.with_name(output.name + ".partial")
    partial.write_bytes(proto.SerializeToString())
    partial.replace(output)


def _store_kernels_as_half(graph: onnx.GraphProto) -> None:
    for tensor in graph.initializer:
        if tensor.data_type == onnx.TensorProto.FLOAT and len(tensor.dims) > 1:
            name = tensor.name
            values = numpy_helper.to_array(tensor).astype(np.float16)
            tensor.CopyFrom(numpy_helper.from_array(values, name + _HALF))
            cast = onnx.helper.make_node("Cast", [name + _HALF], [name], to=onnx.TensorProto.FLOAT)
            graph.node.insert(0, cast)


def load_weights(model: nn.Module, path: Path, *, new_prefixes: tuple[str, ...] = ()) -> None:
    """Set `model` to the weights of a file that `export_onnx` wrote from the same architecture.

    Parameters whose names start with one of `new_prefixes` keep their values if the file lacks them.
    """
    graph = onnx.load(path).graph
    stored = {t.name.removesuffix(_HALF): numpy_helper.to_array(t) for t in graph.initializer}
    # The exporter stores equal tensors once.
    aliases = [node for node in graph.node if node.op_type == "Identity" and node.input[0] in stored]
    stored |= {node.output[0]: stored[node.input[0]] for node in aliases}
    state = {name: value for name, value in model.state_dict().items() if value.is_floating_point()}
    matching = {name for name, value in state.items() if name in stored and stored[name].shape == value.shape}
    if any(not name.startswith(new_prefixes) for name in state.keys() - matching):
        raise ModelError(f"{path.name} was not made by this recipe, so training cannot start from it.")
    model.load_state_dict({name: torch.tensor(stored[name]) for name in matching}, strict=False)
