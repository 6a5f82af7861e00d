"""Counting what a logger loses, and telling the application's operator without a flood."""

import logging
import math
import threading
import time
from contextlib import suppress

_QUIET_SECONDS = 60

logger = logging.getLogger("osdre.logger")


class Trouble:
    """Logs each kind of trouble at most once a minute."""

    def __init__(self, monitor: str) -> None:
        self.dropped = 0
        self._monitor, self._told_dropped = monitor, 0
        self._told_at: dict[str, float] = {}
        self._lock = threading.RLock()  # a signal's handler may log a record too

    def drop(self, count: int, kind: str, why: str) -> None:
        if count:
            with self._lock:
                self.dropped += count
            if self.warn(kind, f"dropped {count:,} ({self.dropped:,} in all): {why}"):
                self._told_dropped = self.dropped

    def warn(self, kind: str, words: str) -> bool:
        """Whether it was said, and not held back."""
        now = time.monotonic()
        if now - self._told_at.get(kind, -math.inf) < _QUIET_SECONDS:
            return False
        self._told_at[kind] = now
        self.say(logging.WARNING, words)
        return True

    def sum_up(self) -> None:
        if self.dropped > self._told_dropped:
            self.say(logging.WARNING, f"dropped {self.dropped:,} in all")

    def say(self, level: int, words: str) -> None:
        with suppress(Exception):  # from a handler of the application's
            logger.log(level, 'monitor "%s": %s', self._monitor, words)
