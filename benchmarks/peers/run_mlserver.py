"""Write the gRPC bodies of a .npy file's rows beside it, and check a server's answers to them."""

import json
import sys
from pathlib import Path

import grpc
import numpy as np
from mlserver.grpc import dataplane_pb2 as messages
from mlserver.grpc.dataplane_pb2_grpc import GRPCInferenceServiceStub

file, port = Path(sys.argv[1]), sys.argv[2]
rows, server = np.load(file), GRPCInferenceServiceStub(grpc.insecure_channel(f"127.0.0.1:{port}"))
tensor, opaque = (messages.ModelInferRequest(model_name="model") for _ in range(2))
tensor.inputs.add(name="rows", datatype="FP64", shape=rows.shape)
tensor.raw_input_contents.append(rows.tobytes())
opaque.inputs.add(name="rows", datatype="BYTES", shape=[1])
opaque.inputs[0].contents.bytes_contents.append(rows.tobytes())

for name, request in {"tensor": tensor, "opaque": opaque}.items():
    content = request.SerializeToString()
    file.with_suffix(f".{name}").write_bytes(b"\0" + len(content).to_bytes(4, "big") + content)
print(json.dumps([len(server.ModelInfer(request).outputs) for request in (tensor, opaque)]))
