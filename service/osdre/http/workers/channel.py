"""Messages and open connections between two of our processes, over a pair of Unix sockets."""

import asyncio
import pickle
import socket
import struct
from collections import deque
from collections.abc import AsyncIterator
from contextlib import suppress
from dataclasses import dataclass

from osdre.http.workers.messages import Message

_SIZE = struct.Struct("Q")
_CHUNK_BYTES = 2**18


@dataclass
class _Parcel:
    """A message that is not yet wholly sent."""

    message: Message
    rest: memoryview
    connection: socket.socket | None
    """It goes with the first byte."""


class Channel:
    """One end. The pair has no address, so nothing else can reach it and pickles are safe."""

    def __init__(self, end: socket.socket) -> None:
        end.setblocking(False)
        self._end, self._loop = end, asyncio.get_running_loop()
        self._unsent: deque[_Parcel] = deque()

    @property
    def is_flushed(self) -> bool:
        return not self._unsent

    def send(self, message: Message, connection: socket.socket | None = None) -> None:
        """It never waits. The connection is closed here once the other end has it."""
        content = pickle.dumps(message)
        rest = memoryview(_SIZE.pack(len(content)) + content)
        self._unsent.append(_Parcel(message, rest, connection))
        if len(self._unsent) == 1:
            self._flush()

    async def received(self) -> AsyncIterator[tuple[Message, socket.socket | None]]:
        """Each message with its connection, until the other process ends.

        A connection is lost on the way if this process may open no more files.
        """
        with suppress(EOFError, ConnectionError):
            while True:
                size, connection = await self._read(_SIZE.size)
                content, _ = await self._read(*_SIZE.unpack(size))
                yield pickle.loads(content), connection

    def close(self) -> list[tuple[Message, socket.socket]]:
        """It gives the connections that were never sent."""
        self._loop.remove_writer(self._end.fileno())
        self._end.close()
        return [(each.message, each.connection) for each in self._unsent if each.connection]

    def _flush(self) -> None:
        try:
            while self._unsent:
                parcel = self._unsent[0]
                if parcel.connection:
                    sent = socket.send_fds(self._end, [parcel.rest], [parcel.connection.fileno()])
                    parcel.connection.close()
                else:
                    sent = self._end.send(parcel.rest)
                parcel.rest, parcel.connection = parcel.rest[sent:], None
                if not parcel.rest:
                    self._unsent.popleft()
        except BlockingIOError:
            self._loop.add_writer(self._end.fileno(), self._flush)
            return
        except OSError:  # so that both ends find the channel ended
            with suppress(OSError):
                self._end.shutdown(socket.SHUT_RDWR)
        self._loop.remove_writer(self._end.fileno())

    async def _read(self, size: int) -> tuple[bytearray, socket.socket | None]:
        """No byte more than `size`, so that a connection cannot be taken for another message's."""
        content, connection = bytearray(), None
        while len(content) < size:
            most = min(size - len(content), _CHUNK_BYTES)
            try:
                chunk, descriptors, *_ = socket.recv_fds(self._end, most, 1)
            except BlockingIOError:
                await self._readable()
                continue
            if not chunk:
                raise EOFError
            content += chunk
            if descriptors:
                connection = socket.socket(fileno=descriptors[0])
        return content, connection

    async def _readable(self) -> None:
        self._loop.add_reader(self._end.fileno(), (is_readable := asyncio.Event()).set)
        try:
            await is_readable.wait()
        finally:
            self._loop.remove_reader(self._end.fileno())


def detach(transport: asyncio.Transport) -> socket.socket:
    """Take its connection from a transport that has nothing left to write. It stays open."""
    connection = socket.socket(fileno=socket.dup(transport.get_extra_info("socket").fileno()))
    transport.abort()
    return connection
