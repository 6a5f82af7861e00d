"""What a logger is in one process: a queue, its backlogs, and the threads between them.

    the application  →  queue  →  backlog  →  service

Writing, sending and trimming each have a thread, so that a service that hangs, or a large spool,
never delays the way to the disk.
"""

import logging
import multiprocessing.util
import random
import threading
import time
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

from osdre.connection import Connection
from osdre.errors import OsdreError
from osdre.logger.backlog import ROUTES, Backlog, MemoryBacklog, Route, made_at
from osdre.logger.delivery import SENDER_THREAD, Delivery
from osdre.logger.encoding import BadRecordError, encode
from osdre.logger.trouble import Trouble

if TYPE_CHECKING:
    from osdre.logger.spool import Spool

WAIT_SECONDS = 5.0
"""Well within the ten seconds that Docker gives a process to stop."""
_TICK_SECONDS = 0.1
"""How often the queue is emptied, and so about how much a killed process loses."""
_SEND_SECONDS = 1.0
_MAX_RETRY_SECONDS = 5.0
_REQUEST_SECONDS = 30
_LABEL_REST, _MAX_LABEL_SECONDS = 20, 60
"""Any batch of labels makes a monitor read all its waiting ids. So the next one waits so many times
as long as that took, and a large monitor keeps most of its time for rows."""
_LONG_QUEUE_BYTES, _TURN_BYTES = 2**20, 2**15
"""The writer needs Python's lock back after each system call, and a loop that does nothing but log
would outrun it. So a long queue offers it a turn every so many bytes."""
_LINE_OVERHEAD = 48
"""What Python takes for a queued line, beside its letters."""
_JITTER = random.SystemRandom()
"""Not the shared generator, whose sequence an application may have seeded."""

Item = TypeVar("Item")


@dataclass(frozen=True)
class Settings:
    """The arguments of a `Logger`."""

    url: str = field(repr=False)
    monitor: str
    api_key: str | None = field(repr=False)
    spool: Path | None
    spool_bytes: int
    memory_bytes: int


@dataclass
class _Lane:
    """One route's queue and retries. Labels that must wait for a baseline hold up no rows."""

    route: Route
    queue: deque[bytes] = field(default_factory=deque)
    queued_bytes: int = 0
    """It has no lock, and is reset at each tick, so a race is wrong by a line and not for long."""
    failures: int = 0
    is_failure_told: bool = False
    due: float = 0


