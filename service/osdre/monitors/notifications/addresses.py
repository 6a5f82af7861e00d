"""From the operator's addresses to destinations. A refusal names an address by its number."""

from collections.abc import Sequence
from importlib.util import find_spec

from osdre.errors import OsdreError
from osdre.monitors.notifications.apprise_destination import AppriseDestination, faults
from osdre.monitors.notifications.destination import Destination
from osdre.monitors.notifications.webhook import Webhook, parse_http


def destinations(addresses: Sequence[str]) -> list[Destination]:
    """An address that is given twice is one destination."""
    found: dict[str, Destination] = {}
    for number, address in enumerate(map(str.strip, addresses), 1):
        if address not in found:
            found[address] = _destination(number, address)
    if others := [address for address, to in found.items() if isinstance(to, AppriseDestination)]:
        if not find_spec("apprise"):
            raise OsdreError(
                f"address {found[others[0]].number} of --notify is not http or https, so it needs "
                "the notify extra: install osdre[notify]"
            )
        for address, fault in zip(others, faults(others), strict=True):
            if fault:
                raise _refusal(found[address].number, fault)
    return list(found.values())


def check_public_url(address: str) -> None:
    url = parse_http(address)
    if url is None or url.userinfo or "?" in address or "#" in address:
        raise OsdreError(
            "--public-url must be where a browser finds the dashboard, with no password, query or "
            "fragment; give one like https://osdre.example.com"
        )


def _destination(number: int, address: str) -> Destination:
    scheme, separator, _ = address.lower().partition("://")
    if not (separator and address.isprintable()):
        raise _refusal(number, "it is not a URL")
    if scheme not in ("http", "https"):
        return AppriseDestination(number, scheme, address)
    if parse_http(address) is None:
        raise _refusal(number, "it has a space, or no valid host and port")
    return Webhook(number, scheme, address)


def _refusal(number: int, fault: str) -> OsdreError:
    return OsdreError(
        f"address {number} of --notify or OSDRE_NOTIFY cannot be used: {fault}; give one like "
        "https://host/path or slack://TOKEN/TOKEN/TOKEN (yours is not shown: it may hold a secret)"
    )
