"""How commands find a service and its monitors. A URL may hold a password, so none is echoed."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from urllib.parse import unquote

from osdre.client import Client
from osdre.errors import InputError, OsdreError
from osdre.schemas.monitors import Monitor
from osdre.tables.messages import listed, quoted

_LIKE_A_URL = re.compile(r"^\w+://|/v1/monitors/")
_ADDRESS = re.compile(
    # An @ in the proxy's prefix is the end of a password with a slash in it.
    r"(?P<service>(?i:https?)://[^/?#]+(?:/[^?#@]*)?)/v1/monitors/(?P<name>[^/?#]+)(?:/rows)?/*"
    r"(?:\?(?P<query>[^#]*))?"
)
_AFTER = re.compile(r"after=(-1|[0-9]{1,15})")
_CONTACT_SECONDS = 10
"""A host that drops packets would otherwise hold the first request for a minute."""
_REMEDIES = {
    "unreachable": "check the URL, and that `osdre serve` runs there",
    "unauthorized": "set OSDRE_API_KEY to it",
}


@dataclass(frozen=True)
class Address:
    """A monitor's URL, taken apart."""

    service: str = field(repr=False)
    name: str
    after: int
    """Only rows past this one are meant."""


def monitor_address(option: str, text: str) -> Address | None:
    """None if `text` is the path of a file."""
    if not _LIKE_A_URL.search(text) or os.path.lexists(text):
        return None
    if not (found := _ADDRESS.fullmatch(text)):
        raise InputError(
            f"--{option} is neither a file nor a monitor's address; give one such as "
            "http://localhost:8000/v1/monitors/NAME, with any /, ? or # in a name or a password "
            "percent-encoded"
        )
    if not (after := _AFTER.fullmatch(found["query"] or "after=-1")):
        raise InputError(
            f"the address in --{option} takes one parameter, a row's number, as in ?after=4999; "
            "a key goes in OSDRE_API_KEY"
        )
    return Address(found["service"], unquote(found["name"]), int(after[1]))


@contextmanager
def first_contact(url: str) -> Iterator[Client]:
    """A client that does not try again, so that a mistyped URL fails at once."""
    with Client(url, timeout=_CONTACT_SECONDS, retry_seconds=0) as client:
        try:
            yield client
        except OsdreError as error:
            if error.code not in _REMEDIES:
                raise
            raise OsdreError(f"{error}; {_REMEDIES[error.code]}", code=error.code) from error


def find_monitor(url: str, name: str) -> Monitor:
    with first_contact(url) as client:
        try:
            return client.monitor(name)
        except OsdreError as error:
            if error.code != "unknown_monitor":
                raise
            names = [monitor.name for monitor in client.monitors()]
            remedy = f"choose from {listed(names)}" if names else "the service has none yet"
            raise OsdreError(
                f"there is no monitor {quoted(name)}; {remedy}", code=error.code
            ) from error
