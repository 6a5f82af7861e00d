"""From the operator's addresses to destinations. A refusal names an address by its number."""

import re
from collections.abc import Sequence
from importlib.util import find_spec

from osdre.errors import OsdreError
from osdre.monitors.notifications.apprise_destination import AppriseDestination, faults
from osdre.monitors.notifications.destination import Destination
from osdre.monitors.notifications.webhook import PLAIN, Webhook, parse_http
from osdre.schemas.monitors import DESTINATION_NAME, DESTINATION_NAME_RULE

_PUBLIC_NAME = re.compile(r".+\.[a-z]+")
"""A host that may be a service's. An IP address or a name of one word is the operator's own."""
_CHAT_HOSTS = re.compile(
    r"(.+\.)?(hooks\.slack(-gov)?\.com|discord(app)?\.com|chat\.googleapis\.com"
    r"|webhook\.office\.com|api\.powerplatform\.com)"
)
"""Their webhooks do not read osdre's JSON, though some answer it with a success."""


def destinations(entries: Sequence[str]) -> list[Destination]:
    """The destinations of entries that are each `URL` or `NAME=URL`.

    An address that is given twice is one destination, with all its names.
    """
    numbers: dict[str, int] = {}
    address_of: dict[str, str] = {}
    for number, entry in enumerate(entries, 1):
        name, address = _name_and_address(number, entry)
        _check_form(number, address)
        numbers.setdefault(address, number)
        if name and address_of.setdefault(name, address) != address:
            raise OsdreError(
                f"addresses {numbers[address_of[name]]} and {number} of --notify or OSDRE_NOTIFY "
                f'are both named "{name}"; give each its own name, and list both in a monitor\'s '
                "`notify`"
            )
    for_apprise = _for_apprise(numbers)
    found: list[Destination] = []
    for address, number in numbers.items():
        kind = AppriseDestination if address in for_apprise else Webhook
        names = [name for name, own in address_of.items() if own == address]
        found.append(kind(number, _scheme(address), address, names))
    return found


def check_public_url(address: str) -> None:
    url = parse_http(address)
    if url is None or url.userinfo or "?" in address or "#" in address:
        raise OsdreError(
            "--public-url must be where a browser finds the dashboard, with no password, query or "
            "fragment; give one like https://osdre.example.com"
        )


def _name_and_address(number: int, entry: str) -> tuple[str | None, str]:
    """A name stands before the scheme, so an `=` in a password or a query makes none."""
    if "=" not in entry.partition("://")[0]:
        return None, entry.strip()
    name, address = (part.strip() for part in entry.split("=", 1))
    if "://" in address and not DESTINATION_NAME.fullmatch(name):
        raise _refusal(number, f"what stands before its = is no name ({DESTINATION_NAME_RULE})")
    return name, address


def _scheme(address: str) -> str:
    return address.removeprefix(PLAIN).partition("://")[0].lower()


def _check_form(number: int, address: str) -> None:
    if not ("://" in address and address.isprintable()):
        raise _refusal(number, "it is not a URL")
    is_http = address.startswith(PLAIN) or _scheme(address) in ("http", "https")
    if is_http and parse_http(address.removeprefix(PLAIN)) is None:
        raise _refusal(number, "it has a space, or no valid host and port")


def _for_apprise(numbers: dict[str, int]) -> set[str]:
    """The addresses with Apprise's schemes, and the `https` addresses of services that it knows."""
    needed, possible = [], []
    for address in numbers:
        url = parse_http(address)
        if address.startswith(PLAIN):
            continue
        if url is None or _CHAT_HOSTS.fullmatch(url.host):
            needed.append(address)
        elif _PUBLIC_NAME.fullmatch(url.host):
            possible.append(address)
    if not find_spec("apprise"):
        if needed:
            raise OsdreError(
                f"address {numbers[needed[0]]} of --notify is not a plain webhook, so it needs the "
                "notify extra: install osdre[notify]"
            )
        return set()
    asked, known = needed + possible, set()
    for address, fault in zip(asked, faults(asked), strict=True):
        if fault is None:
            known.add(address)
        elif address in needed or not fault.get("unknown"):
            raise _refusal(numbers[address], fault["reason"], is_http=bool(parse_http(address)))
    return known


def _refusal(number: int, fault: str, *, is_http: bool = False) -> OsdreError:
    remedy = "give one like https://host/path or slack://TOKEN/TOKEN/TOKEN"
    if is_http:
        remedy = (
            "give it as Apprise documents it for that service or, if it does read osdre's JSON, "
            f"as {PLAIN}https://…"
        )
    return OsdreError(
        f"address {number} of --notify or OSDRE_NOTIFY cannot be used: {fault}; {remedy} (yours "
        "is not shown: it may hold a secret)"
    )
