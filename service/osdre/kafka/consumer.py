"""The loop that reads a topic and hands its rows to a `Sender`.

The monitor's store holds the offsets, and takes a batch only if it follows on from them. So each
message counts once, even while two consumers both take a partition for theirs.

For windows of time, each consumer reads the partitions that the group gives it, and keeps pace with
its `Peers`. Windows of rows need all rows in order, which only one reader can give. Then whoever
has partition 0 reads all partitions, and the others stand by.
"""

import logging
import math
import time
from collections import defaultdict
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from confluent_kafka import (
    TIMESTAMP_NOT_AVAILABLE,
    Consumer,
    KafkaError,
    KafkaException,
    TopicPartition,
)

from osdre.client import Client
from osdre.errors import InputError, OsdreError, UnreachableError
from osdre.kafka.decoding import Avro
from osdre.kafka.merge import MAX_BATCH_ROWS, Merge
from osdre.kafka.messages import Message
from osdre.kafka.peers import Peers, position
from osdre.kafka.resuming import correction, first_progress, verifiable
from osdre.kafka.sender import STRAY_MESSAGES, Sender
from osdre.kafka.topic import Topic, connect
from osdre.profiles.periods import Periods
from osdre.schemas.offsets import Fingerprint, Position
from osdre.tables.messages import quoted

_POLL_SECONDS = 0.2
_FIRST_PAUSE_SECONDS = 0.005
"""Before it looks again whether other consumers have gone on. It doubles while none has."""
_LOOK_SECONDS = 1
"""Between two looks at the other consumers' offsets, while no row waits for them."""
_MAX_HELD_CELLS, _MAX_HELD_BYTES = 2_000_000, 256 * 2**20
"""Of the rows that wait for other partitions. Past its share, a partition is not read."""
_LEAST_HELD_ROWS = 10
"""It takes some rows to tell how far a partition's time has come."""
_DEFAULTS = {
    "enable.metrics.push": False,
    "session.timeout.ms": 10_000,  # for so long, a dead consumer holds the others back
}
_FIXED = {
    "auto.offset.reset": "error",  # or lost messages would be passed over in silence
    "enable.auto.commit": False,
    "enable.partition.eof": True,
    "partition.assignment.strategy": "range",
}

logger = logging.getLogger("osdre")


