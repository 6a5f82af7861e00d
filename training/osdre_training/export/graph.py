"""A small builder of ONNX graphs, which names each value and stores each array."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

from osdre.model.devices import INPUT

OPSET = 17
IR_VERSION = 8
"""ONNX Runtime has loaded both since 1.12."""


class Graph:
    """The nodes and constant arrays of an ONNX graph that is being built."""

    def __init__(self) -> None:
        self._nodes: list[onnx.NodeProto] = []
        self._arrays: list[TensorProto] = []

    def array(self, value: Any, name: str | None = None) -> str:
        name = name or f"c{len(self._arrays)}"
        self._arrays.append(numpy_helper.from_array(np.asarray(value), name))
        return name

    def op(self, kind: str, *inputs: Any, name: str | None = None, **attributes: Any) -> str:
        """Add a node, and return the name of its output. An input is a name or an array."""
        names = [x if isinstance(x, str) else self.array(x) for x in inputs]
        name = name or f"v{len(self._nodes)}"
        self._nodes.append(helper.make_node(kind, names, [name], **attributes))
        return name

    def stack(self, values: list[str]) -> str:
        return self.op("Concat", *values, axis=0) if values[1:] else values[0]

    def nan_to_zero(self, value: str) -> str:
        """NaN is above no threshold. Where takes five times as long."""
        return self.op("ThresholdedRelu", value, alpha=np.finfo(np.float32).min)

    def serialise(self, columns: int, outputs: Mapping[str, list[int]]) -> bytes:
        """The model's bytes. `outputs` gives the shape of each output for one row."""
        graph = helper.make_graph(
            self._nodes,
            "osdre",
            [helper.make_tensor_value_info(INPUT, TensorProto.DOUBLE, ["batch", columns])],
            [
                helper.make_tensor_value_info(name, TensorProto.FLOAT, ["batch", *shape])
                for name, shape in outputs.items()
            ],
            self._arrays,
        )
        model = helper.make_model(
            graph,
            producer_name="osdre",
            ir_version=IR_VERSION,
            opset_imports=[helper.make_opsetid("", OPSET)],
        )
        onnx.checker.check_model(model, full_check=True)
        content: bytes = model.SerializeToString()
        return content
