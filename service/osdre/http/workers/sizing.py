"""How many cores and workers suit this machine, or this container."""

import math
import socket
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from osdre.model.session import CORES

CAN_LEND = hasattr(socket, "send_fds")
"""Whether this system can pass a connection to another process. Windows cannot."""

_MOST_WORKERS = 16
"""By default. A machine of more cores is seldom meant for one service."""
_MAIN_BYTES, _WORKER_BYTES = 2**30, 200 * 10**6


def usable_cores(root: Path = Path("/")) -> int:
    """The cores that this process may run on, or its CPU limit, rounded up, if that is less."""
    cores = CORES
    for group in _control_groups(root, "cpu"):
        limit = _numbers(group / "cpu.max")
        limit = limit or _numbers(group / "cpu.cfs_quota_us", group / "cpu.cfs_period_us")
        if len(limit) == 2 and min(limit) > 0:
            cores = min(cores, math.ceil(limit[0] / limit[1]))
    return cores


def default_workers(threads: int, root: Path = Path("/")) -> int:
    """One for each thread that has a core, and that fits in memory beside the main process."""
    workers = min(threads, usable_cores(root), _MOST_WORKERS) if CAN_LEND else 1
    for group in _control_groups(root, "memory"):
        for limit in _numbers(group / "memory.max") or _numbers(group / "memory.limit_in_bytes"):
            workers = min(workers, (limit - _MAIN_BYTES) // _WORKER_BYTES)
    return max(workers, 1)


def _control_groups(root: Path, controller: str) -> Iterator[Path]:
    """The folders of this process's cgroup and of those above it, in versions 1 and 2."""
    with suppress(OSError):
        for line in (root / "proc/self/cgroup").read_text().splitlines():
            _, controllers, path = line.split(":", 2)
            if not controllers or controller in controllers.split(","):
                mount, own = root / "sys/fs/cgroup" / controllers, Path(path.lstrip("/"))
                yield from (mount / group for group in (own, *own.parents))


def _numbers(*files: Path) -> list[int]:
    """There are none if a file is absent, or says "max"."""
    try:
        return [int(word) for file in files for word in file.read_text().split()]
    except (OSError, ValueError):
        return []
