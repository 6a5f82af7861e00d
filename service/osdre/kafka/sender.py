"""Sends a topic's rows to a monitor, together with the offsets that they lead to."""

import logging
import time
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, replace
from itertools import islice
from typing import TypeVar

import pyarrow as pa

from osdre.client import Client, monitor_offsets, monitor_schema, send_messages
from osdre.connection import PASSING_STATUSES
from osdre.errors import MovedError, OsdreError
from osdre.kafka.decoding import Avro
from osdre.kafka.merge import Taken
from osdre.kafka.messages import Message, Reader
from osdre.schemas.offsets import Offsets, Position, Progress, SkippedMessage
from osdre.tables.messages import encodable, without_row

STRAY_MESSAGES = 20
"""So many unreadable messages with no row after them are a format, and no accidents."""
_SETTINGS_SECONDS = 10
_LOGGED_MESSAGES = 100
"""Of the unreadable messages in one batch, or in a run of them."""

Result = TypeVar("Result")

logger = logging.getLogger("osdre")


@dataclass
class Unreadable:
    """A run of one partition's messages that are not rows, and that its offset has not passed."""

    first: SkippedMessage
    cause: str
    """The first one's place and fault. It may quote a cell, and so is only for this process."""
    count: int = 0
    is_reported: bool = False


class Sender:
    """One monitor, as the consumer of one topic sees it. It waits while the service is down."""

    def __init__(self, client: Client, monitor: str, topic: str, avro: Avro | None) -> None:
        self._client, self._monitor, self._topic, self._avro = client, monitor, topic, avro
        self.stored: dict[int, int] = {}
        """The monitor's offsets, as far as this process knows."""
        self._positions: dict[int, Position] = {}
        """Likewise its partitions' positions."""
        self.unreadable: dict[int, Unreadable] = {}
        """For each partition that ends in such messages."""
        self.rows = self.skipped = 0
        self._read_settings()

    def refresh(self) -> None:
        """Follow changes to the monitor's model and settings."""
        if time.monotonic() > self._settings_at + _SETTINGS_SECONDS:
            self._read_settings()

    def start(self) -> Offsets:
        """Forget what was not stored, and give the monitor's offsets."""
        self.unreadable = {}
        return self.look(own=())

    def look(self, own: Collection[int]) -> Offsets:
        """The monitor's offsets. It is an error if another consumer has moved any of `own`."""
        found = _patiently(lambda: monitor_offsets(self._client, self._monitor, self._topic))
        if any(found.next.get(number) != self.stored[number] for number in own):
            raise MovedError("another consumer has moved this one's offsets; read on from those")
        self.stored, self._positions = dict(found.next), dict(found.positions)
        return found

    def move(self, progress: Progress) -> None:
        """Store offsets, with no rows."""
        self._post(self.reader.table([]), progress)

    def send(self, taken: Taken, positions: Mapping[int, Position], *, is_last: bool) -> None:
        """Send a batch, and report the messages that were not rows.

        `positions` are those of this consumer's partitions after it, if it shares the topic.
        """
        room = _LOGGED_MESSAGES - sum(run.count for run in self.unreadable.values())
        for place, error in islice(taken.skipped.items(), max(room, 0)):
            logger.warning("Skipped %s", _cause(*place, error))
        while True:
            try:
                return self._send(taken, positions, is_last)
            except OsdreError as error:
                if error.row is None:
                    raise
                # It is wrong only beside the others, or since the monitor has changed.
                row = taken.rows.pop(error.row)
                taken.skipped[row.partition, row.message.offset] = error
                logger.warning("Skipped %s", _cause(row.partition, row.message.offset, error))

    def _send(self, taken: Taken, positions: Mapping[int, Position], is_last: bool) -> None:
        """An offset passes unreadable messages if a row follows them, or if they are a few strays.

        So messages in a format that cannot be read are still there once the cause is mended.
        """
        last_rows = {row.partition: row.message for row in taken.rows}
        passed, trailing = self._runs(taken, last_rows)
        has_rows = bool(taken.rows or (is_last and self.rows))
        if has_rows and sum(run.count for run in trailing.values()) < STRAY_MESSAGES:
            passed, trailing = [*passed, *trailing.values()], {}
        reached = taken.next | {number: run.first.offset for number, run in trailing.items()}
        unreported = [run.first for run in (*passed, *trailing.values()) if not run.is_reported]
        # While rows go on coming, a partition that is stuck must not keep them all a replay.
        stuck = {n: run.first.offset for n, run in trailing.items() if run.is_reported}
        moving = {n for n, offset in reached.items() if offset != self.stored[n]}
        moving |= {n for n, position in positions.items() if position != self._positions.get(n)}
        progress = Progress(
            topic=self._topic,
            moves={n: (self.stored[n], reached[n]) for n in moving},
            positions={n: positions[n] for n in moving & positions.keys()},
            last={number: message.fingerprint for number, message in last_rows.items()},
            history=stuck if taken.rows else {},
            skipped=sum(run.count for run in passed),
            first_skipped=unreported[0] if unreported else None,
        )
        if progress.moves or unreported:
            records, times = [row.record for row in taken.rows], [row.time for row in taken.rows]
            self._post(self.reader.table(records, times), progress)
        self.unreadable = {n: replace(run, is_reported=True) for n, run in trailing.items()}

    def _runs(
        self, taken: Taken, last_rows: dict[int, Message]
    ) -> tuple[list[Unreadable], dict[int, Unreadable]]:
        """The unreadable messages before each partition's last row, and those after it."""
        passed = {n: replace(run) for n, run in self.unreadable.items() if n in last_rows}
        trailing = {n: replace(run) for n, run in self.unreadable.items() if n not in last_rows}
        for (number, offset), error in sorted(taken.skipped.items()):
            is_passed = number in last_rows and offset < last_rows[number].offset
            runs = passed if is_passed else trailing
            if number not in runs:
                column = error.column and encodable(error.column)
                first = SkippedMessage(
                    partition=number, offset=offset, code=error.code, column=column
                )
                runs[number] = Unreadable(first, _cause(number, offset, error))
            runs[number].count += 1
        return list(passed.values()), trailing

    def _post(self, table: pa.Table, progress: Progress) -> None:
        _patiently(lambda: send_messages(self._client, self._monitor, table, progress))
        self.stored |= {number: offset for number, (_, offset) in progress.moves.items()}
        self._positions |= progress.positions
        self.rows += len(table)
        self.skipped += progress.skipped

    def _read_settings(self) -> None:
        client, name = self._client, self._monitor
        self.reader = _patiently(
            lambda: Reader(monitor_schema(client, name), client.monitor(name), self._avro)
        )
        self._settings_at = time.monotonic()


def _cause(partition: int, offset: int, error: OsdreError) -> str:
    return f"partition {partition}, offset {offset}: {without_row(error)}"


def _patiently(request: Callable[[], Result]) -> Result:
    while True:
        try:
            return request()
        except OsdreError as error:
            if error.status not in PASSING_STATUSES:
                raise
            logger.warning("Waiting for the service: %s", error)
            time.sleep(1)
