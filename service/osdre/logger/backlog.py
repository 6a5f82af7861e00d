"""Where lines wait to be sent, in batches: the interface, and the one in memory."""

import secrets
import threading
import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from typing import Literal, Protocol

Route = Literal["rows", "labels"]
ROUTES: tuple[Route, ...] = ("rows", "labels")

_BATCH_BYTES = 2**19
"""Half of what nginx lets through by default."""
_LEAST_BATCHES = 16
"""A full backlog drops whole batches, so each is a small part of it."""


class Backlog(Protocol):
    """Batches of lines. Each route has one that is open, and the others never change again.

    A batch's name is its idempotency key. Names sort by age, and end with the route.
    """

    batch_bytes: int

    def append(self, route: Route, lines: bytes) -> bytes:
        """Add to the open batch, and give back the lines that could not be kept."""

    def seal(self, route: Route) -> None:
        """End the open batch, so that it can be sent."""

    def names(self) -> list[str]:
        """Of the batches, oldest first."""

    def claim(self, name: str) -> AbstractContextManager[bytes | None]:
        """A batch's lines, or None if it is open, claimed or gone.

        The batch is removed when the block ends, unless that is by an exception.
        """

    def trim(self) -> int:
        """Drop the oldest batches that are past the limit, and count their lines."""


def batch_bytes(limit: int) -> int:
    return min(_BATCH_BYTES, limit // _LEAST_BATCHES)


def made_at(name: str) -> float:
    return int(name.partition("-")[0]) / 1e9


def new_name(route: Route) -> str:
    return f"{time.time_ns():020d}-{secrets.token_hex(8)}.{route}"


class MemoryBacklog:
    """A backlog that ends with its process."""

    def __init__(self, limit: int) -> None:
        self.batch_bytes, self._limit = batch_bytes(limit), limit
        self._batches: dict[str, bytearray] = {}
        self._open: dict[Route, str] = {}
        self._claimed: set[str] = set()
        self._lock = threading.Lock()

    def append(self, route: Route, lines: bytes) -> bytes:
        with self._lock:
            name = self._open.get(route)
            if name is None or len(self._batches[name]) + len(lines) > self.batch_bytes:
                name = self._open[route] = new_name(route)
            self._batches.setdefault(name, bytearray()).extend(lines)
        return b""

    def seal(self, route: Route) -> None:
        with self._lock:
            self._open.pop(route, None)

    def names(self) -> list[str]:
        with self._lock:
            return list(self._batches)

    @contextmanager
    def claim(self, name: str) -> Iterator[bytes | None]:
        with self._lock:
            batch = self._batches.get(name) if self._is_free(name) else None
            if batch is not None:
                self._claimed.add(name)
        if batch is None:
            yield None
            return
        try:
            yield bytes(batch)
            with self._lock:
                self._batches.pop(name, None)
        finally:
            self._claimed.remove(name)

    def trim(self) -> int:
        with self._lock:
            excess, dropped = sum(map(len, self._batches.values())) - self._limit, 0
            for name in list(filter(self._is_free, self._batches)) if excess > 0 else ():
                batch = self._batches.pop(name)
                excess, dropped = excess - len(batch), dropped + batch.count(b"\n")
                if excess <= 0:
                    break
        return dropped

    def clear(self) -> int:
        """Drop every batch, and count their lines."""
        with self._lock:
            batches, self._batches, self._open = self._batches, {}, {}
        return sum(batch.count(b"\n") for batch in batches.values())

    def _is_free(self, name: str) -> bool:
        return name not in self._claimed and name not in self._open.values()
