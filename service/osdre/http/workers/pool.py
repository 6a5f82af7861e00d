"""The main process's side of its workers: it starts them, lends to them, and replaces them."""

import asyncio
import logging
import os
import signal
import socket
import subprocess
import sys
import time
from collections import deque
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace

from osdre.engines.engine import Engine
from osdre.errors import NotReadyError
from osdre.http.logs import is_logging_json
from osdre.http.workers.board import MAX_MODELS, Board
from osdre.http.workers.channel import Channel, detach
from osdre.http.workers.heads import Heads
from osdre.http.workers.messages import Loaded, Model, Models, Order, Settings
from osdre.http.workers.network import Network

_FIRST_PAUSE_SECONDS, _LONGEST_PAUSE_SECONDS = 0.25, 30
"""Before a worker is replaced. The pause doubles for as long as workers die as they start."""
_START_SECONDS = 30
"""The longest that readiness waits for workers. One that lived so long had started."""
_BUSY_SECONDS, _HUNG_SECONDS = 2, 10
"""A worker that is silent past the first is lent nothing more. At the second, it is killed."""
_ENVIRONMENT = {"OPENBLAS_NUM_THREADS": "1", "ARROW_DEFAULT_MEMORY_POOL": "system"}
"""Arrow's own allocator would keep 60 MB after a few bodies of CSV."""

logger = logging.getLogger("osdre")

Adopt = Callable[[socket.socket, bytes], None]
"""Serves a connection in the main process, beginning with the bytes that were read from it."""


@dataclass(eq=False)
class _Worker:
    """A running worker, as the main process knows it."""

    place: int
    process: "subprocess.Popen[bytes]"
    channel: Channel
    versions: dict[str, str] | None = None
    """Of the models that it was last sent."""
    edition: int = 0
    """Of the models that it has loaded."""
    lent: int = 0
    is_stopping: bool = False
    started: float = field(default_factory=time.monotonic)


