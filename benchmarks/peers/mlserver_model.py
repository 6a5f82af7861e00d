"""The graph as an MLServer runtime."""

import asyncio
import os

import numpy as np
import onnxruntime
from mlserver import MLModel
from mlserver.codecs import NumpyCodec
from mlserver.types import InferenceResponse, ResponseOutput

OUTPUTS = os.environ["OUTPUTS"].split()


class Graph(MLModel):
    async def load(self):
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        self.session = onnxruntime.InferenceSession(os.environ["GRAPH"], options)
        self.columns = self.session.get_inputs()[0].shape[1]
        return True

    async def predict(self, payload):
        (given,) = payload.inputs
        is_opaque = given.datatype == "BYTES"
        if is_opaque:
            rows = np.frombuffer(given.data[0]).reshape(-1, self.columns)
        else:
            rows = NumpyCodec.decode_input(given)
        if len(rows) < 100:  # a thread would cost more than the run
            results = self.session.run(OUTPUTS, {"rows": rows})
        else:
            results = await asyncio.to_thread(self.session.run, OUTPUTS, {"rows": rows})
        encode = _opaque if is_opaque else NumpyCodec.encode_output
        return InferenceResponse(model_name=self.name, outputs=[*map(encode, OUTPUTS, results)])


def _opaque(name, values):
    return ResponseOutput(name=name, shape=[1], datatype="BYTES", data=[values.tobytes()])
