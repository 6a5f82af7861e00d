"""Destinations with an `http` or `https` address."""

import logging
import os
import socket
import ssl
from collections.abc import Sequence

import httpx

from osdre.monitors.notifications.destination import DeliveryError, Destination
from osdre.schemas.events import Notification

PLAIN = "webhook+"
"""Before an address, it asks for osdre's JSON though the host is a service that Apprise knows."""
_HEADERS = {"Content-Type": "application/json", "User-Agent": "osdre"}


class Webhook(Destination):
    """Takes each notification as a POST of JSON, and answers with a 2xx."""

    seconds = 10

    def __init__(self, number: int, scheme: str, address: str, names: Sequence[str] = ()) -> None:
        super().__init__(number, scheme, address, names)
        self._address = address.removeprefix(PLAIN)
        # No redirect is followed: it would take users' data where the operator has not sent it.
        self._client = httpx.AsyncClient(
            headers=_HEADERS, timeout=None, limits=httpx.Limits(max_keepalive_connections=0)
        )
        for library in ("httpx", "httpcore"):  # below a warning, they log each address
            logging.getLogger(library).setLevel(logging.WARNING)

    async def send(self, notification: Notification) -> None:
        content = notification.model_dump_json()
        try:
            # The answer's body is never read, since it may have no end.
            async with self._client.stream("POST", self._address, content=content) as answer:
                if not answer.is_success:
                    status, retry_after = answer.status_code, answer.headers.get("Retry-After")
                    raise DeliveryError(f"it answered {status}", status, retry_after)
        except httpx.HTTPError as error:
            raise DeliveryError(_reason(error)) from None

    async def rest(self) -> None:
        """It keeps no connection."""


def parse_http(address: str) -> httpx.URL | None:
    """None, unless a request could be made to it."""
    try:
        url = httpx.URL(address)
        usable = url.scheme in ("http", "https") and url.host and 0 < (url.port or 80) < 2**16
    except (httpx.InvalidURL, ValueError):
        return None
    return url if usable and " " not in address else None


def _reason(error: httpx.HTTPError) -> str:
    """From types and numbers alone: a message may quote the address."""
    cause: BaseException | None = error
    while cause:
        if isinstance(cause, socket.gaierror):
            return "its host's name is not known"
        if isinstance(cause, ssl.SSLCertVerificationError):
            return "its certificate is not trusted"
        if isinstance(cause, ConnectionError) and cause.errno:
            return os.strerror(cause.errno).lower()
        cause = cause.__cause__ or cause.__context__
    return type(error).__name__
