"""Requests to a service: its key, its errors as ours, and trying again."""

import os
from typing import Any

import httpx
import orjson
import tenacity

from osdre.errors import OsdreError, UnreachableError

PASSING_STATUSES = {429, 502, 503, 504}
"""Statuses with which the service, or a proxy before it, asks to be tried again."""
LIMITS = httpx.Limits(max_connections=100, max_keepalive_connections=100)
"""With fewer kept alive, the pool can close a connection that another thread has just taken."""


class Connection:
    """A pool of HTTP connections to one service, which repeats a request that may yet succeed."""

    def __init__(self, url: str, api_key: str | None, timeout: float, retry_seconds: float) -> None:
        key = (api_key or os.environ.get("OSDRE_API_KEY", "")).strip()
        if not key.isprintable():
            raise OsdreError("the API key has a control character; copy it again")
        headers = {b"Authorization": f"Bearer {key}".encode()} if key else {}
        try:
            self._http = httpx.Client(base_url=url, headers=headers, timeout=timeout, limits=LIMITS)
        except httpx.InvalidURL:  # whose words may quote a piece of a password
            raise OsdreError(
                "the service's URL is not valid; give one such as http://localhost:8000"
            ) from None
        if self._http.base_url.scheme not in ("http", "https"):
            raise OsdreError("the service's URL must begin with http:// or https://")
        self._retrying = tenacity.Retrying(
            retry=tenacity.retry_if_exception(_is_passing),
            wait=tenacity.wait_random_exponential(multiplier=0.1, max=5),
            stop=tenacity.stop_after_delay(retry_seconds),
            reraise=True,
        )

    def json(self, method: str, path: str, **options: Any) -> Any:
        return parse(self.request(method, path, **options))

    def request(self, method: str, path: str, **options: Any) -> httpx.Response:
        return self._retrying.copy()(self._attempt, method, path, **options)

    def close(self) -> None:
        self._http.close()

    def _attempt(self, method: str, path: str, **options: Any) -> httpx.Response:
        try:
            answer = self._http.request(method, path, **options)
        except httpx.TransportError as error:
            place = self._http.base_url.netloc.decode()
            raise UnreachableError(f"no answer from {place}: {error or 'timed out'}") from error
        if answer.is_success:
            return answer
        raise _failure(answer, parse(answer))


def parse(answer: httpx.Response) -> Any:
    """The JSON object that each of the service's answers is."""
    try:
        return dict(orjson.loads(answer.content))
    except (TypeError, ValueError) as error:
        raise _failure(answer, {}) from error


def _failure(answer: httpx.Response, problem: dict[str, Any]) -> OsdreError:
    foreign = f"{answer.url.path} answered {answer.status_code}, and not as osdre does"
    error = OsdreError(problem.get("error") or foreign, code=problem.get("code") or "bad_answer")
    error.column, error.row = problem.get("column"), problem.get("row")
    error.status = answer.status_code
    return error


def _is_passing(error: BaseException) -> bool:
    return (
        isinstance(error, OsdreError)
        and error.status in PASSING_STATUSES
        and error.code != "broken_bundle"
    )
