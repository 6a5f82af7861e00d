"""The real command and the real server, each in a process of its own.

Under pytest on Linux, `OSDRE` and each `Forkable` are forked with their imports made. With
`fresh=True` they start from nothing, as other commands do. Each of osdre's commands needs one such
test, since only that shows an import that it lacks.
"""

import os
import re
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path

import httpx

from osdre.connection import LIMITS
from tests.forks import Fork, Template, running_template


class Forkable(list):
    """A Python command that does the same when osdre has been imported before it."""


def python(program):
    return Forkable([sys.executable, "-c", program])


OSDRE = Forkable([sys.executable, "-m", "osdre"])
WITHOUT_TORCH = python(
    """
from importlib.machinery import PathFinder
find = PathFinder.find_spec
PathFinder.find_spec = lambda name, *more: None if name in ("torch", "onnx") else find(name, *more)
import osdre.cli
osdre.cli.main()
"""
)

_NEED_TORCH = {"mi", "sample", "train"}
_PACKAGES = {
    "serving": ["osdre"],
    "training": ["osdre", "osdre_training"],
}
_NOT_READ_BY_IMPORTS = (
    *("OSDRE_", "PYTEST_", "NO_PROXY", "TMPDIR"),
    *("TORCHINDUCTOR_CACHE_DIR", "ORT_DISABLE_TELEMETRY"),
)
"""The last two appear in this process's environment as it imports torch and ONNX Runtime."""
_templates, _templates_env = {}, {}


@contextmanager
def running_templates(folder):
    """For all processes that are `forking` by this folder."""
    with ExitStack() as stack:
        for name, packages in _PACKAGES.items() if sys.platform == "linux" else ():
            stack.enter_context(running_template(folder / name, packages))
        yield


@contextmanager
def forking(folder):
    """Fork what can be forked. Benchmarks do not, as they measure starting and memory."""
    # Workers start from nothing, which takes a second each. Set this to run any test with them.
    os.environ.setdefault("OSDRE_WORKERS", "1")
    if sys.platform == "linux":
        _templates.update({name: Template(folder / name) for name in _PACKAGES})
        _templates_env.update(os.environ)
    try:
        yield
    finally:
        _templates.clear()


def _template(command, arguments, env):
    """The template whose fork would do what a new process does, if there is one."""
    if not isinstance(command, Forkable) or not _templates:
        return None
    needs_torch = command == OSDRE and _NEED_TORCH.intersection(arguments[:1])
    template = _templates["training" if needs_torch else "serving"]
    changed = {name for name, _ in env.items() ^ _templates_env.items()}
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

    def workers(self):
        """The ids of the processes that its main thread has started, on Linux."""
        pid = self.process.pid
        return sorted(map(int, Path(f"/proc/{pid}/task/{pid}/children").read_text().split()))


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
            # There is no TLS, for which certificates would be slow to load.
            options = {"verify": False, "trust_env": False, "limits": LIMITS}
            with httpx.Client(base_url=url, timeout=60, **options) as http:
                wait_for(lambda: http.get("/readyz" if ready else "/healthz").is_success)
                yield Server(process, http, url, Path(log.name))
        finally:
            process.terminate()
            process.wait(30)
