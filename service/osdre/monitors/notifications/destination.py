"""What every kind of destination has in common."""

import hashlib
import re
from abc import ABC, abstractmethod
from collections.abc import Sequence
from datetime import UTC
from email.utils import parsedate_to_datetime

from osdre.schemas.events import Notification

MAX_PAUSE_SECONDS = 3600
"""A destination that asks for more is asked again after this, since a page may be waiting."""


class DeliveryError(Exception):
    """A destination did not take a notification. The message holds nothing of its address."""

    def __init__(self, reason: str, status: int = 0, retry_after: str | None = None) -> None:
        super().__init__(reason)
        self._status, self._retry_after = status, (retry_after or "").strip()

    @property
    def blames_event(self) -> bool:
        """Whether the answer finds fault with this notification, which no repeat would mend."""
        return self._status in (400, 409, 413, 422)

    def pause(self, now: float) -> float:
        """The seconds for which a busy destination asks, by `Retry-After`, to be left alone."""
        if self._status not in (429, 503):
            return 0
        if re.fullmatch(r"[0-9]+(\.[0-9]+)?", self._retry_after):
            return min(float(self._retry_after), MAX_PAUSE_SECONDS)
        try:
            date = parsedate_to_datetime(self._retry_after)
        except (ValueError, OverflowError):
            return 0
        seconds = date.replace(tzinfo=date.tzinfo or UTC).timestamp() - now
        return min(max(seconds, 0), MAX_PAUSE_SECONDS)


class WithheldError(Exception):
    """A notification was not sent, and never will be, since it could page someone for nothing."""


class Destination(ABC):
    """A place that the operator has given for notifications. Its address may hold a secret."""

    seconds: float
    """The longest that one delivery may take, from first to last."""

    def __init__(self, number: int, scheme: str, address: str, names: Sequence[str] = ()) -> None:
        self.number, self.scheme = number, scheme
        self.names = tuple(names)
        """Those by which monitors may choose it. They are no secret."""
        # Replicas must agree on it whatever the order of their addresses. A slow hash, since the
        # secret may be a password that a person chose.
        self.key = hashlib.scrypt(address.encode(), salt=b"osdre", n=2**14, r=8, p=1).hex()[:32]

    def __str__(self) -> str:
        return f"destination {self.number} ({', '.join([*self.names, self.scheme])})"

    @abstractmethod
    async def send(self, notification: Notification) -> None:
        """Returns once it has been taken, or raises one of the errors above. It can be cut off."""

    @abstractmethod
    async def rest(self) -> None:
        """Let go of whatever was kept between deliveries."""
