"""What every kind of destination has in common."""

import hashlib
from abc import ABC, abstractmethod

from osdre.schemas.events import Notification


class DeliveryError(Exception):
    """A destination did not take a notification. The message holds nothing of its address."""


class Destination(ABC):
    """A place that the operator has named for notifications. Its address may hold a secret."""

    seconds: float
    """The longest that one delivery may take, from first to last."""

    def __init__(self, number: int, scheme: str, address: str) -> None:
        self.number, self.scheme = number, scheme
        # Replicas must agree on it whatever the order of their addresses. A slow hash, since the
        # secret may be a password that a person chose.
        self.key = hashlib.scrypt(address.encode(), salt=b"osdre", n=2**14, r=8, p=1).hex()[:32]

    def __str__(self) -> str:
        return f"destination {self.number} ({self.scheme})"

    @abstractmethod
    async def send(self, notification: Notification) -> None:
        """Returns once it has been taken, or raises `DeliveryError`. It may be cancelled."""

    @abstractmethod
    async def rest(self) -> None:
        """Let go of whatever was kept between deliveries."""
