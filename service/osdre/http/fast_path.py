"""A way past FastAPI for scores and events, since its routing costs more than scoring 200 rows."""

import re
from collections.abc import Awaitable

from starlette.datastructures import QueryParams
from starlette.requests import Request
from starlette.responses import Response
from starlette.types import ASGIApp, Receive, Scope, Send

from osdre.errors import OsdreError
from osdre.http.events.routes import post_events
from osdre.http.gate import EVENTS
from osdre.http.problems import FAULT, problem, problem_of
from osdre.http.routes.models import score
from osdre.http.state import State
from osdre.http.table_body import TableBody
from osdre.http.v2.model import ServedModel
from osdre.http.v2.protocol import JSON_LENGTH

_SCORE = re.compile("/v1/models/([^/]+)/score")
_INFER = re.compile("/v2/models/([^/]+)(?:/versions/([^/]+))?/infer")
_NO_QUERY = QueryParams()
_LENGTH = re.compile(rb"[1-9][0-9]{0,9}")
_JSON_LENGTH = JSON_LENGTH.lower().encode()


class FastPath:
    """ASGI middleware that calls those routes' code itself, unless there is more to validate."""

    def __init__(self, app: ASGIApp, state: State) -> None:
        self._app, self._state = app, state

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if not (scope.get("method") == "POST" and (answer := self._answer(scope))):
            await self._app(scope, receive, send)
            return
        try:
            response = await answer
        except OsdreError as error:
            response = problem_of(error)
        except Exception:
            await problem(*FAULT)(scope, receive, send)
            raise
        await response(scope, receive, send)

    def _answer(self, scope: Scope) -> Awaitable[Response] | None:
        headers = dict(reversed(scope["headers"]))
        query = QueryParams(scope["query_string"]) if scope["query_string"] else _NO_QUERY
        if (found := _SCORE.fullmatch(scope["path"])) and query.keys() <= {"monitor"}:
            table = TableBody(scope["body"], headers.get(b"content-type", b"").decode("latin-1"))
            accept = headers.get(b"accept", b"").decode("latin-1")
            key = headers.get(b"idempotency-key", b"").decode("latin-1")
            return score(found[1], table, self._state, accept, False, query.get("monitor"), key)
        if found := EVENTS.fullmatch(scope["path"]):
            return post_events(found[1], Request(scope), self._state, query.get("component"))
        if (found := _INFER.fullmatch(scope["path"])) and b"content-encoding" not in headers:
            length = headers.get(_JSON_LENGTH)
            if length is None or _LENGTH.fullmatch(length):
                return self._infer(found[1], found[2], scope["body"], length and int(length))
        return None

    async def _infer(
        self, name: str, version: str | None, body: bytes, json_length: int | None
    ) -> Response:
        return await ServedModel.find(self._state, name, version).infer(body, json_length)
