"""A way to the score route past FastAPI, whose routing costs more than scoring 200 rows."""

import re

from starlette.types import ASGIApp, Receive, Scope, Send

from osdre.errors import OsdreError
from osdre.http.bodies import TableBody
from osdre.http.problems import FAULT, problem, problem_of
from osdre.http.routes.models import score
from osdre.http.state import State

_SCORE = re.compile("/v1/models/([^/]+)/score")


class FastPath:
    """ASGI middleware that answers scoring itself, unless there is a query to validate."""

    def __init__(self, app: ASGIApp, state: State) -> None:
        self._app, self._state = app, state

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        is_simple = scope.get("method") == "POST" and not scope["query_string"]
        if not (is_simple and (found := _SCORE.fullmatch(scope["path"]))):
            await self._app(scope, receive, send)
            return
        headers = dict(reversed(scope["headers"]))
        table = TableBody(scope["body"], headers.get(b"content-type", b"").decode("latin-1"))
        accept = headers.get(b"accept", b"").decode("latin-1")
        try:
            response = await score(found[1], table, self._state, accept)
        except OsdreError as error:
            response = problem_of(error)
        except Exception:
            await problem(*FAULT)(scope, receive, send)
            raise
        await response(scope, receive, send)
