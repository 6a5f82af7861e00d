"""A connection that is lent to a worker."""

import asyncio
import logging
import time
from typing import TYPE_CHECKING, Any

from starlette.responses import Response

from osdre.errors import OsdreError
from osdre.http.workers.channel import detach
from osdre.http.workers.heads import Head

if TYPE_CHECKING:
    from osdre.http.workers.worker import Worker

logger = logging.getLogger("osdre")


class Connection(asyncio.Protocol):
    """Answers one plain request for scores at a time. For anything else, it is given back."""

    _transport: asyncio.Transport

    def __init__(self, worker: "Worker", unread: bytes) -> None:
        self._worker, self._unread = worker, unread
        self._chunks: list[bytes] = []
        """All that has come and is not answered, of `_size` bytes."""
        self._size = 0
        self._head: Head | None = None
        """That of the request in flight."""
        self._is_scoring = self._is_writing = self._is_leaving = False
        self.since = time.perf_counter()
        """When its latest request began."""

    def connection_made(self, transport: Any) -> None:
        self._transport = transport
        transport.set_write_buffer_limits(0)  # so `resume_writing` means that all is written
        self._worker.connections.add(self)
        self.data_received(self._unread)
        self._unread = b""

    def connection_lost(self, _: Exception | None) -> None:
        if not self._is_scoring:
            self._end_request()
        self._worker.release(self)

    def eof_received(self) -> bool:
        """Whether to stay open. A request in flight is answered, here or by the main process."""
        if self._head is None:
            return False
        self.give_back()
        return True

    def pause_writing(self) -> None:
        self._is_writing = True

    def resume_writing(self) -> None:
        self._is_writing = False
        if self._is_leaving:
            self.give_back()

    def data_received(self, data: bytes) -> None:
        self._chunks.append(data)
        self._size += len(data)
        if self._is_scoring or self._is_writing:  # the client does not wait for its answers
            self._transport.pause_reading()
            self.give_back()
            return
        if self._head is None:
            self._head, self.since = self._worker.admit(data), time.perf_counter()
        head = self._head
        if head is None or self._size > head.size + head.body_size:
            self.give_back()
            return
        if self._size == head.size + head.body_size:
            self._chunks = [request := b"".join(self._chunks)]
            self._is_scoring = self._worker.score(head, request[head.size :], self._finish)
            if not self._is_scoring:
                self.give_back()

    def give_back(self) -> None:
        """Now or, if it is owed an answer, once that is written."""
        self._is_leaving = True
        if self._is_scoring or self._is_writing or self._transport.is_closing():
            return
        self._end_request()
        try:
            self._worker.channel.send(b"".join(self._chunks), detach(self._transport))
        except OSError:  # it may open no more files
            self._transport.abort()

    def _finish(self, outcome: Response | Exception) -> None:
        head, self._is_scoring = self._head, False
        assert head
        self._end_request()
        if isinstance(outcome, Exception):
            if not isinstance(outcome, OsdreError):
                logger.error("a worker failed on a request", exc_info=outcome)
            self.give_back()
            return
        # First, so that a scrape which follows the answer has it.
        self._worker.count(head, time.perf_counter() - self.since)
        self._size -= len(self._chunks.pop(0))
        if self._transport.is_closing():
            return
        keep_alive = head.keep_alive and not self._worker.is_stopping
        lines: list[bytes | memoryview] = [self._worker.first_lines]
        for name, value in outcome.raw_headers:
            lines += name, b": ", value, b"\r\n"
        lines += b"\r\n" if keep_alive else b"connection: close\r\n\r\n", outcome.body
        self._transport.write(b"".join(lines))
        if not keep_alive:
            self._transport.close()
        elif self._is_leaving:
            self.give_back()

    def _end_request(self) -> None:
        if self._head:
            self._head = None
            self._worker.dismiss()
