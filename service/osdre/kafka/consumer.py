"""The loop that reads a topic and sends its rows.

The monitor's store holds the offsets, and takes a batch only if it follows on from them. Whoever
the group gives partition 0 reads all partitions, since only one reader can put them in the order
of time. The others stand by.
"""

import logging
import time
from collections import defaultdict
from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import Any, TypeVar

import pyarrow as pa
from confluent_kafka import (
    OFFSET_BEGINNING,
    Consumer,
    KafkaError,
    KafkaException,
    TopicPartition,
)

from osdre.client import Client, monitor_offsets, monitor_schema, send_messages
from osdre.client.connection import PASSING_STATUSES
from osdre.errors import InputError, OsdreError, UnreachableError
from osdre.kafka.merge import Merge, Taken
from osdre.kafka.messages import Reader
from osdre.schemas.offsets import Progress
from osdre.tables.messages import encodable, quoted, without_row

_POLL_SECONDS, _METADATA_SECONDS, _SETTINGS_SECONDS = 0.2, 20, 10
_MAX_HELD_CELLS = 2_000_000
"""Of the rows that wait for other partitions. Past its share, a partition is not read."""
_MAX_BATCH_ROWS = 10_000
_DEFAULTS = {"auto.offset.reset": "earliest", "enable.metrics.push": False}
_FIXED = {
    "enable.auto.commit": False,
    "enable.partition.eof": True,
    "partition.assignment.strategy": "range",
}

Result = TypeVar("Result")

logger = logging.getLogger("osdre")


