"""Delivery from the outbox: at least once, outside every transaction, each destination apart."""

import asyncio
import logging
import time
from collections import Counter
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, suppress

from osdre.errors import StoreError
from osdre.monitors.notifications.backlog import Backlog, Lease
from osdre.monitors.notifications.destination import DeliveryError, Destination
from osdre.monitors.notifications.outbox import Outbox
from osdre.monitors.store.database import Database
from osdre.schemas.events import Notification

POLL_SECONDS = 5
"""For what another replica has left undone. This process's own events wake it at once."""
LEASE_MARGIN_SECONDS = 10
"""Beyond the longest delivery, for the store's writes and for replicas' clocks that differ."""
FIRST_RETRY_SECONDS = 1
MAX_RETRY_SECONDS = 60
"""Short, since a page is waiting when the destination comes back."""
TRIM_SECONDS = 60
MAX_AGE_SECONDS = 86_400
MAX_PENDING = 10_000
"""For each destination."""
REMOVED_SECONDS = 3600
"""Untried for so long, a destination is no replica's. Time enough to undo a wrong rollout."""
REASONS = {
    "expired": "it has not taken them in a day",
    "overflow": f"more than {MAX_PENDING:,} were waiting",
    "removed": "no replica has had its address for an hour",
}

logger = logging.getLogger("osdre")


class Courier:
    """Empties the outbox into this process's destinations, and keeps it bounded."""

    def __init__(
        self, database: Database, outbox: Outbox, clock: Callable[[], float] = time.time
    ) -> None:
        self.backlog, self.destinations = Backlog(database), outbox.destinations
        self._outbox, self._clock, self._started = outbox, clock, clock()
        self.delivered: Counter[Destination] = Counter()
        self.failed: Counter[Destination] = Counter()
        self.dropped: Counter[str] = Counter()

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        """The end cuts deliveries short. Some replica repeats them when their leases lapse."""
        loop, bells = asyncio.get_running_loop(), {to: asyncio.Event() for to in self.destinations}

        def ring() -> None:
            with suppress(RuntimeError):  # the loop has closed, but the batch has not failed
                for bell in bells.values():
                    loop.call_soon_threadsafe(bell.set)

        self._outbox.listeners.append(ring)
        tasks = [asyncio.create_task(self._serve(to, bell)) for to, bell in bells.items()]
        tasks.append(asyncio.create_task(self._keep_bounded()))
        try:
            yield
        finally:
            self._outbox.listeners.remove(ring)
            for task in tasks:
                task.cancel()
            await asyncio.wait(tasks)

    async def deliver_next(self, to: Destination) -> float:
        """Tries one notification, if one is due. Gives the seconds until it is worth calling."""
        seconds = to.seconds + LEASE_MARGIN_SECONDS
        lease = await asyncio.to_thread(lambda: self.backlog.lease(to.key, self._clock(), seconds))
        if not isinstance(lease, Lease):
            return lease
        try:
            async with asyncio.timeout(to.seconds):
                await to.send(Notification.model_validate_json(lease.record))
        except Exception as error:
            await asyncio.to_thread(self._fail, to, lease, _reason(to, error))
            # Or a dead destination would be tried for its whole backlog, without a pause.
            return FIRST_RETRY_SECONDS
        self.delivered[to] += 1
        await asyncio.to_thread(self.backlog.remove, lease)
        return 0

    def trim(self) -> None:
        now, known = self._clock(), {to.key: to for to in self.destinations}
        # After all replicas have been down, the one with the address may be yet to start.
        tried = now - REMOVED_SECONDS if now - self._started > REMOVED_SECONDS else None
        dropped = self.backlog.trim(
            now, known=known, most=MAX_PENDING, born=now - MAX_AGE_SECONDS, tried=tried
        )
        for (key, reason), count in dropped.items():
            self._give_up(known.get(key), reason, count)

    async def _serve(self, to: Destination, bell: asyncio.Event) -> None:
        try:
            while True:
                bell.clear()
                seconds: float = POLL_SECONDS
                async with _surviving():
                    seconds = min(await self.deliver_next(to), seconds)
                if seconds >= POLL_SECONDS:
                    await to.rest()
                with suppress(TimeoutError):
                    async with asyncio.timeout(seconds):
                        await bell.wait()
        finally:
            await to.rest()

    async def _keep_bounded(self) -> None:
        while True:
            await asyncio.sleep(TRIM_SECONDS)  # first, so that all gets a try after a long stop
            async with _surviving():
                await asyncio.to_thread(self.trim)

    def _fail(self, to: Destination, lease: Lease, reason: str) -> None:
        self.failed[to] += 1
        if lease.attempts.bit_count() == 1:  # ever more rarely, or an outage would fill the log
            fields = {"destination": to.number, "attempts": lease.attempts}
            logger.warning("cannot notify %s: %s", str(to), reason, extra={"fields": fields})
        now = self._clock()
        if now - lease.created > MAX_AGE_SECONDS:
            self.backlog.remove(lease)
            self._give_up(to, "expired", 1)
        else:
            seconds = min(FIRST_RETRY_SECONDS * 2 ** (lease.attempts - 1), MAX_RETRY_SECONDS)
            self.backlog.postpone(lease, now + seconds)

    def _give_up(self, to: Destination | None, reason: str, count: int) -> None:
        self.dropped[reason] += count
        name = str(to or "a destination that this replica lacks")
        fields = {"destination": to and to.number, "reason": reason, "count": count}
        logger.error(
            "gave up on %d of the notifications for %s: %s",
            *(count, name, REASONS[reason]),
            extra={"fields": fields},
        )


def _reason(to: Destination, error: Exception) -> str:
    if isinstance(error, TimeoutError):
        return f"it had not answered after {to.seconds:g} s"
    return str(error) if isinstance(error, DeliveryError) else type(error).__name__


@asynccontextmanager
async def _surviving() -> AsyncIterator[None]:
    try:
        yield
    except StoreError:
        pass  # the store has logged why
    except Exception:
        logger.exception("the outbox failed")
