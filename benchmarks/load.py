"""Load on a server of our own, on loopback: wrk for HTTP, and h2load for gRPC."""

import json
import subprocess
import tempfile
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

import numpy as np

GRPC = "application/grpc"

_SCRIPT = """
wrk.method, wrk.body = "POST", io.open("body", "rb"):read("*a")
function done(total, latency)
  local e = total.errors
  local failed = e.connect + e.read + e.write + e.status + e.timeout
  local rate = total.requests / total.duration * 1e6
  print(string.format("[%f, %f, %d]", rate, latency:percentile(99) / 1000, failed))
end
"""


@dataclass
class Request:
    url: str
    body: bytes
    content_type: str
    headers: dict = field(default_factory=dict)


class Rate(NamedTuple):
    requests: float
    """In a second."""
    p99: float
    """In milliseconds."""


def load(request, connections, seconds):
    """Each connection sends its next request when it has its answer. None of them may fail."""
    headers = {"content-type": request.content_type, **request.headers}
    options = [f"-c{connections}", "-t1", *(f"-H{name}: {text}" for name, text in headers.items())]
    with tempfile.TemporaryDirectory() as folder:

        def run(*command):
            return subprocess.check_output([*command, *options, request.url], cwd=folder, text=True)

        Path(folder, "body").write_bytes(request.body)
        if request.content_type == GRPC:
            run("h2load", f"-D{seconds}", "-dbody", "-Hte: trailers", "--log-file=log")
            _, status, micros = np.loadtxt(Path(folder, "log"), ndmin=2).T
            rate, p99 = len(micros) / seconds, np.quantile(micros, 0.99) / 1000
            failed = np.sum(status != 200)
        else:
            Path(folder, "post.lua").write_text(_SCRIPT)
            output = run("wrk", f"-d{seconds}", "-spost.lua", "--timeout=30")
            rate, p99, failed = json.loads(output.splitlines()[-1])
    if failed:
        raise RuntimeError(f"{failed} requests to {request.url} failed")
    return Rate(rate, p99)
