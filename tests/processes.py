"""The real command and the real server, each in a process of its own.

Under pytest on Linux, `OSDRE` and `WITHOUT_TORCH` are forked with their imports made. With
`fresh=True` they start from nothing, as other commands do. Each of osdre's commands needs one such
test, since only that shows an import that it lacks.
"""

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
from tests.forks import Fork, Template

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

_NEED_TORCH = {"mi", "sample", "train"}
_NOT_READ_BY_IMPORTS = ("OSDRE_", "PYTEST_", "TORCHINDUCTOR_CACHE_DIR", "ORT_DISABLE_TELEMETRY")
"""The last two appear in this process's environment as it imports torch and ONNX Runtime."""
_templates = {}


@contextmanager
def forking():
    """Fork what can be forked. Benchmarks do not, as they measure starting and memory."""
    if sys.platform == "linux":
        env = dict(os.environ)
        # Torch's optimisers import its compiler as they are made.
        training = ["osdre", "osdre_training", "torch._dynamo"]
        _templates["serving"], _templates["training"] = (
            Template(packages, env) for packages in (["osdre"], training)
        )
    try:
        yield
    finally:
        while _templates:
            _templates.popitem()[1].close()


def _template(command, arguments, env):
    """The template whose fork would do what a new process does, if there is one."""
    if command not in (OSDRE, WITHOUT_TORCH) or not _templates:
        return None
    needs_torch = command == OSDRE and _NEED_TORCH.intersection(arguments[:1])
    template = _templates["training" if needs_torch else "serving"]
    changed = {name for name, _ in env.items() ^ template.env.items()}
    return template if all(name.startswith(_NOT_READ_BY_IMPORTS) for name in changed) else None


def run(*arguments, command=OSDRE, env=None, cwd=None, fresh=False, **options):
    args, env = [*command, *map(str, arguments)], dict(os.environ if env is None else env)
    if not (fresh or options) and (template := _template(command, arguments, env)):
        return template.run(args, 300, cwd, env)
    return subprocess.run(
        args, capture_output=True, text=True, timeout=300, env=env, cwd=cwd, **options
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
    process: subprocess.Popen | Fork
    http: httpx.Client
    url: str
    log: Path


@contextmanager
def serving(*arguments, command=OSDRE, env=None, ready=True, fresh=False):
    """Run a serving command on a free loopback port, from an empty folder."""
    with tempfile.TemporaryDirectory() as folder, Path(folder, "log").open("w") as log:
        env = {**os.environ, "OSDRE_PORT": "0", **(env or {})}
        template = None if fresh else _template(command, arguments, env)
        start = template.start if template else subprocess.Popen
        args = [*command, *map(str, arguments)]
        process = start(args, stdout=log, stderr=log, cwd=folder, env=env)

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
