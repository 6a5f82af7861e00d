"""Every node has a CUDA kernel. With one that had none, `--device cuda` would refuse the model."""

import tomllib
from pathlib import Path

import numpy as np
import onnx
from onnx import TensorProto

from osdre.example import BUNDLE
from osdre_training.export.graph import Graph
from tests.tools import ROOT

LIST = tomllib.loads(Path(__file__).with_name("cuda_kernels.toml").read_text())


def without_kernel(content):
    """The operator and the types of each node that CUDA cannot run."""
    model = onnx.shape_inference.infer_shapes(onnx.load_from_string(content), strict_mode=True)
    assert [(x.domain, x.version) for x in model.opset_import] == [("", LIST["opset"])]
    graph = model.graph
    types = {x.name: x.data_type for x in graph.initializer}
    for value in (*graph.input, *graph.value_info, *graph.output):
        types[value.name] = value.type.tensor_type.elem_type

    lacking = []
    for node in graph.node:
        schema = onnx.defs.get_schema(node.op_type, LIST["opset"])
        # Values past the last formal one are variadic, and have its type.
        pairs = (
            *zip(schema.inputs, node.input, strict=False),
            *zip(schema.outputs, node.output, strict=False),
        )
        used = {
            formal.type_str: TensorProto.DataType.Name(types[name]).lower()
            for formal, name in pairs
            if name
        }
        kernel = LIST["kernels"].get(node.op_type)
        if not kernel or any(used[key] not in kernel[key] for key in kernel.keys() & used.keys()):
            lacking.append((node.op_type, used))
    return lacking


def test_every_node_of_an_exported_graph_has_a_cuda_kernel(graph_and_rows):
    assert without_kernel(graph_and_rows[0]) == []


def test_every_node_of_the_example_has_a_cuda_kernel():
    assert without_kernel((BUNDLE / "model.onnx").read_bytes()) == []


def test_an_unlisted_operator_or_type_is_found():
    graph = Graph()
    whole = graph.op("Cast", graph.op("Atan", "rows"), to=TensorProto.INT32)
    product = graph.op("MatMul", whole, np.ones(2, dtype=np.int32))
    graph.op("Cast", product, to=TensorProto.FLOAT, name="log_ratio")
    lacking = without_kernel(graph.serialise(2, {"log_ratio": []}))
    assert lacking == [("Atan", {"T": "double"}), ("MatMul", {"T": "int32"})]


def test_the_list_is_that_of_the_pinned_version():
    pins = (ROOT / "constraints.txt").read_text().splitlines()
    assert f"onnxruntime=={LIST['onnxruntime']}" in pins
    assert f"onnxruntime-gpu=={LIST['onnxruntime']}" in pins