class Pipeline:
    """Takes records from any thread of one process to the service."""

    def __init__(self, settings: Settings) -> None:
        self.trouble, self._settings = Trouble(settings.monitor), settings
        self._lanes = {route: _Lane(route) for route in ROUTES}
        self._memory, self._spool = MemoryBacklog(settings.memory_bytes), self._open_spool()
        self._backlogs: list[Backlog] = [*filter(None, [self._spool]), self._memory]
        self._connection: Connection | None = None
        self._awaited: list[threading.Thread] = []
        self._starting, self._closing = threading.Lock(), threading.Lock()
        self._stop = threading.Event()
        self._is_running = False
        self._unwritten_flushes = deque[threading.Event]()
        self._unsent_flushes = deque[threading.Event]()
        self._delivered: str | None = None
        """The name of the batch that the service took last."""
        self._at_exit: multiprocessing.util.Finalize[None] | None = None

    def put(self, route: Route, record: object) -> None:
        """It runs in the application's thread, so it takes no lock and raises nothing."""
        try:
            line = encode(record, time.time() if route == "rows" else None)
        except BadRecordError as error:
            self.trouble.drop(1, "record", str(error))
            return
        except Exception as error:  # from the application's own objects
            self.trouble.drop(1, "record", f"a {type(error).__name__} came of reading a record")
            return
        lane = self._lanes[route]
        lane.queue.append(line)
        lane.queued_bytes += (size := len(line) + _LINE_OVERHEAD)
        if not self._is_running:
            self.start()
        elif lane.queued_bytes > self._settings.memory_bytes:
            self._shed(lane)
        elif lane.queued_bytes > _LONG_QUEUE_BYTES and lane.queued_bytes % _TURN_BYTES < size:
            time.sleep(0)

    def connect(self) -> Connection:
        if self._connection is None:
            "".encode("idna")  # Sockets import this codec, which a fork must not interrupt.
            url, key = self._settings.url, self._settings.api_key
            self._connection = Connection(url, key, _REQUEST_SECONDS, retry_seconds=0)
        return self._connection

    def start(self) -> None:
        """Start the threads, once. If they have stopped, what is queued is dropped."""
        if not self._stop.is_set() and self._starting.acquire(blocking=False):
            self._is_running = True
            # Unlike `atexit`, it also runs as a child of `multiprocessing` ends.
            self._at_exit = multiprocessing.util.Finalize(None, self.close, exitpriority=0)
            jobs = {"osdre-logger-write": self._keep_writing, SENDER_THREAD: self._keep_sending}
            if self._spool:
                jobs["osdre-logger-trim"] = self._keep_trimming
            try:
                for name, job in jobs.items():
                    (thread := threading.Thread(target=job, name=name, daemon=True)).start()
                    if name != SENDER_THREAD:  # which may hang in a request
                        self._awaited.append(thread)
            except RuntimeError as error:
                self.trouble.warn("threads", f"the logger cannot start: {error}")
                self._stop.set()
                self._is_running = False
        if self._stop.is_set():
            self._drop_queued()

    def flush(self, timeout: float) -> bool:
        if not self._is_running:
            return not self._stop.is_set()
        self._unwritten_flushes.append(sent := threading.Event())
        deadline, latest = time.monotonic() + timeout, self._delivered
        # Other threads may log on for ever, so their later batches are no progress.
        horizon = time.time() + timeout
        while (left := deadline - time.monotonic()) > 0:
            if sent.wait(min(left, _TICK_SECONDS)):
                return True
            if (name := self._delivered) and name != latest and made_at(name) < horizon:
                deadline, latest = time.monotonic() + timeout, name
        sent.set()  # so that the sender forgets it
        return False

    def close(self, timeout: float = WAIT_SECONDS) -> None:
        if not self._closing.acquire(blocking=False):
            return
        try:
            self.flush(timeout)
        finally:
            self._stop.set()
            for thread in self._awaited:
                thread.join(_SEND_SECONDS)
            self._is_running = False
            self._drop_queued()
            self.trouble.drop(self._memory.clear(), "unsent", "they were unsent at closing")
            self.trouble.sum_up()
            if self._at_exit:
                self._at_exit.cancel()

    def for_child(self) -> "Pipeline":
        """An empty pipeline for a forked child. What was logged before the fork is the parent's."""
        if self._spool:
            self._spool.leave_to_parent()
        child = Pipeline(self._settings)
        if self._stop.is_set():
            child._stop.set()
        return child

    def _open_spool(self) -> "Spool | None":
        if (settings := self._settings).spool is None:
            return None
        from osdre.logger.spool import Spool  # Windows lacks its locks, and can log without it

        limit = settings.spool_bytes
        return Spool(settings.spool, settings.url, settings.monitor, limit, self.trouble)

    def _drop_queued(self) -> None:
        count = sum(1 for lane in self._lanes.values() for _ in _taken(lane.queue))
        self.trouble.drop(count, "closed", "the logger is closed")

    def _shed(self, lane: _Lane) -> None:
        count = 0
        with suppress(IndexError):
            while lane.queued_bytes > self._settings.memory_bytes:
                size = len(lane.queue.popleft()) + _LINE_OVERHEAD
                lane.queued_bytes -= size
                count += 1
        self.trouble.drop(count, "queue", "records come faster than they can be put aside")

    def _keep_writing(self) -> None:
        self._repeat(self._write)
        self._guarded(self._write)
        for route in ROUTES:
            self._backlogs[0].seal(route)
        self._guarded(self._trim_spool)

    def _keep_sending(self) -> None:
        self._repeat(self._send)
        if self._connection:
            self._connection.close()

    def _keep_trimming(self) -> None:
        if self._spool:
            self._guarded(self._spool.tell_of_stranded)
        self._repeat(self._trim_spool)

    def _repeat(self, job: Callable[[], None]) -> None:
        while not self._stop.wait(_TICK_SECONDS):
            self._guarded(job)

    def _guarded(self, job: Callable[[], None]) -> None:
        try:
            job()
        except Exception as error:  # a thread that died would lose all that comes after
            self.trouble.warn("fault", f"the logger has failed, and goes on: {error!r}")

    def _write(self) -> None:
        flushes = list(_taken(self._unwritten_flushes))
        for lane in self._lanes.values():
            lane.queued_bytes = 0
            for lines in _joined(_taken(lane.queue), self._backlogs[0].batch_bytes):
                for backlog in self._backlogs:
                    lines = lines and backlog.append(lane.route, lines)
                self.trouble.drop(self._memory.trim(), "memory", "the oldest, past memory_bytes")
        self._unsent_flushes.extend(flushes)

    def _trim_spool(self) -> None:
        if self._spool:
            self.trouble.drop(self._spool.trim(), "full", "the oldest, past spool_bytes")

    def _send(self) -> None:
        flushes = [each for each in _taken(self._unsent_flushes) if not each.is_set()]
        due = [lane for lane in self._lanes.values() if flushes or time.monotonic() >= lane.due]
        for lane in due:
            # While sending fails, the open batch goes on filling, so that an outage leaves few.
            for backlog in self._backlogs if flushes or not lane.failures else ():
                backlog.seal(lane.route)
        own = self._own_unsent() if due else set()
        for lane in due:
            self._send_lane(lane)
        if not flushes:
            return
        # Another process may be sending one of this one's batches, and may yet fail.
        if any(lane.failures for lane in due) or own & self._own_unsent():
            self._unsent_flushes.extend(flushes)
        else:
            for flush in flushes:
                flush.set()

    def _own_unsent(self) -> set[str]:
        return self._spool.own_unsent() if self._spool else set()

    def _send_lane(self, lane: _Lane) -> None:
        began = time.monotonic()
        try:
            self._send_sealed(lane.route)
        except Exception as error:
            lane.failures += 1
            cause = str(error) if isinstance(error, OsdreError) else repr(error)
            words = f"{lane.route} wait, and will be sent again: {cause}"
            lane.is_failure_told |= self.trouble.warn(lane.route, words)
        else:
            if lane.is_failure_told:
                self.trouble.say(logging.INFO, f"{lane.route} are being taken again")
            lane.failures, lane.is_failure_told = 0, False
        pause = min(_SEND_SECONDS * max(lane.failures, 1), _MAX_RETRY_SECONDS)
        if lane.route == "labels":
            pause = max(pause, min(_LABEL_REST * (time.monotonic() - began), _MAX_LABEL_SECONDS))
        lane.due = time.monotonic() + pause * _JITTER.uniform(0.5, 1)

    def _send_sealed(self, route: Route) -> None:
        delivery = Delivery(self.connect(), self._settings.monitor, route)
        batches = [(name, backlog) for backlog in self._backlogs for name in backlog.names()]
        for name, backlog in sorted(batches, key=lambda batch: batch[0]):
            if not name.endswith(route) or self._stop.is_set():
                continue
            with backlog.claim(name) as lines:
                if not lines:
                    continue
                skipped = delivery.send(name, lines)
            self._delivered = name
            self.trouble.drop(skipped.lines, f"bad {route}", skipped.error)


def _taken(queue: deque[Item]) -> Iterator[Item]:
    """Take what a queue holds now, while other threads add to it or take from it."""
    with suppress(IndexError):
        for _ in range(len(queue)):
            yield queue.popleft()


def _joined(lines: Iterator[bytes], most: int) -> Iterator[bytes]:
    """Lines in runs of up to so many bytes. A longer line is a run of its own."""
    run, size = list[bytes](), 0
    for line in lines:
        if run and size + len(line) > most:
            yield b"".join(run)
            run, size = [], 0
        run.append(line)
        size += len(line)
    if run:
        yield b"".join(run)
