"""Rows of several partitions, in the order of their times, though some partitions lag."""

import math
from bisect import bisect_right
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from scipy.ndimage import median_filter

from osdre.arrays import Floats, forward_filled
from osdre.errors import OsdreError
from osdre.kafka.decoding import Record
from osdre.kafka.messages import Message, Read
from osdre.tables.limits import MAX_BODY_BYTES

_NEIGHBOURS = 9
"""A row's time is taken for the median of so many, since a few may be late or of a wrong clock."""
MAX_BATCH_ROWS = 8000
"""Each may close a window, and a monitor takes a batch of up to 10,000 windows."""
MAX_BATCH_BYTES = MAX_BODY_BYTES // 4
"""Of the messages. It leaves room for rows that are larger once they are decoded."""


class Row(NamedTuple):
    """A message that is a row."""

    partition: int
    message: Message
    record: Record
    time: float


class Taken(NamedTuple):
    """Rows that are due, with the offsets that they lead to and the messages skipped on the way."""

    rows: list[Row]
    next: dict[int, int]
    skipped: dict[tuple[int, int], OsdreError]


class Bound(NamedTuple):
    """Which rows need not wait for some partition. A row has to meet only one of the two."""

    time: float
    """Those that are due by this time of the rows."""
    arrival: float
    """Those that were read by this moment of the monotonic clock."""


@dataclass
class Partition:
    """What has been read of one partition, and not yet sent."""

    number: int
    next: int
    """The offset after the last that was read."""
    heard_at: float
    rows: list[Row] = field(default_factory=list)
    arrivals: list[float] = field(default_factory=list)
    skipped: dict[int, OsdreError] = field(default_factory=dict)
    latest: float = -math.inf
    """The time that it has reached."""
    sent: float = -math.inf
    """That of the last row that has left."""
    is_at_end: bool = False
    ended_at: float = -math.inf
    """When its end was last reached."""
    size: int = 0
    """The bytes of its rows' messages."""
    _times: Floats = field(default_factory=lambda: np.zeros(0))
    _keys: Floats | None = None
    """They are kept until more rows come, since a backlog may leave in many small batches."""

    @property
    def unsent(self) -> int:
        """The offset before which all rows have left."""
        return self.rows[0].message.offset if self.rows else self.next

    def add(self, read: Read, now: float) -> None:
        parts = zip(read.messages, read.records, read.times, strict=True)
        self.rows += [Row(self.number, *each) for each in parts]
        self.arrivals += [now] * len(read.messages)
        self.size += sum(message.size for message in read.messages)
        self._times, self._keys = np.concatenate([self._times, read.times]), None
        self.skipped |= read.skipped
        self.next, self.heard_at, self.is_at_end = read.next, now, False

    def remove(self, count: int) -> None:
        """Let its first `count` rows go."""
        keys = self.keys()
        self.sent, self._keys, self._times = keys[count - 1], keys[count:], self._times[count:]
        self.size -= sum(row.message.size for row in self.rows[:count])
        del self.rows[:count], self.arrivals[:count]

    def reach_end(self, offset: int, now: float) -> None:
        """Its end was at that offset. Markers of transactions may precede it, and rows follow."""
        self.ended_at, self.is_at_end = now, offset >= self.next
        self.next = max(self.next, offset)

    def keys(self) -> Floats:
        """When each row is due. They never fall, so that rows leave in the order of offsets."""
        if self._keys is None:
            times = forward_filled(np.r_[self.sent, self._times])
            smooth = median_filter(times, _NEIGHBOURS, mode="nearest")[1:]
            # A run from the future goes with the rows after it, if there are enough of those.
            believed = smooth[: -(_NEIGHBOURS // 2)]
            believed[:] = np.minimum.accumulate(believed[::-1])[::-1]
            self._keys = np.maximum.accumulate(smooth)
        return self._keys

    def rows_within(self, bound: Bound) -> int:
        """How many of its first rows meet that bound."""
        passed = int(self.keys().searchsorted(bound.time, side="right"))
        return max(passed, bisect_right(self.arrivals, bound.arrival))


class Merge:
    """A row waits until every partition has reached its time, or has had `wait` seconds."""

    def __init__(self, stored: dict[int, int], wait: float, now: float) -> None:
        self.partitions = {number: Partition(number, at, now) for number, at in stored.items()}
        self._wait = wait

    @property
    def has_rows(self) -> bool:
        return any(each.rows for each in self.partitions.values())

    def needed_bound(self) -> Bound:
        """The latest time and the latest arrival among the rows that wait."""
        holding = [each for each in self.partitions.values() if each.rows]
        return Bound(
            max((each.keys()[-1] for each in holding), default=-math.inf),
            max((each.arrivals[-1] for each in holding), default=-math.inf),
        )

    def take(self, now: float, others: Sequence[Bound] = ()) -> Taken:
        """The next batch. If it has rows, more may be due.

        `others` are the bounds of the partitions that other consumers read.
        """
        keys = {number: each.keys() for number, each in self.partitions.items() if each.rows}
        for number, own in keys.items():
            # The last few may be of a wrong clock. Those before them show how far it has come.
            doubted = 0 if self.partitions[number].is_at_end else _NEIGHBOURS // 2
            self.partitions[number].latest = own[max(len(own) - doubted - 1, 0)]
        bounds = [*self._bounds(now), *others]
        due: list[Row] = []
        order: list[Floats] = [np.zeros(0)]
        for number, own in keys.items():
            partition = self.partitions[number]
            count = min([len(own), MAX_BATCH_ROWS, *map(partition.rows_within, bounds)])
            due += partition.rows[:count]
            order.append(own[:count])
        places = np.argsort(np.concatenate(order), kind="stable")[:MAX_BATCH_ROWS]
        taken = Taken(_within_bytes([due[place] for place in places.tolist()]), {}, {})

        for number, count in Counter(row.partition for row in taken.rows).items():
            self.partitions[number].remove(count)
        for number, each in self.partitions.items():
            reached = taken.next[number] = each.unsent
            for offset in sorted(x for x in each.skipped if x < reached):
                taken.skipped[number, offset] = each.skipped.pop(offset)
        return taken

    def _bounds(self, now: float) -> list[Bound]:
        """Those of its own partitions. One that has been quiet for `wait` seconds has none."""
        bounds = []
        for each in self.partitions.values():
            if each.is_at_end and now - each.heard_at >= self._wait:
                continue
            ended_at = now if each.is_at_end else each.ended_at
            bounds.append(Bound(each.latest, ended_at - self._wait))
        return bounds


def _within_bytes(rows: list[Row]) -> list[Row]:
    """The first of those rows that fit in a batch, and at least one."""
    ends = np.cumsum([row.message.size for row in rows])
    return rows[: max(int(ends.searchsorted(MAX_BATCH_BYTES)), 1)]
