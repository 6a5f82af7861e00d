"""A forked command does what one that starts from nothing does."""

import os
import signal
import sys

import pytest

from osdre import example
from tests.forks import Fork
from tests.processes import run, serving

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="only Linux forks")


def test_a_fork_has_the_output_and_status_of_a_fresh_command(tmp_path):
    (tmp_path / "rows.csv").write_text("é\n1\n")
    forked, fresh = (
        run("drift", example.BUNDLE, "rows.csv", cwd=tmp_path, fresh=fresh)
        for fresh in (False, True)
    )
    assert vars(forked) == vars(fresh)
    assert forked.returncode == 2


def test_a_fork_has_its_own_environment():
    for asked in ("1", ""):
        done = run("drift", "absent", "absent", env=os.environ | {"OSDRE_TRACEBACK": asked})
        assert ("Traceback" in done.stderr) == bool(asked)


def test_a_server_is_forked_and_its_death_is_seen():
    with serving("serve", "--models", example.BUNDLE) as server:
        assert isinstance(server.process, Fork)
        server.process.kill()
        assert server.process.wait(30) == -signal.SIGKILL
