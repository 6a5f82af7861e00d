"""The programs that `scripts/install-tools` installs."""

import os
import shutil
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]


def tool(name):
    """A program's path. Without it the test is skipped, or in CI it fails."""
    folders = [
        ROOT / ".tools/bin",
        *os.get_exec_path(),
        "/usr/sbin",
        *Path("/usr/lib/postgresql").glob("*/bin"),
    ]
    if found := shutil.which(name, path=os.pathsep.join(map(str, folders))):
        return found
    stop = pytest.fail if os.environ.get("OSDRE_REQUIRE_TOOLS") else pytest.skip
    return stop(f"{name} is not installed; scripts/install-tools installs it")
