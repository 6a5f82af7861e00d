"""What is on its way to monitors from callers who cannot be made to wait or to try again.

Each monitor has one writer, which takes all that has gathered while it was busy.
"""

import asyncio
import logging
import time
from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass, field
from http import HTTPStatus
from itertools import groupby
from typing import ClassVar, Self

from anyio import CapacityLimiter, to_thread
from prometheus_client import Counter

from osdre.errors import BusyError, OsdreError
from osdre.http.problems import FAULT
from osdre.monitors.parcels import Parcel
from osdre.monitors.service import Monitors
from osdre.schemas.monitors import MAX_NAME_LENGTH

MAX_BACKLOG_BYTES = 512 * 2**20
"""One monitor gets about half of what is free, so that a stuck one leaves room for others."""
_LEAST_BYTES = 4096
"""What an entry is taken to cost beside its body, so that their number is bounded too."""
_BYTES_AT_ONCE, _ENTRIES_AT_ONCE = 16 * 2**20, 500
_WRITERS = 2
_RETRY_SECONDS = 1
_SETTLE_SECONDS = 20
"""The longest that a reader waits for the backlog, and that the service does before it exits."""
_LOG_SECONDS = 60
_MAX_FAULTS = 1000
_QUOTING_NO_CELLS = "unknown_monitor", "backlog_full", "bad_event", "unfit_event"
"""The errors whose sentences may be logged."""

logger = logging.getLogger("osdre")


@dataclass(kw_only=True)
class Entry(Parcel):
    """One request's part of the backlog."""

    source: ClassVar[str]
    """The kind of request, as metrics name it."""
    linger: ClassVar[float]
    """The seconds for which it may wait for others, to be stored with them."""
    size: int
    tried: asyncio.Event = field(default_factory=asyncio.Event)
    """It is set once the entry has an outcome, or waits for the store to be repaired."""

    @classmethod
    def store(cls, monitors: Monitors, name: str, entries: Sequence[Self]) -> None:
        """Give each entry its outcome. Those that an error of the service leaves are retried."""
        raise NotImplementedError


@dataclass
class _Lane:
    """The backlog of one monitor."""

    entries: deque[Entry] = field(default_factory=deque)
    is_awaited: asyncio.Event = field(default_factory=asyncio.Event)
    bytes: int = 0
    is_stuck: bool = False
    writer: "asyncio.Task[None] | None" = None


