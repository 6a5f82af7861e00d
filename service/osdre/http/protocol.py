"""uvicorn's HTTP/1.1, for clients that offer to switch to HTTP/2."""

import re

from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

_OFFER = re.compile(rb"\r\nupgrade: *h2c(?=\r\n)", re.IGNORECASE)


class Http1(HttpToolsProtocol):
    """Java's client makes that offer by default, and the parser would then drop the body."""

    def data_received(self, data: bytes) -> None:
        if self.cycle is None or not self.cycle.more_body:
            head = data.find(b"\r\n\r\n") + 2
            if offer := _OFFER.search(data, 0, head):
                data = data[: offer.start()] + data[offer.end() :]
        super().data_received(data)
