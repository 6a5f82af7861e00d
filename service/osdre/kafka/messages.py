"""Messages → rows. Whether one is a row does not depend on the others that came with it."""

import time
import zlib
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import chain
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from osdre.arrays import Floats
from osdre.errors import InputError, OsdreError, UnreadableError
from osdre.kafka.decoding import Avro, Record, decode
from osdre.model.manifest import Manifest
from osdre.model.mismatches import extra_columns
from osdre.monitors.intake import Intake
from osdre.rules.rulebook import Rulebook, needed_columns, reading_schema
from osdre.schemas.monitors import MonitorSettings
from osdre.schemas.offsets import SENT_AT, Fingerprint
from osdre.tables.messages import encodable, reading
from osdre.tables.names import fold
from osdre.tables.nested.flatten import flatten
from osdre.tables.nested.marks import of_records, with_name_only
from osdre.tables.nested.paths import Paths
from osdre.tables.read.folders import with_parents
from osdre.tables.read.formats.records import from_rows, to_column

_MAX_KEYS = 100
"""Of those that the model does not know. They are sent only so that the monitor can report them."""


class Message(NamedTuple):
    """One message of a partition, as Kafka gives it."""

    offset: int
    value: bytes | None
    time: float
    """Its timestamp in seconds, or NaN if it has none."""

    @property
    def size(self) -> int:
        return len(self.value or b"")

    @property
    def fingerprint(self) -> Fingerprint:
        return Fingerprint(self.offset, zlib.crc32(b"%a%b" % (self.time, self.value or b"")))


class Read(NamedTuple):
    """One partition's messages: those that are rows, and why the others are not."""

    messages: list[Message]
    records: list[Record]
    times: list[float]
    """By the model's time column or, if it has none, by Kafka's timestamps."""
    skipped: dict[int, OsdreError]
    next: int
    """The offset after all of them, tombstones too."""


@dataclass(frozen=True)
class Reader:
    """Reads messages as one monitor would."""

    model: Manifest
    settings: MonitorSettings
    avro: Avro | None = None

    def __call__(self, messages: Sequence[Message]) -> Read:
        read, rows = Read([], [], [], {}, messages[-1].offset + 1), []
        paths = Paths.of(self.model)
        for message in messages:
            try:
                record = decode(message.value, self.avro)
            except (InputError, UnreadableError) as error:
                read.skipped[message.offset] = error.with_traceback(None)
                continue
            if record is None:
                continue
            if not paths.has_any(record):
                problem = "it has none of the model's columns"
                read.skipped[message.offset] = InputError(problem, code="no_columns")
            else:
                rows.append((message, record))
        for part, times in self._usable(rows, read.skipped) if rows else ():
            read.messages.extend(message for message, _ in part)
            read.records.extend(record for _, record in part)
            sent_at = (message.time for message, _ in part)
            read.times.extend(times.tolist() if self.model.time else sent_at)
        return read

    def table(self, records: Sequence[Record], times: Sequence[float] | None = None) -> pa.Table:
        """A key that a message leaves out is a missing value, though all of these leave it out.

        `times` are those that were read before, each in whatever form its own message had.
        """
        model, keys = self.model, Counter(chain.from_iterable(records))
        ruled = Rulebook(self.settings.rules, model).others
        schema = reading_schema(model, self.settings.rules)
        reads = with_parents(needed_columns(model, self.settings.rules), schema)
        spelled = {fold(name): name for name in [*model.groups, model.time, *ruled] if name}
        if any(spelled.get(fold(key), key) != key and key not in model.groups for key in keys):
            records = [{spelled.get(fold(k), k): v for k, v in each.items()} for each in records]
            keys = Counter(chain.from_iterable(records))
        names = list(filter(reads, keys))
        if model.model_version:  # a key that the model lacks may be a version's own
            others = extra_columns([key for key, _ in keys.most_common() if not reads(key)], model)
            names += [key for key in others if key == encodable(key)][:_MAX_KEYS]
        with reading("it", "send valid text"):
            columns = [to_column([each.get(name) for each in records]) for name in names]
            table = (
                flatten(of_records(columns, names), schema)
                if records
                else from_rows([], list(model.groups), None)
            )
        if times is not None and model.time in table.column_names:
            table = table.drop_columns(model.time)
            table = table.append_column(model.time, self._stamps(np.array(times)))
        elif times is not None and not model.time:
            table = table.append_column(SENT_AT, pa.array(times, pa.float64()))
        known = {*names, *table.column_names, SENT_AT}
        for key in [key for key, _ in keys.most_common() if key not in known][:_MAX_KEYS]:
            has = np.array([each.get(key) is not None for each in records])
            table = with_name_only(table, encodable(key), has)
        return table

    def _stamps(self, times: Floats) -> pa.Array:
        """A monitor that refuses bad rows would refuse a gap among times, so that becomes now."""
        is_gap = np.isnan(times) & (self.settings.on_bad_rows == "keep")
        ticks = np.rint(1e6 * np.nan_to_num(times, nan=time.time())).astype(np.int64)
        return pa.array(ticks, pa.timestamp("us", "UTC"), mask=is_gap)

    def _usable(
        self, rows: list[tuple[Message, Record]], skipped: dict[int, OsdreError]
    ) -> Iterator[tuple[list[tuple[Message, Record]], Floats]]:
        """Rows that the monitor would refuse are found by halving."""
        try:
            intake = Intake.of(
                self.table([record for _, record in rows]), self.model, self.settings
            )
        except OsdreError as error:
            if len(rows) == 1:
                skipped[rows[0][0].offset] = error.with_traceback(None)
                return
            yield from self._usable(rows[: len(rows) // 2], skipped)
            yield from self._usable(rows[len(rows) // 2 :], skipped)
        else:
            yield rows, intake.times[intake.places.argsort()]
