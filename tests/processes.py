"""The real command and the real server, each in a process of its own."""

import os
import re
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import httpx

from osdre.client.connection import LIMITS

OSDRE = [sys.executable, "-m", "osdre"]
WITHOUT_TORCH = [
    sys.executable,
    "-c",
    """
from importlib.machinery import PathFinder
find = PathFinder.find_spec
PathFinder.find_spec = lambda name, *more: None if name in ("torch", "onnx") else find(name, *more)
import osdre.cli
osdre.cli.main()
""",
]


def run(*arguments, command=OSDRE, **options):
    return subprocess.run(
        [*command, *map(str, arguments)], capture_output=True, text=True, timeout=300, **options
    )


def wait_for(condition, seconds=60):
    """The first true value that `condition` returns."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "timed out"
        time.sleep(0.05)
    return value


@dataclass
class Server:
    process: subprocess.Popen
    http: httpx.Client
    url: str
    log: Path


@contextmanager
def serving(*arguments, command=OSDRE, env=None, ready=True):
    """Run a serving command on a free loopback port, from an empty folder."""
    with tempfile.TemporaryDirectory() as folder, Path(folder, "log").open("w") as log:
        process = subprocess.Popen(
            [*command, *map(str, arguments)],
            stdout=log,
            stderr=log,
            cwd=folder,
            env={**os.environ, "OSDRE_PORT": "0", **(env or {})},
        )

        def address():
            text = Path(log.name).read_text()
            assert process.poll() is None, text
            return re.search(r"Serving on (http://[\d.:]+)", text)

        try:
            url = wait_for(address)[1]
            with httpx.Client(base_url=url, timeout=60, trust_env=False, limits=LIMITS) as http:
                wait_for(lambda: http.get("/readyz" if ready else "/healthz").is_success)
                yield Server(process, http, url, Path(log.name))
        finally:
            process.terminate()
            process.wait(30)