class Relay:
    """Sends one topic to one monitor."""

    def __init__(
        self,
        client: Client,
        monitor: str,
        topic: str,
        options: Mapping[str, Any],
        wait: float,
        avro: Avro | None = None,
        *,
        one_reader: bool = False,
    ) -> None:
        """With `one_reader`, partitions are not shared even for windows of time."""
        self._monitor, self._wait, self._one_reader = monitor, wait, one_reader
        self.sender = Sender(client, monitor, topic, avro)
        self._assignment: set[int] = set()
        """The partitions that the group has given this consumer."""
        self._is_sharing = self._should_share
        self._merge: Merge | None = None
        """None while reading has yet to start, or to start anew, from the monitor's offsets."""
        self._expected: dict[int, Fingerprint] = {}
        """Each partition's last stored row, until it has been read again."""
        self._remade: set[int] = set()
        self._paused: set[int] = set()
        self._stuck_since = time.monotonic()
        """When anything but unreadable messages last came."""
        self._starts_at_end = options.get("auto.offset.reset") in ("latest", "largest", "end")
        config = {**_DEFAULTS, "group.id": f"osdre-{monitor}", **options, **_FIXED}
        self._kafka, self._topic = connect(config), Topic(topic, config)
        self._peers = Peers((), self._topic.ends, wait)
        self._looked_at, self._pause = -math.inf, _FIRST_PAUSE_SECONDS

    def run(self, *, until_end: bool) -> None:
        """With `until_end` it returns once every partition has been sent up to its end."""
        try:
            self._topic.partitions()  # a wrong broker or topic is an error, and no endless wait
            self._kafka.subscribe(
                [self._topic.name], on_assign=self._assigned, on_revoke=self._revoked
            )
            is_done = False
            while not is_done:
                try:
                    is_done = self._step(until_end)
                except OsdreError as error:
                    if error.code != "offsets_moved":
                        raise
                    self._merge, self._remade = None, set()
        finally:
            self._kafka.close()
            self._topic.close()

    def _step(self, until_end: bool) -> bool:
        """Read some messages, and send the rows that are due. True once the work is done."""
        self._follow_settings()
        if self._is_reader and self._merge is None:
            self._start()
        self._poll()
        if (merge := self._merge) is None:
            return False
        is_at_end = all(each.is_at_end for each in merge.partitions.values())
        is_ending, before = until_end and is_at_end, dict(self.sender.stored)
        self._follow_peers(merge)
        has_more = True
        while has_more:
            taken = merge.take(math.inf if is_ending else time.monotonic(), self._peers.bounds)
            has_more = bool(taken.rows) and merge.has_rows
            is_done = is_ending and not merge.has_rows
            self.sender.send(taken, self._positions(merge), is_last=is_done)
        if any(self.sender.stored[number] != before[number] for number in merge.partitions):
            self._commit(merge)
        if self.sender.stored != before or merge.has_rows or not self.sender.unreadable:
            self._stuck_since = time.monotonic()
        if is_at_end:
            self._check_readable(is_done)
        self._hold_back(merge)
        return is_done

    @property
    def _should_share(self) -> bool:
        return self.sender.reader.settings.has_windows_of_time and not self._one_reader

    @property
    def _is_reader(self) -> bool:
        return bool(self._assignment) if self._is_sharing else 0 in self._assignment

    def _follow_settings(self) -> None:
        """A change in the monitor's kind of windows changes who reads which partitions."""
        self.sender.refresh()
        if self._is_sharing != self._should_share:
            self._is_sharing = self._should_share
            if self._assignment:
                self._change_part()

    def _follow_peers(self, merge: Merge) -> None:
        """Learn how far other consumers have come, if rows wait for that or it has been a while."""
        now = time.monotonic()
        is_due = self._peers and now >= self._looked_at + _LOOK_SECONDS
        if is_due or self._peers.awaited(merge):
            has_moved = self._peers.follow(self.sender.look(merge.partitions), merge, now)
            self._pause = _FIRST_PAUSE_SECONDS if has_moved else min(2 * self._pause, _POLL_SECONDS)
            self._looked_at = now

    def _positions(self, merge: Merge) -> dict[int, Position]:
        """Those of its own partitions, if there is any other consumer to be told."""
        periods = Periods.of(self.sender.reader.settings)
        if not (self._peers and periods):
            return {}
        return {number: position(each, periods) for number, each in merge.partitions.items()}

    def _check_readable(self, is_done: bool) -> None:
        """Stop if the topic ends in unreadable messages, and no rows come."""
        runs = list(self.sender.unreadable.values())
        count = sum(run.count for run in runs)
        has_waited = time.monotonic() >= self._stuck_since + self._wait
        if (is_done and runs) or (count >= STRAY_MESSAGES and has_waited):
            raise InputError(
                f"{quoted(self._topic.name)} ends in {count:,} messages that are not rows, so the "
                f"offsets stay before them; the first is at {runs[0].cause}"
            )

    def _assigned(self, _: Consumer, own: list[TopicPartition]) -> None:
        self._assignment = {each.partition for each in own}
        self._change_part()

    def _revoked(self, _: Consumer, __: list[TopicPartition]) -> None:
        self._merge, self._assignment, self._remade = None, set(), set()

    def _change_part(self) -> None:
        """Stop reading, and say what this consumer will do from now on."""
        self._kafka.assign([])
        self._merge, self._remade = None, set()
        topic, monitor = quoted(self._topic.name), quoted(self._monitor)
        if not self._is_reader:
            logger.info("Standing by, while another consumer reads %s", topic)
        elif self._is_sharing:
            numbers = ", ".join(map(str, sorted(self._assignment)))
            logger.info("Reading %s (partitions: %s), for the monitor %s", topic, numbers, monitor)
        else:
            logger.info("Reading %s, for the monitor %s", topic, monitor)

    def _start(self) -> None:
        """Read on from the monitor's offsets, once they have been brought within the topic."""
        # The offsets are always read first. If other consumers took them past extents that were
        # read before, the topic would seem to have been made anew.
        topic = self._topic
        stored, extents = self.sender.start(), topic.extents()
        if not stored.next:
            self.sender.move(first_progress(topic.name, extents, starts_at_end=self._starts_at_end))
            stored, extents = self.sender.start(), topic.extents()
        while progress := correction(topic.name, stored, extents, self._remade):
            self.sender.move(progress)
            if progress.is_remade:
                logger.warning("The topic was made anew, and is read from its beginning")
            if progress.lost:
                logger.warning("%s messages expired before they were read", f"{progress.lost:,}")
            stored, extents, self._remade = self.sender.start(), topic.extents(), set()
        own = {
            number: extent
            for number, extent in extents.items()
            if number in self._assignment or not self._is_sharing
        }
        self._peers = Peers(extents.keys() - own.keys(), topic.ends, self._wait)
        self._expected = verifiable(stored, own)
        offsets = {number: stored.next[number] for number in own}
        starts = offsets | {number: last.offset for number, last in self._expected.items()}
        places = [TopicPartition(topic.name, *place) for place in starts.items()]
        self._kafka.assign(places)
        self._kafka.resume(places)
        now = self._stuck_since = time.monotonic()
        self._merge, self._paused = Merge(offsets, self._wait, now), set()

    def _poll(self) -> None:
        most = min(MAX_BATCH_ROWS, _MAX_HELD_CELLS // 4 // len(self.sender.reader.model.columns))
        is_held = self._merge is not None and self._peers.awaited(self._merge)
        seconds = self._pause if is_held else _POLL_SECONDS
        events: list[Any] = self._kafka.consume(max(most, 1), seconds)
        if (merge := self._merge) is None:
            return
        messages, ends, is_out_of_range = _sorted_out(events)
        self._remade = {number for number, own in messages.items() if self._differs(number, own[0])}
        if self._remade or is_out_of_range:
            self._merge = None
            return
        now = time.monotonic()
        for number, own in messages.items():
            partition = merge.partitions[number]
            if unread := [each for each in own if each.offset >= partition.next]:
                partition.add(self.sender.reader(unread), now)
        for number, offset in ends.items():
            merge.partitions[number].reach_end(offset, now)

    def _differs(self, partition: int, first: Message) -> bool:
        """Whether another message is where the last stored one was. Compaction may leave none."""
        expected = self._expected.pop(partition, None)
        if expected is None or expected.offset != first.offset:
            return False
        return expected != first.fingerprint

    def _hold_back(self, merge: Merge) -> None:
        most_rows = _MAX_HELD_CELLS // len(self.sender.reader.model.columns)
        full = set()
        for number, each in merge.partitions.items():
            share = max(len(each.rows) / most_rows, each.size / _MAX_HELD_BYTES)
            if len(each.rows) > _LEAST_HELD_ROWS and share > 1 / len(merge.partitions):
                full.add(number)
        for change, numbers in (
            (self._kafka.pause, full - self._paused),
            (self._kafka.resume, self._paused - full),
        ):
            if numbers:
                change([TopicPartition(self._topic.name, number) for number in numbers])
        self._paused = full

    def _commit(self, merge: Merge) -> None:
        """The group's offsets are only for tools that show its lag."""
        with suppress(KafkaException):
            name, stored = self._topic.name, self.sender.stored
            places = [TopicPartition(name, number, stored[number]) for number in merge.partitions]
            self._kafka.commit(offsets=places, asynchronous=True)


def _sorted_out(events: list[Any]) -> tuple[dict[int, list[Message]], dict[int, int], bool]:
    """Messages by partition, the ends that were reached, and whether an offset is out of range."""
    messages: dict[int, list[Message]] = defaultdict(list)
    ends: dict[int, int] = {}
    is_out_of_range = False
    for event in events:
        if not (error := event.error()):
            messages[event.partition()].append(_message(event))
        elif error.code() == KafkaError._PARTITION_EOF:
            ends[event.partition()] = event.offset()
        elif error.code() == KafkaError._AUTO_OFFSET_RESET:
            is_out_of_range = True
        elif error.fatal():
            raise UnreachableError(f"Kafka has failed: {error.str()}")
        else:
            logger.warning("Kafka: %s", error.str())
    return messages, ends, is_out_of_range


def _message(event: Any) -> Message:
    kind, milliseconds = event.timestamp()
    has_time = kind != TIMESTAMP_NOT_AVAILABLE and milliseconds > 0
    return Message(event.offset(), event.value(), milliseconds / 1000 if has_time else math.nan)
