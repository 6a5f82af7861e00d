"""Rows of several partitions, in the order of their times, though some partitions lag."""

import math
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
from scipy.ndimage import median_filter

from osdre.arrays import Floats, Ints, forward_filled
from osdre.kafka.messages import Read, Record

_NEIGHBOURS = 9
"""A row's time is taken for the median of so many, since a few may be late or of a wrong clock."""


class Taken(NamedTuple):
    """Rows that are due, with the offsets that they lead to and the messages skipped on the way."""

    records: list[Record]
    times: list[float]
    sources: list[tuple[int, int]]
    """The partition and the offset of each."""
    next: dict[int, int]
    skipped: dict[tuple[int, int], str]


@dataclass
class Partition:
    """What has been read of one partition, and not yet sent."""

    next: int | None
    """The offset after the last that was read."""
    heard_at: float
    offsets: list[int] = field(default_factory=list)
    records: list[Record] = field(default_factory=list)
    times: list[float] = field(default_factory=list)
    arrivals: list[float] = field(default_factory=list)
    skipped: dict[int, str] = field(default_factory=dict)
    latest: float = -math.inf
    """The time that it has reached."""
    sent: float = -math.inf
    """That of the last row that has left."""
    is_at_end: bool = False
    ended_at: float = -math.inf
    """When its end was last reached."""

    def add(self, read: Read, now: float) -> None:
        self.offsets += read.offsets
        self.records += read.records
        self.times += read.times
        self.arrivals += [now] * len(read.offsets)
        self.skipped |= read.skipped
        self.next = max([*read.offsets[-1:], *read.skipped]) + 1
        self.heard_at, self.is_at_end = now, False

    def keys(self) -> Floats:
        """When each row is due. They never fall, so that rows leave in the order of offsets."""
        times = forward_filled(np.array([self.sent, *self.times]))
        smooth = median_filter(times, _NEIGHBOURS, mode="nearest")[1:]
        # A run from the future goes with the rows after it, if there are enough of those.
        believed = smooth[: -(_NEIGHBOURS // 2)]
        believed[:] = np.minimum.accumulate(believed[::-1])[::-1]
        return np.maximum.accumulate(smooth)


class Merge:
    """A row waits until every partition has reached its time, or has had `wait` seconds."""

    def __init__(self, stored: dict[int, int | None], wait: float, now: float) -> None:
        self.partitions = {number: Partition(offset, now) for number, offset in stored.items()}
        self._wait = wait

    def take(self, now: float, *, is_dated: bool) -> Taken:
        keys = {n: p.keys() for n, p in self.partitions.items() if p.offsets}
        for number, own in keys.items():
            # The last few may be of a wrong clock. Those before them show how far it has come.
            doubted = 0 if self.partitions[number].is_at_end else _NEIGHBOURS // 2
            self.partitions[number].latest = own[max(len(own) - doubted - 1, 0)]
        taken, order = Taken([], [], [], {}, {}), []
        for number, each in self.partitions.items():
            count = len(each.offsets)
            if count and is_dated:
                count = self._due(each, keys[number], now)
            if count:
                each.sent = keys[number][count - 1]
                order.append(keys[number][:count] if is_dated else each.arrivals[:count])
            taken.records.extend(each.records[:count])
            taken.times.extend(each.times[:count])
            taken.sources.extend((number, offset) for offset in each.offsets[:count])
            del (
                each.offsets[:count],
                each.records[:count],
                each.times[:count],
                each.arrivals[:count],
            )
            if (reached := each.offsets[0] if each.offsets else each.next) is not None:
                taken.next[number] = reached
                for offset in sorted(x for x in each.skipped if x < reached):
                    taken.skipped[number, offset] = each.skipped.pop(offset)
        places = np.argsort(np.concatenate([[], *order]), kind="stable")
        for parts in taken.records, taken.times, taken.sources:
            _reorder(parts, places)
        return taken

    def _due(self, own: Partition, keys: Floats, now: float) -> int:
        count = len(keys)
        for other in self.partitions.values():
            if other.is_at_end and now - other.heard_at >= self._wait:
                continue
            ended_at = now if other.is_at_end else other.ended_at
            passed = int(keys.searchsorted(other.latest, side="right"))
            waited = int(np.searchsorted(own.arrivals, ended_at - self._wait, side="right"))
            count = min(count, max(passed, waited))
        return count


def _reorder(items: list[Any], places: Ints) -> None:
    items[:] = [items[i] for i in places]
