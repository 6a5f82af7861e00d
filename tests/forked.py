"""`python forked.py FOLDER ARGUMENTS` does what `osdre ARGUMENTS` does, in a fork.

It lets a shell use the templates of `tests/processes.py`, which listen in FOLDER.
"""

import os
import signal
import sys
from pathlib import Path

from forks import Template

if __name__ == "__main__":
    _, folder, *arguments = sys.argv
    template = Template(Path(folder, "training" if "train" in arguments[:1] else "serving"))
    args = [sys.executable, "-m", "osdre", *arguments]
    fork = template.start(args, sys.stdout, sys.stderr, None, dict(os.environ))
    signal.signal(signal.SIGTERM, lambda number, _: os.kill(fork.pid, number))
    sys.exit(fork.wait())
