"""Tells, from its line and headers, a plain request for scores: the kind that a worker answers."""

import re
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache
from urllib.parse import unquote

import httptools

from osdre.errors import OsdreError
from osdre.http.keys import has_key
from osdre.http.origins import Origins
from osdre.http.scorer import STALLING_BYTES
from osdre.http.v2.protocol import JSON_LENGTH

ROUTES = (
    "/v1/models/{model}/score",
    "/v2/models/{model}/infer",
    "/v2/models/{model}/versions/{version}/infer",
)
_PATHS = [re.compile(route.format(model="([^/]+)", version="([^/]+)")) for route in ROUTES]
_MAX_HEAD_BYTES = 16 * 2**10
_LENGTH = re.compile(rb"[1-9][0-9]{0,9}")
_JSON_LENGTH = JSON_LENGTH.lower().encode()
_NOT_PLAIN = {b"transfer-encoding", b"content-encoding", b"expect"}


@dataclass(frozen=True, slots=True)
class Head:
    """What a worker needs of a request's line and headers."""

    size: int
    """In bytes, with the empty line."""
    body_size: int
    route: int
    """Its place in `ROUTES`."""
    model: str
    version: str | None
    content_type: str
    accept: str
    json_length: int | None
    keep_alive: bool


class Heads:
    """Reads the heads of one service's requests. A client mostly repeats one, byte for byte."""

    def __init__(self, key: bytes, origins: Origins) -> None:
        self._key, self._origins = key, origins
        self._parsed = lru_cache(maxsize=256)(self._parse)

    def read(self, data: bytes) -> Head | None:
        """The head with which `data` begins, if it is whole, plain and would pass the gate."""
        if not data.startswith((b"POST /v1/models/", b"POST /v2/models/")):
            return None
        end = data.find(b"\r\n\r\n", 0, _MAX_HEAD_BYTES)
        return self._parsed(data[: end + 4]) if end > 0 else None

    def _parse(self, head: bytes) -> Head | None:
        try:
            fields = _Fields(head)
            self._origins.check_origin("POST", headers := fields.headers)
            if not self._key:
                self._origins.check_host(headers)
        except (httptools.HttpParserError, OsdreError):
            return None
        if not fields.is_plain() or (self._key and not has_key(headers, self._key)):
            return None
        path = unquote(fields.url.decode())
        for route, pattern in enumerate(_PATHS):
            if found := pattern.fullmatch(path):
                return Head(
                    size=len(head),
                    body_size=int(headers[b"content-length"]),
                    route=route,
                    model=found[1],
                    version=found[2] if pattern.groups > 1 else None,
                    content_type=headers.get(b"content-type", b"").decode("latin-1"),
                    accept=headers.get(b"accept", b"").decode("latin-1"),
                    json_length=int(headers.get(_JSON_LENGTH, 0)) or None,
                    keep_alive=fields.keep_alive,
                )
        return None


class _Fields:
    """A head, as read by the parser that the main process uses."""

    def __init__(self, head: bytes) -> None:
        self.url, self.headers, self._count = b"", dict[bytes, bytes](), 0
        self.keep_alive = False
        self._parser = httptools.HttpRequestParser(self)
        with suppress(httptools.HttpParserUpgrade):
            self._parser.feed_data(head)

    def on_url(self, url: bytes) -> None:
        self.url += url

    def on_header(self, name: bytes, value: bytes) -> None:
        self.headers[name.lower()] = value.rstrip(b" \t")
        self._count += 1

    def on_headers_complete(self) -> None:
        is_old = self._parser.get_http_version() == "1.0"
        self.keep_alive = self._parser.should_keep_alive() and not is_old

    def is_plain(self) -> bool:
        """Whether it has no query and no header twice, and a small body follows it as it is."""
        length = self.headers.get(b"content-length", b"")
        return bool(
            re.fullmatch(rb"[^?#\x80-\xff]+", self.url)
            and self._count == len(self.headers)
            and _NOT_PLAIN.isdisjoint(self.headers)
            and self.headers.get(b"upgrade", b"h2c") == b"h2c"  # Java's offer, which is ignored
            and _LENGTH.fullmatch(self.headers.get(_JSON_LENGTH, b"1"))
            and _LENGTH.fullmatch(length)
            and int(length) <= STALLING_BYTES
        )
