"""uvicorn's HTTP/1.1, for connections that workers borrow, and for awkward clients."""

import asyncio
import re
from collections.abc import Callable
from typing import Any

from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

HEADER_SECONDS = 10
_PARTING_SECONDS = 0.25
"""At a stop, an idle connection's next request may be on its way, and closing would reset it."""

_OFFER = re.compile(rb"\r\nupgrade: *h2c(?=\r\n)", re.IGNORECASE)


class Http1(HttpToolsProtocol):
    """Java's client offers to switch to HTTP/2, and the parser would then drop the body.

    Other clients never end their headers, and uvicorn's one timer runs only from an answer to the
    next byte. Yet others close their side after a request, and uvicorn would drop the answer.
    """

    _deadline: asyncio.TimerHandle | None = None
    _has_headers = _is_in_message = _is_stopping = False

    def __init__(
        self, lend: Callable[[asyncio.Transport, bytes], bool], unread: bytes = b"", **uvicorns: Any
    ) -> None:
        """`unread` is what a worker has read of a request that it left to this process."""
        super().__init__(**uvicorns)
        self._lend, self._unread = lend, unread

    def connection_made(self, transport: Any) -> None:
        super().connection_made(transport)
        self.timeout_keep_alive_task = self.loop.call_later(
            self.timeout_keep_alive, self.timeout_keep_alive_handler
        )
        if self._unread:
            self._parse(self._unread)
            self._unread = b""

    def data_received(self, data: bytes) -> None:
        if not (self._is_idle() and self._lend(self.transport, data)):
            self._parse(data)

    def eof_received(self) -> bool:  # type: ignore[override]
        """Whether to stay open, for the answer to a request that has come whole."""
        if self._is_answered() or self._is_in_message:
            return False
        self.cycle.keep_alive = False
        return True

    def shutdown(self) -> None:
        self._is_stopping = True
        if self._is_answered():
            self.loop.call_later(_PARTING_SECONDS, super().shutdown)
        else:
            super().shutdown()

    def on_message_begin(self) -> None:
        self._is_in_message = True
        super().on_message_begin()

    def on_headers_complete(self) -> None:
        if self._deadline:
            self._deadline.cancel()
        self._deadline, self._has_headers = None, True
        super().on_headers_complete()
        if self._is_stopping:
            self.cycle.keep_alive = False

    def on_message_complete(self) -> None:
        self._is_in_message = False
        super().on_message_complete()

    def _is_answered(self) -> bool:
        return self.cycle is None or self.cycle.response_complete

    def _is_idle(self) -> bool:
        """Whether every request so far has been read and answered, to the last byte."""
        is_busy = self._is_in_message or self.transport.get_write_buffer_size()
        return self._is_answered() and not is_busy

    def _parse(self, data: bytes) -> None:
        if self.cycle is None or not self.cycle.more_body:
            head = data.find(b"\r\n\r\n") + 2
            if offer := _OFFER.search(data, 0, head):
                data = data[: offer.start()] + data[offer.end() :]
            self._has_headers = not self._is_answered()
        super().data_received(data)
        if not (self._has_headers or self._deadline):
            self._deadline = self.loop.call_later(HEADER_SECONDS, self.transport.close)
