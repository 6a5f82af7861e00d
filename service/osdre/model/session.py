"""A model's graph, running in ONNX Runtime."""

import os

import numpy as np

from osdre.arrays import Floats
from osdre.errors import BundleError

# ONNX Runtime reads this once, as it is imported.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"

import onnxruntime

INPUT = "rows"

_CHUNK_CELLS = 1 << 15
"""Cells in one run. The layers between then stay in the processor's cache, whatever the batch."""


class Session:
    def __init__(self, graph: bytes) -> None:
        options = onnxruntime.SessionOptions()
        # Threads that spin between runs take the cores from request handling.
        options.add_session_config_entry("session.intra_op.allow_spinning", "0")
        try:
            self._session = onnxruntime.InferenceSession(graph, options, ["CPUExecutionProvider"])
        except Exception as error:  # its errors share no narrower base
            raise BundleError(f"ONNX Runtime cannot load model.onnx: {error}") from error
        self.device = "cpu"

    def run(self, values: Floats, outputs: list[str]) -> list[Floats]:
        """The named outputs for a (rows, columns) matrix."""
        if not len(values):
            return [np.empty(0) for _ in outputs]
        step = max(64, _CHUNK_CELLS // values.shape[1])
        chunks = [
            self._session.run(outputs, {INPUT: np.ascontiguousarray(values[start : start + step])})
            for start in range(0, len(values), step)
        ]
        return [np.concatenate(parts) for parts in zip(*chunks, strict=True)]
