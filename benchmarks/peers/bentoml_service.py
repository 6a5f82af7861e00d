"""The graph as a BentoML service."""

import os
from pathlib import Path

import bentoml
import numpy as np
import onnxruntime
from starlette.responses import Response

OUTPUTS = os.environ["OUTPUTS"].split()


@bentoml.service(workers=int(os.environ["WORKERS"]), logging={"access": {"enabled": False}})
class Graph:
    def __init__(self):
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        self.session = onnxruntime.InferenceSession(os.environ["GRAPH"], options)
        self.columns = self.session.get_inputs()[0].shape[1]

    def run(self, rows):
        return np.column_stack(self.session.run(OUTPUTS, {"rows": rows}))

    @bentoml.api
    async def tensor(self, rows: np.ndarray) -> np.ndarray:
        return self.run(rows)

    @bentoml.api(batchable=True, max_batch_size=32, max_latency_ms=10_000)
    async def batched(self, rows: np.ndarray) -> np.ndarray:
        return self.run(rows)

    @bentoml.api
    async def upload(self, rows: Path):
        """Its public server takes no binary tensor, but it takes files."""
        return Response(self.run(np.load(rows)).tobytes())
