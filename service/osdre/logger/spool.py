"""A backlog in a folder, which processes share and which outlives them.

Each batch is a file of JSON Lines. Its writer locks it while it is open, and a sender while it is
sent. The system frees a dead process's locks, so any unlocked file is a finished batch that anyone
may send. Whoever does so sends the same bytes under the same key, and the service counts them once.
"""

import fcntl
import hashlib
import os
import re
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from osdre.logger.backlog import ROUTES, Route, batch_bytes, made_at, new_name
from osdre.logger.trouble import Trouble

_BATCH_NAME = re.compile(rf"\d+-[0-9a-f]+\.({'|'.join(ROUTES)})")
_STRANDED_SECONDS = 60


@dataclass
class _OpenBatch:
    name: str
    file: int
    size: int = 0


class Spool:
    """The part of a spool's folder that is for one monitor of one service."""

    def __init__(self, root: Path, url: str, monitor: str, limit: int, trouble: Trouble) -> None:
        # A monitor's name may be no name for a folder, or differ from another only in its case.
        readable = re.sub(r"[^\w-]", "_", monitor, flags=re.ASCII)[:64]
        self._prefix = f"{readable}-{_digest(monitor)}"
        self._folder = root / f"{self._prefix}-{_digest(_address(url))}"
        self.batch_bytes, self._limit, self._trouble = batch_bytes(limit), limit, trouble
        self._open: dict[Route, _OpenBatch] = {}
        self._sealed: set[str] = set()
        self._files: set[int] = set()
        self._lock = threading.RLock()
        self._has_grown = False

    def append(self, route: Route, lines: bytes) -> bytes:
        written = 0
        with self._lock:
            try:
                batch = self._with_room(route, len(lines))
                while written < len(lines):
                    written += os.write(batch.file, lines[written:])
                batch.size += written
            except OSError as error:
                self.seal(route)  # nothing may follow a torn line
                words = f"the spool cannot be written, so records wait in memory: {error}"
                self._trouble.warn("spool", words)
        return lines[lines.rfind(b"\n", 0, written) + 1 :]

    def seal(self, route: Route) -> None:
        with self._lock:
            if batch := self._open.pop(route, None):
                self._sealed.add(batch.name)
                self._release(batch.file)

    def own_unsent(self) -> set[str]:
        """The batches that were sealed here, and that no process has removed yet."""
        known = self._sealed.copy()
        unsent = known.intersection(self.names()) if known else known
        self._sealed.difference_update(known - unsent)
        return unsent

    def names(self) -> list[str]:
        try:
            return sorted(x.name for x in self._folder.iterdir() if _BATCH_NAME.fullmatch(x.name))
        except OSError:  # it has not been made yet, or cannot be, which `append` reports
            return []

    @contextmanager
    def claim(self, name: str) -> Iterator[bytes | None]:
        file = self._locked(name, os.O_RDWR) if self._may_take(name) else None
        if file is None:
            yield None
            return
        try:
            with os.fdopen(file, "rb", closefd=False) as reader:
                content = reader.read()
            yield content[: content.rfind(b"\n") + 1]
            (self._folder / name).unlink(missing_ok=True)
        finally:
            self._release(file)

    def trim(self) -> int:
        if not self._has_grown:
            return 0
        self._has_grown, sizes, dropped = False, {}, 0
        for name in self.names():
            with suppress(FileNotFoundError):
                sizes[name] = (self._folder / name).stat().st_size
        excess = sum(sizes.values()) + self.batch_bytes - self._limit
        for name, size in sizes.items():
            if excess <= 0:
                break
            with self.claim(name) as lines:
                dropped += (lines or b"").count(b"\n")
            if not (self._folder / name).exists():  # also if another process has removed it
                excess -= size
        return dropped

    def tell_of_stranded(self) -> None:
        """Old batches for this monitor at another address may be of a service that has moved."""
        for path in self._folder.parent.glob(f"{self._prefix}-*/*"):
            is_other = path.parent != self._folder and _BATCH_NAME.fullmatch(path.name)
            if is_other and made_at(path.name) < time.time() - _STRANDED_SECONDS:
                words = f"records for another address wait in {path.parent}; if that was this "
                self._trouble.warn("stranded", f"{words}service's, move them to {self._folder}")
                return

    def leave_to_parent(self) -> None:
        """In a forked child, whose copies of the files would keep them locked."""
        while self._files:
            with suppress(OSError):
                os.close(self._files.pop())

    def _with_room(self, route: Route, size: int) -> _OpenBatch:
        if route in self._open and self._open[route].size + size > self.batch_bytes:
            self.seal(route)
        while route not in self._open:
            file = self._locked(name := new_name(route), os.O_WRONLY | os.O_CREAT | os.O_EXCL)
            if file is not None:
                self._open[route], self._has_grown = _OpenBatch(name, file), True
            else:  # there is no folder yet, or a sender took the new file for an empty batch
                self._folder.parent.mkdir(0o700, parents=True, exist_ok=True)
                self._folder.mkdir(0o700, exist_ok=True)
        return self._open[route]

    def _may_take(self, name: str) -> bool:
        """A batch that cannot be read and then removed must not hold up the others."""
        path = self._folder / name
        may_take = os.access(path, os.R_OK | os.W_OK) and os.access(self._folder, os.W_OK)
        if not may_take and path.exists():
            words = f"{path} is not sent; let this user write to it, and to its folder"
            self._trouble.warn("permissions", words)
        return may_take

    def _locked(self, name: str, flags: int) -> int | None:
        """A file that is now this caller's alone, or None if another has it or has removed it."""
        try:
            file = os.open(self._folder / name, flags | os.O_NOFOLLOW, 0o600)
        except FileNotFoundError:
            return None
        self._files.add(file)
        is_own = False
        try:
            with suppress(BlockingIOError):
                fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
                is_own = os.fstat(file).st_nlink > 0
        finally:
            if not is_own:
                self._release(file)
        return file if is_own else None

    def _release(self, file: int) -> None:
        self._files.discard(file)
        with suppress(OSError):
            fcntl.flock(file, fcntl.LOCK_UN)  # closing would not, while a fork has a copy
        with suppress(OSError):
            os.close(file)


def _address(url: str) -> str:
    """Without the scheme and the password, which may change while the service stays the same."""
    return re.sub(r"^\w+://([^/]*@)?", "", url).rstrip("/")


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:12]
