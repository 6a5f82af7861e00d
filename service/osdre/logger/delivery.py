"""Giving one batch to the service, so that a bad record costs only itself."""

import logging
import threading
from typing import NamedTuple
from urllib.parse import quote

import orjson

from osdre.connection import Connection, parse
from osdre.errors import OsdreError, UnstartedError
from osdre.logger.backlog import Route

SENDER_THREAD = "osdre-logger-send"
_REFUSALS = 400, 413, 422


def _is_not_of_sender(record: logging.LogRecord) -> bool:
    return threading.current_thread().name != SENDER_THREAD


# It logs each request, which would be a line a second in the application's log.
logging.getLogger("httpx").addFilter(_is_not_of_sender)


class Skipped(NamedTuple):
    """How many of a batch's lines the monitor has not taken, and what was wrong with the first."""

    lines: int = 0
    error: str = ""


class Delivery:
    """The way to one route of one monitor."""

    def __init__(self, connection: Connection, monitor: str, route: Route) -> None:
        self._connection = connection
        self._path = f"/v1/monitors/{quote(monitor, safe='')}/{route}"

    def send(self, key: str, lines: bytes) -> Skipped:
        """Raises `OsdreError` if the batch must come again, under the same key.

        The service skips bad records itself. If it fails on the batch even so, or a proxy finds it
        too large, the cause is found by halving. The halves' keys are the same at each attempt.
        """
        try:
            return self._post(key, lines)
        except OsdreError as error:
            if not _may_be_of_lines(error):
                raise
        # The lines are to blame only if a batch without any is taken, and they then fail again.
        self._post(None, b"")
        try:
            return self._post(key, lines)
        except OsdreError as error:
            if not _may_be_of_lines(error):
                raise
            if len(each := lines.splitlines(keepends=True)) == 1:
                return Skipped(1, str(error))
        first = self.send(f"{key}a", b"".join(each[: len(each) // 2]))
        second = self.send(f"{key}b", b"".join(each[len(each) // 2 :]))
        return Skipped(first.lines + second.lines, first.error or second.error)

    def _post(self, key: str | None, lines: bytes) -> Skipped:
        headers = {"Content-Type": "application/x-ndjson"}
        if key:
            headers["Idempotency-Key"] = key
        answer = self._connection.request(
            "POST", self._path, params={"skip_bad": True}, content=lines, headers=headers
        )
        parse(answer)  # a proxy's page, such as one to log in, may also come with 200
        if "Osdre-Skipped" not in answer.headers:
            return Skipped()
        skipped = orjson.loads(answer.headers["Osdre-Skipped"])
        return Skipped(skipped["rows"], skipped["error"])


def _may_be_of_lines(error: OsdreError) -> bool:
    is_refusal = error.status in _REFUSALS and error.code != UnstartedError.code
    return is_refusal or error.code == "internal_error"
