"""Destinations that Apprise reaches: Slack, PagerDuty, mail and the rest."""

import asyncio
import json
import subprocess
import sys
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

from osdre.monitors.notifications.destination import DeliveryError, Destination, WithheldError
from osdre.monitors.notifications.message import describe
from osdre.schemas.events import Notification

if TYPE_CHECKING:
    from osdre.monitors.notifications.apprise_process import Setback

_COMMAND = [sys.executable, "-P", str(Path(__file__).with_name("apprise_process.py"))]


class AppriseDestination(Destination):
    """Hands notifications to a process with Apprise, which lives only while there are some."""

    seconds = 30

    def __init__(self, number: int, scheme: str, address: str, names: Sequence[str] = ()) -> None:
        super().__init__(number, scheme, address, names)
        self._address = address
        self._process: subprocess.Popen[bytes] | None = None
        # A thread of its own, so that a slow destination takes none from anything else.
        self._thread = ThreadPoolExecutor(1)

    async def send(self, notification: Notification) -> None:
        # The address goes through the pipe, since other users can read a command's arguments.
        request = json.dumps({"address": self._address, "message": describe(notification)})
        pipe = subprocess.PIPE
        self._process = self._process or subprocess.Popen(
            _COMMAND, stdin=pipe, stdout=pipe, stderr=subprocess.DEVNULL
        )
        try:
            setback = await asyncio.wrap_future(self._thread.submit(_ask, self._process, request))
        except BaseException:
            await self.rest()
            raise
        if setback is None:
            return
        if setback.get("withheld"):
            raise WithheldError(setback["reason"])
        raise DeliveryError(setback["reason"], setback.get("status", 0), setback.get("retry_after"))

    async def rest(self) -> None:
        if process := self._process:
            self._process = None
            process.kill()
            self._thread.submit(_reap, process)


def faults(addresses: list[str]) -> "list[Setback | None]":
    """For each address, why Apprise cannot use it, if it cannot. Nothing is sent."""
    if not addresses:
        return []
    requests = "".join(f"{json.dumps({'address': address})}\n" for address in addresses)
    done = subprocess.run(_COMMAND, input=requests, capture_output=True, text=True, check=False)
    found = [json.loads(line) for line in done.stdout.splitlines()]
    broken = {"reason": "Apprise does not run; osdre needs 2.4 or newer"}
    return found + [broken] * (len(addresses) - len(found))


def _ask(process: subprocess.Popen[bytes], request: str) -> "Setback | None":
    assert process.stdin
    assert process.stdout
    try:
        process.stdin.write(f"{request}\n".encode())
        process.stdin.flush()
        setback: Setback | None = json.loads(process.stdout.readline())
    except (OSError, ValueError):
        raise DeliveryError("Apprise's process ended") from None
    return setback


def _reap(process: subprocess.Popen[bytes]) -> None:
    with suppress(OSError):
        process.communicate()
