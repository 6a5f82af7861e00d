"""What a request must pass before a route sees it: its origin, the key, the queue, and limits."""

import asyncio
import hmac
import re
from collections import Counter

from anyio import CapacityLimiter, to_thread
from starlette.datastructures import QueryParams
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from osdre.errors import (
    BusyError,
    OsdreError,
    SlowBodyError,
    TooLargeError,
    UnauthorizedError,
    UnsupportedFormatError,
)
from osdre.http.gunzip import Gunzip
from osdre.http.keys import has_key
from osdre.http.origins import Origins
from osdre.http.problems import problem_of
from osdre.http.workers.board import MAIN, Board
from osdre.monitors.service import Monitors
from osdre.tables.limits import MAX_BODY_BYTES, SEND_LESS
from osdre.tables.read.bodies import weight

MAX_HELD_BYTES = MAX_BODY_BYTES * 3 // 2
"""Of all bodies in flight: one of the largest, and small ones beside it."""
MAX_SETTINGS_BYTES = 2**16
"""Any body but a POST's."""
BODY_SECONDS = 60

EVENTS = re.compile("/v1/monitors/([^/]+)/events")
_PROBES = {"/healthz", "/readyz", "/v2/health/live", "/v2/health/ready"}
_PAGES, _FILES = {"/", "/docs"}, "/ui/static/"
"""These hold no data, and must load before they can ask for the key."""
_OF_THE_STORE = ("/v1/monitors", "/ui/")


