"""uvicorn's HTTP/1.1, for clients that offer to switch to HTTP/2, or never end their headers."""

import asyncio
import re
from typing import Any

from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

HEADER_SECONDS = 10

_OFFER = re.compile(rb"\r\nupgrade: *h2c(?=\r\n)", re.IGNORECASE)


class Http1(HttpToolsProtocol):
    """Java's client makes that offer by default, and the parser would then drop the body.

    uvicorn's one timer runs only from an answer to the next byte.
    """

    _deadline: asyncio.TimerHandle | None = None
    _has_headers = False

    def connection_made(self, transport: Any) -> None:
        super().connection_made(transport)
        self.timeout_keep_alive_task = self.loop.call_later(
            self.timeout_keep_alive, self.timeout_keep_alive_handler
        )

    def data_received(self, data: bytes) -> None:
        if self.cycle is None or not self.cycle.more_body:
            head = data.find(b"\r\n\r\n") + 2
            if offer := _OFFER.search(data, 0, head):
                data = data[: offer.start()] + data[offer.end() :]
            self._has_headers = bool(self.cycle and not self.cycle.response_complete)
        super().data_received(data)
        if not (self._has_headers or self._deadline):
            self._deadline = self.loop.call_later(HEADER_SECONDS, self.transport.close)

    def on_headers_complete(self) -> None:
        if self._deadline:
            self._deadline.cancel()
        self._deadline, self._has_headers = None, True
        super().on_headers_complete()