class Pool:
    """While no worker is ready, or if there are none, the main process scores."""

    def __init__(self, settings: Settings) -> None:
        self.board, self.size = Board(settings.workers), settings.workers
        self.model_places: dict[str, int] = {}
        self.deaths = 0
        self.settings, self._heads = settings, Heads(settings.key, settings.origins)
        self._workers: deque[_Worker] = deque()
        self._models: dict[str, Engine] = {}
        self._edition = 0
        self._keepers: list[asyncio.Task[None]] = []
        self._stopping = asyncio.Event()
        self._awaited_until = time.monotonic() + _START_SECONDS

    @property
    def pids(self) -> list[int]:
        return [worker.process.pid for worker in list(self._workers)]

    def ready(self) -> list[_Worker]:
        """The workers that have the present models, and would answer."""
        return [
            worker
            for worker in list(self._workers)
            if worker.edition == self.board.edition[0]
            and self.board.silence[worker.place] <= _BUSY_SECONDS
            and not worker.is_stopping
        ]

    def check_ready(self) -> None:
        """Only the first start is waited for, and only while no worker has failed."""
        is_starting = len(self.ready()) < self.size and not self.deaths
        if is_starting and time.monotonic() < self._awaited_until:
            raise NotReadyError("the workers are still loading; try again in a moment")
        self._awaited_until = 0

    def start(self, adopt: Adopt) -> None:
        self._loop, self._adopt = asyncio.get_running_loop(), adopt
        self._keepers = [asyncio.create_task(self._keep(1 + i)) for i in range(self.size)]

    def announce(self, models: Mapping[str, Engine]) -> None:
        """From any one thread, before these are served. Workers stop until they have them too."""
        scored = {name: engine for name, engine in models.items() if engine.manifest.has_network}
        if self.size and (scored or self.board.edition[0]):
            self.board.edition[0] += 1
            self._loop.call_soon_threadsafe(self._publish, scored, int(self.board.edition[0]))

    def lend(self, transport: asyncio.Transport, data: bytes) -> bool:
        """Whether the worker with the fewest connections has taken this one, and its request."""
        head = self._heads.read(data) if self._models else None
        if head is None or head.model not in self._models:
            return False
        self._workers.rotate()  # so that those with equally few take turns
        free = [worker for worker in self.ready() if worker.channel.is_flushed]
        if not free or sum(self.board.in_flight) >= self.settings.max_queue:
            return False
        worker = min(free, key=lambda each: each.lent - self.board.released[each.place])
        try:
            connection = detach(transport)
        except OSError:  # it may open no more files
            return False
        worker.lent += 1
        worker.channel.send(data, connection)
        return True

    async def stop(self) -> None:
        """Each worker answers what it has read whole, and gives its connections back."""
        self._stopping.set()
        for worker in self._workers:
            self._stop(worker)
        await asyncio.gather(*self._keepers)

    def kill(self) -> None:
        self._stopping.set()
        for worker in self._workers:
            worker.process.kill()
            worker.process.wait()

    def _stop(self, worker: _Worker) -> None:
        worker.is_stopping = True
        if not worker.lent:
            worker.process.kill()  # it has nothing to finish, and may be busy loading
        else:
            worker.channel.send(Order.STOP)

    def _publish(self, models: dict[str, Engine], edition: int) -> None:
        for name in models:
            if len(self.model_places) < MAX_MODELS:
                self.model_places.setdefault(name, len(self.model_places))
        self._models = {name: models[name] for name in models if name in self.model_places}
        self._edition = edition
        for worker in self._workers:
            self._send_models(worker)

    def _send_models(self, worker: _Worker) -> None:
        if worker.versions is None:
            worker.channel.send(replace(self.settings, place=worker.place))
        known, by_name = worker.versions or {}, {}
        for name, engine in self._models.items():
            network = None if known.get(name) == engine.bundle.version else Network.of(engine)
            by_name[name] = Model(self.model_places[name], network)
        worker.versions = {name: engine.bundle.version for name, engine in self._models.items()}
        worker.channel.send(Models(self._edition, by_name))

    async def _keep(self, place: int) -> None:
        """Keep a worker at one place of the board, until the service stops."""
        pause = _FIRST_PAUSE_SECONDS
        while not self._stopping.is_set():
            try:
                worker = self._spawn(place)
            except OSError as error:
                fate = f"could not be started ({error.strerror})"
            else:
                fate = _fate(await self._attend(worker))
                if worker.edition or time.monotonic() - worker.started > _START_SECONDS:
                    pause = _FIRST_PAUSE_SECONDS
            # A signal to the whole service reaches its workers first.
            if await self._stops_within(_FIRST_PAUSE_SECONDS):
                return
            self.deaths += 1
            logger.error("a worker %s, and is being replaced; the others answer meanwhile", fate)
            await self._stops_within(pause - _FIRST_PAUSE_SECONDS)
            pause = min(2 * pause, _LONGEST_PAUSE_SECONDS)

    async def _stops_within(self, seconds: float) -> bool:
        with suppress(TimeoutError):
            await asyncio.wait_for(self._stopping.wait(), seconds)
        return self._stopping.is_set()

    def _spawn(self, place: int) -> _Worker:
        """A new interpreter, since a fork of a process with threads may inherit a held lock."""
        ours, theirs = socket.socketpair()
        descriptors = theirs.fileno(), self.board.descriptor
        arguments = map(str, (*descriptors, int(is_logging_json())))
        command = [sys.executable, "-P", "-m", "osdre.http.workers", *arguments]
        env = os.environ | _ENVIRONMENT | {"PYTHONPATH": os.pathsep.join(sys.path)}
        # A terminal sends Ctrl-C to every process. Workers inherit this mask, and wait for orders.
        mask = signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGINT})
        try:
            with theirs:
                process = subprocess.Popen(
                    command, stdin=subprocess.DEVNULL, env=env, pass_fds=descriptors
                )
        finally:
            signal.pthread_sigmask(signal.SIG_SETMASK, mask)
        return _Worker(place, process, Channel(ours))

    async def _attend(self, worker: _Worker) -> int:
        """Act on a worker's messages until it ends, and give its exit status."""
        self._workers.append(worker)
        watchdog = asyncio.create_task(self._kill_if_hung(worker))
        if self._edition:
            self._send_models(worker)
        async for message, connection in worker.channel.received():
            match message:
                case bytes() if connection:
                    self._adopt(connection, message)
                case Loaded():
                    # Busy connections would otherwise stay for ever with those that were ready.
                    for other in self.ready():
                        other.channel.send(Order.GIVE_BACK)
                    worker.edition = message.edition
                case Order.STOP:
                    self._stop(worker)
        watchdog.cancel()
        self._workers.remove(worker)
        for unread, unsent in worker.channel.close():
            assert isinstance(unread, bytes)
            self._adopt(unsent, unread)
        worker.process.kill()
        status = await asyncio.to_thread(worker.process.wait)
        for cells in (self.board.in_flight, self.board.released, self.board.silence):
            cells[worker.place] = 0
        return status

    async def _kill_if_hung(self, worker: _Worker) -> None:
        """It counts turns and reads no clock, so a pause of the whole service kills no worker."""
        while self.board.silence[worker.place] < _HUNG_SECONDS:
            await asyncio.sleep(1)
            if worker.edition:
                self.board.silence[worker.place] += 1
        logger.error("a worker has not responded for %d s, and is being killed", _HUNG_SECONDS)
        worker.process.kill()


def _fate(status: int) -> str:
    return f"was ended by signal {-status}" if status < 0 else f"exited with status {status}"
