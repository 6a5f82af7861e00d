"""A worker: the models' graphs, and the connections that it has been lent."""

import asyncio
import gc
import logging
import os
import signal
import socket
import time
from collections.abc import Callable
from email.utils import formatdate
from functools import partial

import pyarrow as pa
import uvloop
from starlette.responses import Response

from osdre.arrays import Floats
from osdre.engines.engine import Engine
from osdre.http.answers import writer_for
from osdre.http.scorer import STALLING_BYTES, Job, Scorer
from osdre.http.table_body import TableBody
from osdre.http.tallies import add_duration, rows_below_bounds
from osdre.http.v2.inference import Inference
from osdre.http.workers.board import Board, scalars
from osdre.http.workers.channel import Channel
from osdre.http.workers.connection import Connection
from osdre.http.workers.heads import Head, Heads
from osdre.http.workers.messages import Loaded, Models, Order, Settings
from osdre.tables.read.bodies import weight

_QUIET_SECONDS = 1
"""A connection that begins no request for so long goes back, to the main process's time limits."""
_STOP_POLL_SECONDS = 0.01

logger = logging.getLogger("osdre")


class Worker:
    """It scores on its event loop, and keeps nothing that the service would miss if it died."""

    def __init__(self, settings: Settings, channel: Channel, board: Board) -> None:
        self.channel, self._board = channel, board
        self._place, self._max_queue = settings.place, settings.max_queue
        self._heads, self._scorer = Heads(settings.key, settings.origins), Scorer(self._observe)
        self._durations = [scalars(tally) for tally in board.durations[self._place]]
        self._log_ratios: dict[str, Floats] = {}
        self._engines: dict[str, Engine] = {}
        self._edition = 0
        self._arriving: set[asyncio.Task[None]] = set()
        self.connections: set[Connection] = set()
        self.is_stopping = False
        self._tick()

    async def load(self, models: Models) -> None:
        self._engines = await asyncio.to_thread(self._opened, models)
        for name, model in models.by_name.items():
            self._log_ratios[name] = self._board.log_ratios[self._place, model.place]
        self._edition = models.edition
        self.channel.send(Loaded(models.edition))

    def borrow(self, connection: socket.socket | None, unread: bytes) -> None:
        self._arriving.add(task := asyncio.create_task(self._connect(connection, unread)))
        task.add_done_callback(self._arriving.discard)

    async def give_back(self) -> None:
        await asyncio.gather(*self._arriving)
        for connection in list(self.connections):
            connection.give_back()

    async def exit_when_idle(self) -> None:
        while self.connections or not self.channel.is_flushed:
            await asyncio.sleep(_STOP_POLL_SECONDS)
        os._exit(0)

    def admit(self, data: bytes) -> Head | None:
        """The head of a request that this worker takes on. Each needs a `dismiss`."""
        head, in_flight = self._heads.read(data), self._board.in_flight
        if head is None or sum(in_flight) >= self._max_queue:
            return None
        in_flight[self._place] += 1
        return head

    def dismiss(self) -> None:
        self._board.in_flight[self._place] -= 1

    def release(self, connection: Connection) -> None:
        self.connections.discard(connection)
        self._board.released[self._place] += 1

    def score(
        self, head: Head, body: bytes, finish: Callable[[Response | Exception], None]
    ) -> bool:
        """Whether it will, and `finish` will be called."""
        engine = self._engines.get(head.model)
        if engine is None or self._edition != self._board.edition[0]:
            return False
        size = weight(body, head.content_type.lower())
        if size > STALLING_BYTES or head.version not in (None, engine.bundle.version):
            return False
        if head.route:
            inference = Inference(head.model, engine, body, head.json_length)
            job = Job(head.model, engine, size, inference.read, inference.write, finish)
        else:
            read = partial(TableBody(body, head.content_type).rows, engine)
            job = Job(head.model, engine, size, read, writer_for(head.accept), finish)
        self._scorer.add(job)
        return True

    def count(self, head: Head, seconds: float) -> None:
        add_duration(self._durations[head.route], seconds)

    def _observe(self, name: str, log_ratio: Floats) -> None:
        self._log_ratios[name] += rows_below_bounds(log_ratio)

    async def _connect(self, connection: socket.socket | None, unread: bytes) -> None:
        if connection:
            try:
                protocol = partial(Connection, self, unread)
                await asyncio.get_running_loop().connect_accepted_socket(protocol, connection)
                return
            except OSError:  # its client has gone
                connection.close()
        self._board.released[self._place] += 1

    def _opened(self, models: Models) -> dict[str, Engine]:
        engines = {}
        for name, model in models.by_name.items():
            try:
                if engine := model.network.open() if model.network else self._engines.get(name):
                    engines[name] = engine
            except Exception:
                logger.exception('a worker cannot load "%s", so the main process scores it', name)
        return engines

    def _tick(self) -> None:
        self._board.silence[self._place] = 0
        date = formatdate(usegmt=True).encode()
        self.first_lines = b"HTTP/1.1 200 OK\r\ndate: %b\r\n" % date
        quiet = time.perf_counter() - _QUIET_SECONDS
        for connection in [each for each in self.connections if each.since < quiet]:
            connection.give_back()
        asyncio.get_running_loop().call_later(_QUIET_SECONDS, self._tick)


async def _work(end: socket.socket, board: int) -> None:
    channel, tasks = Channel(end), []
    asyncio.get_running_loop().add_signal_handler(signal.SIGTERM, channel.send, Order.STOP)
    async for message, connection in channel.received():
        match message:
            case Settings():
                worker = Worker(message, channel, Board(message.workers, board))
            case Models():
                await worker.load(message)
            case bytes():
                worker.borrow(connection, message)
            case Order():
                worker.is_stopping |= message is Order.STOP
                await worker.give_back()
                if message is Order.STOP:
                    tasks.append(asyncio.create_task(worker.exit_when_idle()))
    os._exit(0)  # the main process has died


def main(channel: int, board: int) -> None:
    pa.set_cpu_count(1)
    gc.freeze()  # or each full collection would walk every module, and stall all requests
    uvloop.run(_work(socket.socket(fileno=channel), board))