class Backlog:
    """The entries of all monitors. Other threads than the event loop's may only count and log."""

    def __init__(self, monitors: Monitors, outcomes: Counter) -> None:
        self.bytes = 0
        self.faults: dict[str, str] = {}
        """By a monitor's name, the code of the error that its latest entry met, if it met one."""
        self._monitors, self._outcomes = monitors, outcomes
        self._lanes: dict[str, _Lane] = {}
        self._writers = CapacityLimiter(_WRITERS)
        self._logged: dict[tuple[str, str], float] = {}

    def add(self, name: str, entry: Entry) -> None:
        """It never waits. An entry for which there is no room has that as its outcome."""
        lane, size = self._lanes.get(name), entry.size + _LEAST_BYTES
        if self.bytes + (lane.bytes if lane else 0) + size > MAX_BACKLOG_BYTES:
            full = "the store has fallen behind, and the backlog has no room for this monitor"
            entry.outcome = BusyError(full, code="backlog_full")
            self._finish(name, entry)
            return
        if lane is None:
            # Prometheus sees no increase in a series that begins at 1.
            self._outcomes.labels(self._label(name), entry.source, "dropped")
            lane = self._lanes[name] = _Lane()
            lane.writer = asyncio.create_task(self._write(name, lane))
        lane.entries.append(entry)
        lane.bytes, self.bytes = lane.bytes + size, self.bytes + size
        if lane.is_stuck:
            entry.tried.set()
        if not entry.linger:
            lane.is_awaited.set()

    async def settle(self, name: str | None) -> None:
        """Wait until what has come so far for one monitor, or for all, has been tried."""
        lanes = [lane for own, lane in self._lanes.items() if name in (own, None)]
        for lane in lanes:
            lane.is_awaited.set()
        for last in [lane.entries[-1] for lane in lanes if lane.entries]:
            if not await is_set_within(last.tried, _SETTLE_SECONDS):
                return

    async def close(self) -> None:
        """Store what is left, and say how much could not be."""
        for lane in self._lanes.values():
            lane.is_awaited.set()
        if writers := [lane.writer for lane in self._lanes.values() if lane.writer]:
            await asyncio.wait(writers, timeout=_SETTLE_SECONDS)
        for name, lane in self._lanes.items():
            lost = sum(entry.outcome is None for entry in lane.entries)
            message = "the rows of %d requests for the monitor %r are lost, as the service stops"
            logger.error(message, lost, name[:MAX_NAME_LENGTH])
        for writer in writers:
            writer.cancel()

    def count(self, name: str, source: str, outcome: str) -> None:
        self._outcomes.labels(self._label(name), source, outcome).inc()

    def report(self, name: str, source: str, error: OsdreError) -> None:
        """Count rows that will not reach a monitor, and log each kind of fault once a minute."""
        is_ours = error.status >= HTTPStatus.INTERNAL_SERVER_ERROR
        self.count(name, source, outcome := "dropped" if is_ours else "refused")
        kind, now = (self._label(name), error.code), time.monotonic()
        if now - self._logged.get(kind, -_LOG_SECONDS) >= _LOG_SECONDS:
            self._logged[kind] = now
            cause = str(error) if error.code in _QUOTING_NO_CELLS else error.code
            fields = {"monitor": (shown := name[:MAX_NAME_LENGTH]), "code": error.code}
            message = "monitor %r: rows from %s are %s: %s"
            logger.warning(message, shown, source, outcome, cause, extra={"fields": fields})

    def _label(self, name: str) -> str:
        """Callers choose the names, so one that is no monitor's makes no series."""
        return name if name in self._monitors.tokens else ""

    async def _write(self, name: str, lane: _Lane) -> None:
        while lane.entries:
            if lane.is_stuck:
                await asyncio.sleep(_RETRY_SECONDS)
            elif len(_first(lane.entries)) == len(lane.entries):
                await is_set_within(lane.is_awaited, lane.entries[0].linger)
            entries = _first(lane.entries)
            if len(entries) == len(lane.entries):
                lane.is_awaited.clear()
            fault = await to_thread.run_sync(self._store, name, entries, limiter=self._writers)
            for entry in [lane.entries.popleft() for _ in entries]:
                if entry.outcome is not None:
                    size = entry.size + _LEAST_BYTES
                    lane.bytes, self.bytes = lane.bytes - size, self.bytes - size
                    self._finish(name, entry)
            lane.entries.extendleft(x for x in reversed(entries) if x.outcome is None)
            lane.is_stuck = fault is not None
            if fault:
                self._note_fault(name, fault.code)
                for entry in lane.entries:
                    entry.tried.set()
        del self._lanes[name]

    def _store(self, name: str, entries: list[Entry]) -> OsdreError | None:
        """The error for which some entries are to be tried again, if there is one."""
        try:
            for alike in (list(run) for _, run in groupby(entries, type)):
                alike[0].store(self._monitors, name, alike)
            return None
        except OsdreError as error:
            if error.status >= HTTPStatus.INTERNAL_SERVER_ERROR:
                return error
            failure = error
        except Exception:
            logger.exception("rows for the monitor %r could not be stored", name[:MAX_NAME_LENGTH])
            failure = OsdreError(FAULT[2], code=FAULT[1])
            failure.status = FAULT[0]
        for entry in entries:
            entry.outcome = entry.outcome or failure
        return None

    def _finish(self, name: str, entry: Entry) -> None:
        if isinstance(entry.outcome, OsdreError):
            self.report(name, entry.source, entry.outcome)
            self._note_fault(name, entry.outcome.code)
        else:
            self.count(name, entry.source, str(entry.outcome))
            self.faults.pop(name, None)
        entry.tried.set()

    def _note_fault(self, name: str, code: str) -> None:
        self.faults[name] = code
        if len(self.faults) > _MAX_FAULTS:
            del self.faults[next(iter(self.faults))]


async def is_set_within(event: asyncio.Event, seconds: float) -> bool:
    try:
        async with asyncio.timeout(seconds):
            return await event.wait()
    except TimeoutError:
        return False


def _first(entries: deque[Entry]) -> list[Entry]:
    """As many as are stored at once."""
    first, size = list[Entry](), 0
    for entry in entries:
        if size >= _BYTES_AT_ONCE or len(first) == _ENTRIES_AT_ONCE:
            break
        first.append(entry)
        size += entry.size
    return first
