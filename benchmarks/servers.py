"""osdre and its peers on the same graph. Each gives a function from rows to its requests."""

import io
import json
import os
import subprocess
from contextlib import contextmanager, suppress
from pathlib import Path

import httpx
import numpy as np
import pyarrow as pa

from benchmarks import peers
from benchmarks.load import GRPC, Request
from osdre.http.v2.outputs import BINARY
from osdre.http.v2.protocol import JSON_LENGTH
from osdre.model.devices import onnxruntime  # with its telemetry off
from osdre.model.session import CORES
from osdre.tables.read.formats.arrow import ARROW, write_arrow
from tests.postgres import free_port
from tests.processes import serving, wait_for

JSON, NPY = "application/json", "application/x-npy"


def outputs(bundle):
    """All the scores of each row that a bundle's graph gives."""
    given = onnxruntime.InferenceSession(bundle / "model.onnx").get_outputs()
    return [x.name for x in given if x.name in ("log_ratio", "log_density", "outlier_score")]


def npy(rows):
    np.save(file := io.BytesIO(), rows)
    return file.getvalue()


def as_json(url, document):
    return Request(url, json.dumps(document).encode(), JSON)


def binary_tensor(url, rows):
    size = {"binary_data_size": rows.nbytes}
    tensor = {"name": "rows", "datatype": "FP64", "shape": rows.shape, "parameters": size}
    head = json.dumps({"inputs": [tensor], "parameters": {"binary_data_output": True}}).encode()
    return Request(url, head + rows.tobytes(), BINARY, {JSON_LENGTH: len(head)})


@contextmanager
def osdre(bundle, env=None):
    def requests(rows):
        url = f"{server.url}/v1/models/{bundle.name}/score"
        table = pa.table({f"x{i}": column for i, column in enumerate(rows.T)})
        return {
            ".npy": Request(url, npy(rows), NPY, {"accept": NPY}),
            "Arrow": Request(url, write_arrow(table), ARROW, {"accept": ARROW}),
            "`/v2`, binary": binary_tensor(f"{server.url}/v2/models/{bundle.name}/infer", rows),
            "JSON matrix": as_json(url, {"data": rows.tolist()}),
            "JSON records": as_json(url, table.to_pylist()),
        }

    with serving("serve", "--models", bundle, env=env) as server:
        requests.server = server
        yield requests


@contextmanager
def mlserver(bundle, workers=0, batch=0):
    http, grpc, metrics = free_port(), free_port(), free_port()
    folder = bundle.parent / f"mlserver-{http}"
    folder.mkdir()
    settings = {
        **{"host": "127.0.0.1", "http_port": http, "grpc_port": grpc, "metrics_port": metrics},
        **{"parallel_workers": workers, "debug": False, "gzip_enabled": False},
    }
    model = {"name": "model", "implementation": "mlserver_model.Graph"}
    batching = {"max_batch_size": batch, "max_batch_time": 0.002} if batch else {}
    (folder / "settings.json").write_text(json.dumps(settings))
    (folder / "model-settings.json").write_text(json.dumps(model | batching))

    def requests(rows):
        np.save(file := folder / "rows.npy", rows)
        assert peers.ask("mlserver", file, grpc) == [len(outputs(bundle))] * 2
        url = f"http://127.0.0.1:{grpc}/inference.GRPCInferenceService/ModelInfer"
        data = rows.ravel().tolist()
        tensor = {"name": "rows", "datatype": "FP64", "shape": rows.shape, "data": data}
        found = {
            "gRPC tensor": Request(url, file.with_suffix(".tensor").read_bytes(), GRPC),
            "JSON": as_json(f"http://127.0.0.1:{http}/v2/models/model/infer", {"inputs": [tensor]}),
        }
        opaque = Request(url, file.with_suffix(".opaque").read_bytes(), GRPC)
        return found if batch else found | {"opaque bytes": opaque}

    command = [peers.program("mlserver", "mlserver"), "start", folder]
    with _running(command, bundle, f"http://127.0.0.1:{http}/v2/models/model/ready"):
        yield requests


@contextmanager
def bentoml(bundle):
    port = free_port()
    url = f"http://127.0.0.1:{port}"

    def requests(rows):
        form = httpx.Request("POST", url, files={"rows": ("rows.npy", npy(rows))})
        found = {
            "JSON": as_json(f"{url}/tensor", {"rows": rows.tolist()}),
            ".npy upload": Request(f"{url}/upload", form.read(), form.headers["content-type"]),
        }
        batched = {"JSON, batched": as_json(f"{url}/batched", {"rows": rows.tolist()})}
        return found | batched if len(rows) == 1 else found

    command = [peers.program("bentoml", "bentoml"), "serve", "bentoml_service:Graph"]
    with _running([*command, "--host", "127.0.0.1", "--port", str(port)], bundle, f"{url}/readyz"):
        yield requests


@contextmanager
def _running(command, bundle, ready_url):
    def is_ready():
        assert process.poll() is None, Path(log.name).read_text()
        with suppress(httpx.TransportError):
            return httpx.get(ready_url, trust_env=False).is_success

    env = {"GRAPH": f"{bundle}/model.onnx", "WORKERS": str(CORES), "PYTHONPATH": str(peers.HERE)}
    env["OUTPUTS"] = " ".join(outputs(bundle))
    env = os.environ | peers.NO_TELEMETRY | env | {"BENTOML_HOME": str(bundle.parent / "bentoml")}
    with (bundle.parent / f"log-{httpx.URL(ready_url).port}").open("w") as log:
        process = subprocess.Popen(command, env=env, cwd=bundle.parent, stdout=log, stderr=log)
        try:
            wait_for(is_ready, seconds=180)
            yield
        finally:
            process.terminate()
            process.wait(60)
