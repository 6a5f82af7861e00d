"""Delivery from the outbox: at least once, outside every transaction, each destination apart."""

import asyncio
import logging
import time
from collections import Counter
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, suppress

from osdre.errors import StoreError
from osdre.monitors.notifications.backlog import Backlog, Lease
from osdre.monitors.notifications.destination import DeliveryError, Destination, WithheldError
from osdre.monitors.notifications.outbox import Outbox
from osdre.monitors.notifications.store_watch import StoreWatch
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
WATCH_SECONDS = 0.25
"""Between looks at the store's fault, which costs nothing. Its probe may clear one in a second."""
UNREACHABLE_SECONDS = 60
"""A store that fails for so long has a fault, though it names none. A failover takes less."""
MAX_AGE_SECONDS = 86_400
"""Of an event that its destination finds fault with. One that meets an outage waits it out."""
MAX_PENDING = 10_000
"""For each destination."""
REMOVED_SECONDS = 3600
"""Untried for so long, a destination is no replica's. Time enough to undo a wrong rollout."""
REASONS = {
    "expired": "it has refused them, and they are a day old",
    "overflow": f"more than {MAX_PENDING:,} were waiting",
    "removed": "no replica has had its address or its name for an hour",
}

logger = logging.getLogger("osdre")


class Dispatcher:
    """Empties the outbox into this process's destinations, and keeps it bounded."""

    def __init__(
        self, database: Database, outbox: Outbox, clock: Callable[[], float] = time.time
    ) -> None:
        self.backlog, self.destinations = Backlog(database), outbox.destinations
        self._outbox, self._clock, self._started = outbox, clock, clock()
        self._database = database
        self._watch = StoreWatch(self.destinations, outbox.public_url, self._started)
        self._store_retries: dict[Destination, tuple[int, float]] = {}
        """The failed attempts to tell of the store's incident, and when the next is due."""
        self._failing: tuple[float, float] | None = None
        """The first and the last time that the outbox could not be read, since it last could."""
        self._paused: dict[Destination, float] = {}
        """Until when. The store has it too, for other replicas, if it can be written."""
        self.withheld: Counter[Destination] = Counter()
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
        if self.destinations:
            tasks.append(asyncio.create_task(self._keep_watch(ring)))
        try:
            yield
        finally:
            self._outbox.listeners.remove(ring)
            for task in tasks:
                task.cancel()
            await asyncio.wait(tasks)

    async def deliver_next(self, to: Destination) -> float:
        """Tries one notification, if one is due. Gives the seconds until it is worth calling."""
        if (pause := self._paused.get(to, 0) - self._clock()) > 0:
            return pause
        if await self._tell_of_store(to):
            return 0
        lease = await self._lease(to)
        if not isinstance(lease, Lease):
            return lease
        due = await self._attempt(to, lease.record, lease.attempts, lease.created)
        if due is None:
            await asyncio.to_thread(self.backlog.remove, lease)
            return 0
        await asyncio.to_thread(self.backlog.postpone, lease, due)
        # Or a dead destination would be tried for its whole backlog, without a pause.
        return FIRST_RETRY_SECONDS

    def watch_store(self) -> bool:
        """Looks at the store's health, and says whether there is news of it to deliver."""
        first, last = self._failing or (0, 0)
        unreachable = "out of reach" if last - first >= UNREACHABLE_SECONDS else None
        return self._watch.observe(self._database.fault or unreachable, self._clock())

    def trim(self) -> None:
        now, known = self._clock(), {to.key: to for to in self.destinations}
        # After all replicas have been down, the one with the address may be yet to start.
        tried = now - REMOVED_SECONDS if now - self._started > REMOVED_SECONDS else None
        names = [name for to in self.destinations for name in to.names]
        dropped = self.backlog.trim(now, known=known, names=names, most=MAX_PENDING, tried=tried)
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

    async def _keep_watch(self, ring: Callable[[], None]) -> None:
        while True:
            if self.watch_store():
                ring()
            await asyncio.sleep(WATCH_SECONDS)

    async def _tell_of_store(self, to: Destination) -> bool:
        """Tries the news of the store's incident, if any is due, and says whether it did."""
        news = self._watch.news_for(to)
        failures, due = self._store_retries.get(to, (0, 0))
        if news is None or due > self._clock():
            return False
        created = news.incident.end_time or news.incident.start_time
        retry = await self._attempt(to, news, failures + 1, created.timestamp())
        if retry is None:
            self._watch.settle(to, news)
            self._store_retries.pop(to, None)
        else:
            self._store_retries[to] = failures + 1, retry
        return True

    async def _lease(self, to: Destination) -> Lease | float:
        seconds = to.seconds + LEASE_MARGIN_SECONDS
        try:
            lease = await asyncio.to_thread(
                lambda: self.backlog.lease(to.key, self._clock(), seconds, to.names)
            )
        except StoreError:
            now = self._clock()
            self._failing = self._failing[0] if self._failing else now, now
            raise
        self._failing = None
        return lease

    async def _attempt(
        self, to: Destination, notification: Notification | str, attempts: int, created: float
    ) -> float | None:
        """Sends a notification, or its record. Gives the time at which to try again, if at all."""
        try:
            if isinstance(notification, str):
                notification = Notification.model_validate_json(notification)
            async with asyncio.timeout(to.seconds):
                await to.send(notification)
        except WithheldError as error:
            self.withheld[to] += 1
            fields = {"destination": to.number}
            logger.info("withheld from %s: %s", str(to), str(error), extra={"fields": fields})
        except Exception as error:
            return await self._fail(to, _as_delivery_error(to, error), attempts, created)
        else:
            self.delivered[to] += 1
        return None

    async def _fail(
        self, to: Destination, error: DeliveryError, attempts: int, created: float
    ) -> float | None:
        self.failed[to] += 1
        if attempts.bit_count() == 1:  # ever more rarely, or an outage would fill the log
            fields = {"destination": to.number, "attempts": attempts}
            logger.warning("cannot notify %s: %s", str(to), str(error), extra={"fields": fields})
        now = self._clock()
        if error.blames_event and now - created > MAX_AGE_SECONDS:
            self._give_up(to, "expired", 1)
            return None
        if pause := error.pause(now):
            self._paused[to] = now + pause
            with suppress(StoreError):
                await asyncio.to_thread(self.backlog.pause, to.key, now, now + pause)
        backoff: float = min(FIRST_RETRY_SECONDS * 2 ** (attempts - 1), MAX_RETRY_SECONDS)
        return now + max(backoff, pause)

    def _give_up(self, to: Destination | None, reason: str, count: int) -> None:
        self.dropped[reason] += count
        name = str(to or "a destination that this replica lacks")
        fields = {"destination": to and to.number, "reason": reason, "count": count}
        logger.error(
            "gave up on %d of the notifications for %s: %s",
            *(count, name, REASONS[reason]),
            extra={"fields": fields},
        )


def _as_delivery_error(to: Destination, error: Exception) -> DeliveryError:
    if isinstance(error, TimeoutError):
        return DeliveryError(f"it had not answered after {to.seconds:g} s")
    return error if isinstance(error, DeliveryError) else DeliveryError(type(error).__name__)


@asynccontextmanager
async def _surviving() -> AsyncIterator[None]:
    try:
        yield
    except StoreError:
        pass  # the store has logged why
    except Exception:
        logger.exception("the outbox failed")