class Gate:
    """ASGI middleware. It leaves the whole body in `scope["body"]`.

    Requests that need the store have a queue of their own, so that a slow store stops no scoring.
    The queue of those to models is shared with the workers.
    """

    def __init__(
        self,
        app: ASGIApp,
        key: bytes,
        origins: Origins,
        max_queue: int,
        monitors: Monitors,
        board: Board,
    ) -> None:
        self._monitors, self._in_flight = monitors, board.in_flight
        self._app, self._origins, self._max_queue = app, origins, max_queue
        self._key = key
        self._queued: Counter[str] = Counter()
        self._held_bytes = 0
        self._reader = CapacityLimiter(1)
        """Callers who are not known yet get one thread between them."""

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan" or scope["path"] in _PROBES:
            return await self._app(scope, receive, send)
        path, headers = scope["path"], dict(scope["headers"])
        try:
            self._origins.check_origin(scope["method"], headers)
            events = EVENTS.fullmatch(path) if scope["method"] == "POST" else None
            has_token = events is not None and await self._has_token(events[1], scope, headers)
            # Another site's page cannot know a key or a token, whatever name it uses.
            if not (self._key or has_token):
                self._origins.check_host(headers)
        except OsdreError as error:
            return await problem_of(error)(scope, receive, send)
        if path in _PAGES or path.startswith(_FILES):
            return await self._app(scope, receive, send)
        lane = "events" if events else _lane(path)
        chunks: list[bytes] = []
        self._queue(lane, 1)
        extra = 0
        try:
            try:
                self._admit(scope, headers, lane, has_token)
                await self._read(scope, receive, chunks, _expander(path, headers))
                chunks[:] = [body := b"".join(chunks)]
                kind = headers.get(b"content-type", b"").decode("latin-1")
                extra = self._hold(weight(body, kind.lower()) - len(body))
            except OsdreError as error:
                return await problem_of(error)(scope, receive, send)
            scope["body"] = body
            await self._app(scope, _replaying(body, receive), send)
        finally:
            self._queue(lane, -1)
            self._held_bytes -= sum(map(len, chunks)) + extra
            scope.pop("body", None)

    def _admit(self, scope: Scope, headers: dict[bytes, bytes], lane: str, has_token: bool) -> None:
        if self._key and not (has_token or has_key(headers, self._key)):
            wanted = "its key, as Authorization: Bearer KEY"
            wanted += ", or the monitor's events_token, as ?token=" * (lane == "events")
            raise UnauthorizedError(f"this service needs {wanted}")
        _check_size(scope, int(headers.get(b"content-length", 0)))
        if lane != "events":  # which are not sent again, and are bounded by their bytes
            self._check_queue(lane)

    def _queue(self, lane: str, change: int) -> None:
        self._queued[lane] += change
        self._in_flight[MAIN] = self._queued["models"]

    def _check_queue(self, lane: str) -> None:
        waiting = sum(self._in_flight) if lane == "models" else self._queued[lane]
        if waiting > self._max_queue:
            raise BusyError(f"{self._max_queue:,} requests are waiting already; try again")

    async def _has_token(self, name: str, scope: Scope, headers: dict[bytes, bytes]) -> bool:
        """Whether a request has its monitor's token. Without the key, a wrong one is refused."""
        given = QueryParams(scope["query_string"]).get("token")
        if given is None or has_key(headers, self._key):
            return False

        def is_among(tokens: dict[str, str]) -> bool:
            own = tokens.get(name)
            return own is not None and hmac.compare_digest(given.encode(), own.encode())

        if is_among(self._monitors.tokens):
            return True
        self._queued["tokens"] += 1
        try:  # another replica may just have made it
            self._check_queue("tokens")
            if is_among(await to_thread.run_sync(self._monitors.read_tokens, limiter=self._reader)):
                return True
        finally:
            self._queued["tokens"] -= 1
        raise UnauthorizedError(
            "the token is not the events_token of a monitor of that name; GET the monitor for it"
        )

    def _hold(self, size: int) -> int:
        if self._held_bytes + size > MAX_HELD_BYTES:
            raise BusyError("other large bodies are being read; try again")
        self._held_bytes += size
        return size

    async def _read(
        self, scope: Scope, receive: Receive, chunks: list[bytes], expand: Gunzip | None
    ) -> None:
        """Counts what comes, since a chunked body declares no size."""
        size, more = 0, True
        try:
            async with asyncio.timeout(BODY_SECONDS):
                while more:
                    message = await receive()
                    if message["type"] != "http.request":
                        raise OsdreError("the body was cut off", code="incomplete_body")
                    chunk, more = message.get("body", b""), message.get("more_body", False)
                    if expand:
                        chunk = await expand(chunk, MAX_BODY_BYTES + 1 - size, more)
                    _check_size(scope, size := size + len(chunk))
                    self._hold(len(chunk))
                    chunks.append(chunk)
        except TimeoutError:
            raise SlowBodyError(f"the body took over {BODY_SECONDS} s; {SEND_LESS}") from None


def _lane(path: str) -> str:
    if path == "/metrics":
        return "metrics"
    return "store" if path.startswith(_OF_THE_STORE) else "models"


def _expander(path: str, headers: dict[bytes, bytes]) -> Gunzip | None:
    """The routes of `/v2` refuse a compressed body themselves."""
    coding = headers.get(b"content-encoding", b"").strip().lower()
    if coding in (b"", b"identity") or not path.startswith("/v1/"):
        return None
    if coding not in (b"gzip", b"x-gzip"):
        raise UnsupportedFormatError("the body's Content-Encoding must be gzip, or be left out")
    return Gunzip()


def _check_size(scope: Scope, size: int) -> None:
    if size > MAX_SETTINGS_BYTES and scope["method"] != "POST":
        raise TooLargeError(f"the body is over {MAX_SETTINGS_BYTES >> 10} KiB; POST rows instead")
    if size > MAX_BODY_BYTES:
        raise TooLargeError(f"the body is over {MAX_BODY_BYTES >> 20} MiB; {SEND_LESS}")


def _replaying(body: bytes, receive: Receive) -> Receive:
    pending = [{"type": "http.request", "body": body}]

    async def replay() -> Message:
        return pending.pop() if pending else await receive()

    return replay
