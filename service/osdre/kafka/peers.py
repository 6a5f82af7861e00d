"""How consumers that share a topic keep together in the rows' time.

A monitor judges a period as soon as some rows of the next one have come. So no consumer may begin
a period while another still has rows of the one before. Each stores a `Position` for its
partitions, which says how far the others may go. The partition with the earliest row can always go
on, so they never all wait.

A partition that has nothing unread holds no one back. That is asked of Kafka, and not of the
partition's consumer, whose word would be out of date once it had died.
"""

import logging
import math
import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass

from osdre.errors import UnreachableError
from osdre.kafka.merge import MAX_BATCH_ROWS, Bound, Merge, Partition
from osdre.profiles.periods import Periods
from osdre.schemas.offsets import Offsets, Position

Ends = Callable[[list[int]], dict[int, int]]
"""Gives the offset after the newest message of each of some partitions."""

_HOLDS_ALL = Bound(time=-math.inf, arrival=-math.inf)
_DOUBT_SECONDS = 10
"""So often, Kafka is asked again for ends that have not been reached, in case they have fallen."""

logger = logging.getLogger("osdre")


def position(partition: Partition, periods: Periods) -> Position:
    """How far other consumers may go, for all that this partition has yet to send.

    That is to the end of its next row's period. In a backlog it is also no more than a batch
    ahead, or the monitor's clock could end a large period while one consumer is still deep in it.
    """
    keys = partition.keys()
    if len(keys):
        first, last = float(keys[0]), float(keys[:MAX_BATCH_ROWS][-1])
    else:
        # A last row from the future says nothing of the rows that will follow it.
        first = last = min(float(partition.sent), time.time())
    if not math.isfinite(first):
        return Position(partition.unsent, None)
    period_end = periods.bounds(periods.number(first))[1]
    until = max(math.nextafter(period_end, -math.inf), first)
    has_backlog = not partition.is_at_end or len(keys) > MAX_BATCH_ROWS
    return Position(partition.unsent, min(until, last) if has_backlog else until)


@dataclass
class _Peer:
    """A partition that another consumer reads. Moments are those of the monotonic clock."""

    bound: Bound = _HOLDS_ALL
    read: int = 0
    """The offset before which the monitor has all of its rows."""
    end: int | None = None
    """Where it ended when Kafka was last asked."""
    asked_at: float = -math.inf
    grown_at: float = -math.inf
    """When that end was first seen."""

    @property
    def is_behind(self) -> bool:
        return self.end is not None and self.read < self.end


class Peers:
    """The partitions that other consumers read, and how far they let this one go."""

    def __init__(self, numbers: Iterable[int], ends: Ends, wait: float) -> None:
        self._peers = {number: _Peer() for number in numbers}
        self._ends, self._wait = ends, wait
        self._doubted_at = -math.inf

    def __len__(self) -> int:
        return len(self._peers)

    @property
    def bounds(self) -> list[Bound]:
        return [peer.bound for peer in self._peers.values()]

    def awaited(self, merge: Merge) -> list[int]:
        """The partitions that some of the rows in `merge` may be waiting for."""
        needed = merge.needed_bound()
        return [
            number
            for number, peer in self._peers.items()
            if peer.bound.time < needed.time and peer.bound.arrival < needed.arrival
        ]

    def follow(self, stored: Offsets, merge: Merge, now: float) -> bool:
        """Learn how far the others have come. True if any has gone on in the rows' time."""
        has_moved = False
        for number, peer in self._peers.items():
            offset, until = stored.positions.get(number, Position(0, None))
            until = -math.inf if until is None else until
            has_moved |= until > peer.bound.time
            peer.read = max(offset, stored.next.get(number, 0))
            peer.bound = peer.bound._replace(time=until)
            self._note_if_caught_up(peer)
        asked = self.awaited(merge)
        if now >= self._doubted_at + _DOUBT_SECONDS:
            self._doubted_at = now
        else:
            asked = [number for number in asked if not self._peers[number].is_behind]
        if asked:
            self._ask_for_ends(asked, now)
        return has_moved

    def _ask_for_ends(self, numbers: list[int], now: float) -> None:
        try:
            ends = self._ends(numbers)
        except UnreachableError as error:
            logger.warning("Waiting for other consumers' partitions: %s", error)
            return
        for number, end in ends.items():
            peer = self._peers[number]
            if peer.end is not None and peer.read < peer.end <= end:
                continue  # an end that kept moving on might never be reached
            if end != peer.end:
                peer.end, peer.grown_at = end, now
            peer.asked_at = now
            self._note_if_caught_up(peer)

    def _note_if_caught_up(self, peer: _Peer) -> None:
        """Once the monitor has all that a partition held, rows from before then are free of it.

        Unless it had long been quiet, they first give its producers `wait` seconds.
        """
        if peer.end is None or peer.is_behind:
            return
        is_quiet = peer.asked_at - peer.grown_at >= self._wait
        arrival = peer.asked_at if is_quiet else peer.asked_at - self._wait
        peer.bound = peer.bound._replace(arrival=max(arrival, peer.bound.arrival))