class Relay:
    """Sends one topic to one monitor."""

    def __init__(
        self, client: Client, monitor: str, topic: str, options: Mapping[str, Any], wait: float
    ) -> None:
        self._client, self._monitor, self._topic, self._wait = client, monitor, topic, wait
        self._merge: Merge | None = None
        self._stored: dict[int, int] = {}
        self._paused: set[int] = set()
        self.rows = self.skipped = 0
        self._read_settings()
        config = {**_DEFAULTS, "group.id": f"osdre-{monitor}", **options, **_FIXED}
        self._starts_at_end = config["auto.offset.reset"] in ("latest", "largest", "end")
        try:
            self._kafka = Consumer(config, logger=logging.getLogger("osdre.kafka"))
        except (KafkaException, TypeError, ValueError) as error:
            raise InputError(f"a Kafka option is wrong: {_words(error)}") from error

    def run(self, *, until_end: bool) -> None:
        """With `until_end` it returns once every partition has been sent up to its end."""
        try:
            self._partitions()
            self._kafka.subscribe([self._topic], on_assign=self._assigned, on_revoke=self._revoked)
            while True:
                self._poll()
                if not (merge := self._merge):
                    continue
                is_done = until_end and all(each.is_at_end for each in merge.partitions.values())
                now = float("inf") if is_done else time.monotonic()
                taken = merge.take(now, is_dated=bool(self._reader.model.time))
                if not self._send(taken):
                    self._start(list(merge.partitions))
                elif is_done:
                    return
                else:
                    self._hold_back(merge)
        finally:
            self._kafka.close()

    def _partitions(self) -> list[int]:
        try:
            found = self._kafka.list_topics(self._topic, _METADATA_SECONDS).topics[self._topic]
        except KafkaException as error:
            raise UnreachableError(f"no answer from Kafka: {_words(error)}") from error
        if found.error:
            raise InputError(f"the topic {quoted(self._topic)} cannot be read: {found.error.str()}")
        return sorted(found.partitions)

    def _assigned(self, _: Consumer, own: list[TopicPartition]) -> None:
        if any(each.partition == 0 for each in own):
            self._start(self._partitions())
            logger.info(
                "Reading %s, for the monitor %s", quoted(self._topic), quoted(self._monitor)
            )
        else:
            self._kafka.assign([])
            logger.info("Standing by, while another consumer reads %s", quoted(self._topic))

    def _revoked(self, _: Consumer, __: list[TopicPartition]) -> None:
        self._merge = None

    def _start(self, partitions: list[int]) -> None:
        """From the monitor's offsets. A partition that has none is read from its beginning."""
        found = self._patiently(lambda: monitor_offsets(self._client, self._monitor, self._topic))
        self._stored = dict(found.next)
        if self._starts_at_end and not self._stored:  # or each restart would skip to a new end
            own = {number: TopicPartition(self._topic, number) for number in partitions}
            ends = {
                n: self._kafka.get_watermark_offsets(x, _METADATA_SECONDS)[1]
                for n, x in own.items()
            }
            self._post(self._reader.table([]), ends, [])
        known = {number: self._stored.get(number) for number in partitions}
        places = [
            TopicPartition(self._topic, number, OFFSET_BEGINNING if offset is None else offset)
            for number, offset in known.items()
        ]
        self._kafka.assign(places)
        self._kafka.resume(places)
        self._merge, self._paused = Merge(known, self._wait, time.monotonic()), set()

    def _poll(self) -> None:
        before, width = self._merge, len(self._reader.model.columns)
        most = min(_MAX_BATCH_ROWS, _MAX_HELD_CELLS // 4 // width)
        messages: list[Any] = self._kafka.consume(max(most, 1), _POLL_SECONDS)
        if not (merge := self._merge):
            return
        if before is not merge and messages:  # which may be from before it began anew
            self._start(list(merge.partitions))
            return
        values, ended, now = defaultdict(list), set(), time.monotonic()
        for each in messages:
            if not (error := each.error()):
                values[number := each.partition()].append((each.offset(), each.value()))
                ended.discard(number)
            elif error.code() == KafkaError._PARTITION_EOF:
                ended.add(number := each.partition())
                merge.partitions[number].ended_at = now
            elif error.fatal():
                raise UnreachableError(f"Kafka has failed: {error.str()}")
            else:
                logger.warning("Kafka: %s", error.str())
        if values and now > self._settings_at + _SETTINGS_SECONDS:
            self._read_settings()
        for number, own in values.items():
            merge.partitions[number].add(self._reader(own), now)
        for number in ended:
            merge.partitions[number].is_at_end = True

    def _hold_back(self, merge: Merge) -> None:
        share = _MAX_HELD_CELLS // len(self._reader.model.columns) // len(merge.partitions)
        full = {n for n, each in merge.partitions.items() if len(each.offsets) > max(share, 10)}
        for change, numbers in (
            (self._kafka.pause, full - self._paused),
            (self._kafka.resume, self._paused - full),
        ):
            if numbers:
                change([TopicPartition(self._topic, number) for number in numbers])
        self._paused = full

    def _send(self, taken: Taken) -> bool:
        """False if the monitor is no longer where this consumer knew it to be."""
        while taken.records or taken.skipped:
            skipped = [f"partition {n}, offset {x}: {why}" for (n, x), why in taken.skipped.items()]
            try:
                self._post(self._reader.table(taken.records, taken.times), taken.next, skipped)
                break
            except OsdreError as error:
                if error.code == "offsets_moved":
                    return False
                if error.row is None:
                    raise
                # It is wrong only beside the others, or since the monitor has changed.
                del taken.records[error.row], taken.times[error.row]
                taken.skipped[taken.sources.pop(error.row)] = without_row(error)
        return True

    def _post(self, table: pa.Table, reached: dict[int, int], skipped: list[str]) -> None:
        moves = {
            n: (self._stored.get(n), x) for n, x in reached.items() if x != self._stored.get(n)
        }
        why = encodable("".join(skipped[:1]))[:500]
        progress = Progress(topic=self._topic, moves=moves, skipped=len(skipped), reason=why)
        self._patiently(lambda: send_messages(self._client, self._monitor, table, progress))
        for words in skipped:
            logger.warning("Skipped %s", words)
        self._stored |= reached
        self.rows, self.skipped = self.rows + len(table), self.skipped + len(skipped)
        with suppress(KafkaException):  # they are only for tools that show a group's lag
            places = [TopicPartition(self._topic, n, x) for n, x in reached.items()]
            self._kafka.commit(offsets=places, asynchronous=True)

    def _read_settings(self) -> None:
        client, name = self._client, self._monitor
        self._reader = self._patiently(
            lambda: Reader(monitor_schema(client, name), client.monitor(name))
        )
        self._settings_at = time.monotonic()

    def _patiently(self, request: Callable[[], Result]) -> Result:
        while True:
            try:
                return request()
            except OsdreError as error:
                if error.status not in PASSING_STATUSES:
                    raise
                logger.warning("Waiting for the service: %s", error)
                time.sleep(1)


def _words(error: Exception) -> str:
    cause = error.args[0] if error.args else error
    return str(cause.str() if isinstance(cause, KafkaError) else cause)
