"""The pages of the seven jobs, each followed from its own text in an empty folder.

Every `sh` and `python` block is run, unless it is marked `not-run`. A `text` block is what the one
above it prints.
"""

import io
import os
import re
import shlex
import signal
import subprocess
import sys
import sysconfig
import venv
from contextlib import contextmanager, redirect_stdout, suppress
from pathlib import Path

import pyarrow.parquet as pq
import pytest
from markdown_it import MarkdownIt

from osdre import example
from tests.fitted import SHARED_FOLDER
from tests.postgres import free_port
from tests.processes import run
from tests.test_docs import JOBS
from tests.tools import ROOT

NUMBER = r"\d+(?:,\d{3})*(?:\.\d+)?"
TOLERANCE = 0.1
"""Of a number that the page shows. Another processor rounds otherwise."""


def steps(page):
    """Each block that is run: its language, its code, and the output that the page shows."""
    found = []
    for block in MarkdownIt().parse(page):
        if block.type == "fence" and block.info in ("sh", "python"):
            found.append([block.info, block.content, None])
        elif block.type == "fence" and block.info == "text":
            found[-1][2] = block.content
        elif block.type == "fence":
            assert block.info in ("sh not-run", "python not-run", "yaml")
    return found


def shows(shown, printed):
    """Whether the words are the same and the numbers near. `…` stands for anything."""
    parts = re.split(rf"(\s*…\s*|{NUMBER})", shown.strip())
    pattern = "".join(
        ".*?" if "…" in part else f"({NUMBER})" if i % 2 else re.escape(part)
        for i, part in enumerate(parts)
    )
    if not (found := re.fullmatch(pattern, printed.strip(), re.DOTALL)):
        return False
    ours, theirs = (
        [float(number.replace(",", "")) for number in numbers]
        for numbers in (found.groups(), re.findall(NUMBER, shown))
    )
    return ours == pytest.approx(theirs, rel=TOLERANCE)


@contextmanager
def shell(folder, env):
    """A function that runs code in one lasting Bash, and gives its standard output."""
    script, output, errors = (folder.parent / name for name in ("script", "output", "errors"))
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    command = ["bash", "-euo", "pipefail"]
    with subprocess.Popen(command, cwd=folder, env=env, start_new_session=True, **pipes) as bash:

        def execute(code):
            script.write_text(code)
            line = ". {} < /dev/null > {} 2> {}; echo".format(
                *(shlex.quote(str(file)) for file in (script, output, errors))
            )
            print(line, file=bash.stdin, flush=True)
            assert bash.stdout.readline(), code + output.read_text() + errors.read_text()
            return output.read_text()

        try:
            yield execute
        finally:
            with suppress(ProcessLookupError):  # a service that the page has left running
                os.killpg(bash.pid, signal.SIGTERM)


def follow(job, commands, monkeypatch):
    """Do what a page says, with the commands of a folder. It gives the Python names it made."""
    (folder := commands.parent / "job").mkdir()
    monkeypatch.chdir(folder)
    port, names = str(free_port()), {}
    env = {k: v for k, v in os.environ.items() if not k.startswith(("OSDRE_", "PYTHONPATH"))}
    path = os.pathsep.join([str(commands), str(Path(sys.executable).parent), env["PATH"]])
    page = (ROOT / f"docs/{job}.md").read_text().replace("localhost:8000", f"localhost:{port}")
    with shell(folder, env | {"PATH": path, "OSDRE_PORT": port}) as execute:
        for language, code, shown in steps(page):
            with redirect_stdout(io.StringIO()) as output:
                if language == "sh":
                    print(execute(code))
                else:
                    exec(code, names)
            printed = output.getvalue()
            assert shown is None or shows(shown, printed), f"{code}\nprints\n\n{printed}"
    return names


@pytest.fixture
def forked(tmp_path):
    """A folder with an `osdre` that starts with its imports made, where there are such forks."""
    (commands := tmp_path / "bin").mkdir()
    if sys.platform == "linux":
        command = [sys.executable, str(ROOT / "tests/forked.py"), os.environ[SHARED_FOLDER]]
        (commands / "osdre").write_text(f'#!/bin/sh\nexec {shlex.join(command)} "$@"\n')
        (commands / "osdre").chmod(0o755)
    return commands


@pytest.mark.parametrize("job", sorted({*JOBS} - {"gate-a-pipeline", "run-the-service"}))
def test_a_job_prints_what_its_page_shows(job, forked, monkeypatch):
    if client := follow(job, forked, monkeypatch).get("client"):
        client.close()


def test_the_gate_stops_a_shell_and_a_task(forked, monkeypatch):
    check_orders = follow("gate-a-pipeline", forked, monkeypatch)["check_orders"]
    check_orders("last_month.parquet", "last_month.parquet", "rules.yaml")
    with pytest.raises(ValueError, match=r"^price: 3 rows"):
        check_orders("last_month.parquet", "today.parquet", "rules.yaml")


def lend_dependencies(environment, links):
    """Make a virtual environment that sees our packages, but neither osdre nor the checkout."""
    links.mkdir()
    for entry in Path(sysconfig.get_path("purelib")).iterdir():
        if "osdre" not in entry.name and entry.suffix != ".pth":
            (links / entry.name).symlink_to(entry)
    venv.create(environment, symlinks=True)
    (packages,) = environment.glob("lib/*/site-packages")
    (packages / "lent.pth").write_text(str(links))


@pytest.mark.heavy
def test_the_service_and_the_commands_run_from_a_wheel(server, rng, tmp_path, monkeypatch):
    lend_dependencies(tmp_path / "venv", tmp_path / "lent")
    monkeypatch.delenv("PYTHONPATH", raising=False)
    python = tmp_path / "venv/bin/python"
    offline = "--no-index", "--no-deps", "--no-build-isolation"
    subprocess.run([python, "-m", "pip", "install", "--quiet", *offline, ROOT], check=True)
    origin = subprocess.check_output([python, "-P", "-c", "import osdre; print(osdre.__file__)"])
    assert Path(origin.decode()).is_relative_to(tmp_path)
    assert python.with_name("osdre").exists()
    follow("run-the-service", python.parent, monkeypatch)

    # These commands start from nothing only here, which alone shows an import that they lack.
    pq.write_table(example.orders(300, rng), file := tmp_path / "orders.parquet")
    monitor = "--url", server.url, "--monitor", "from-a-wheel"
    for arguments in (
        ("compare", file, file),
        ("baseline", "--reference", file, "--out", "orders"),
        ("weights", "orders", file, "--current", file),
        ("replay", file, *monitor, "--model", "example"),
        ("rebase", *monitor),
    ):
        done = run(*arguments, command=[python.with_name("osdre")])
        assert done.returncode == 0, done.stderr
    server.http.delete("/v1/monitors/from-a-wheel")


def test_other_words_or_numbers_do_not_pass():
    shown = "Alarm at row 1,500\n…\nversion ….\n"
    assert shows(shown, "Alarm at row 1,512\na\nb\nversion 3fa.\n")
    assert not shows(shown, "Alarm at row 2,500\nversion 3fa.\n")
    assert not shows(shown, "No alarm at row 1,500\nversion 3fa.\n")
    assert not shows("", "error")
