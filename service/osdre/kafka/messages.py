"""JSON messages → rows. Whether one is a row does not depend on the others that came with it."""

import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from osdre.arrays import Floats
from osdre.errors import OsdreError
from osdre.model.manifest import Manifest
from osdre.monitors.intake import Intake
from osdre.schemas.monitors import MonitorSettings
from osdre.tables.messages import encodable, reading, without_row
from osdre.tables.names import fold
from osdre.tables.read.formats.json import parse_body
from osdre.tables.read.formats.records import from_rows

_MAX_KEYS = 100
"""Of those that the model does not know. They are sent only so that the monitor can report them."""

Record = dict[str, Any]


class Read(NamedTuple):
    """One partition's messages: those that are rows, and why the others are not."""

    offsets: list[int]
    records: list[Record]
    times: list[float]
    skipped: dict[int, str]


@dataclass(frozen=True)
class Reader:
    """Reads messages as one monitor would."""

    model: Manifest
    settings: MonitorSettings

    def __call__(self, messages: Sequence[tuple[int, bytes | None]]) -> Read:
        read, rows, known = Read([], [], [], {}), [], set(map(fold, self.model.groups))
        for offset, value in messages:
            try:
                record = parse_body(value or b"")
            except (ValueError, OsdreError):
                read.skipped[offset] = "it is not JSON" if value else "it is empty"
                continue
            if not isinstance(record, dict):
                read.skipped[offset] = "it is not a JSON object"
            elif known.isdisjoint(record) and known.isdisjoint(map(fold, record)):
                read.skipped[offset] = "it has none of the model's columns"
            else:
                rows.append((offset, record))
        for part, times in self._usable(rows, read.skipped) if rows else ():
            read.offsets.extend(offset for offset, _ in part)
            read.records.extend(record for _, record in part)
            read.times.extend(times.tolist())
        return read

    def table(self, records: Sequence[Record], times: Sequence[float] | None = None) -> pa.Table:
        """A key that a message leaves out is a missing value, though all of these leave it out.

        `times` are those that were read before, each in whatever form its own message had.
        """
        model, keys = self.model, dict.fromkeys(key for record in records for key in record)
        reads = model.reads()
        spelled = {fold(name): name for name in [*model.groups, model.time] if name}
        if any(spelled.get(fold(key), key) != key and key not in model.groups for key in keys):
            records = [{spelled.get(fold(k), k): v for k, v in each.items()} for each in records]
            keys = dict.fromkeys(key for record in records for key in record)
        is_timed = times is not None and model.time in keys
        names = list(dict.fromkeys([*model.groups, *filter(reads, keys)]))
        names = [name for name in names if not (is_timed and name == model.time)]
        with reading("it", "send valid text"):
            cells = [[each.get(name) for name in names] for each in records]
            table = from_rows(cells, names, None, is_body=False)
        if is_timed:
            table = table.append_column(model.time, self._stamps(np.array(times)))
        known = set(table.column_names)
        for name in [encodable(key) for key in keys if key not in known][:_MAX_KEYS]:
            table = table.append_column(name, pa.nulls(len(records)))
        return table

    def _stamps(self, times: Floats) -> pa.Array:
        """A monitor that refuses bad rows would refuse a gap among times, so that becomes now."""
        is_gap = np.isnan(times) & (self.settings.on_bad_rows == "keep")
        ticks = np.rint(1e6 * np.nan_to_num(times, nan=time.time())).astype(np.int64)
        return pa.array(ticks, pa.timestamp("us", "UTC"), mask=is_gap)

    def _usable(
        self, rows: list[tuple[int, Record]], skipped: dict[int, str]
    ) -> Iterator[tuple[list[tuple[int, Record]], Floats]]:
        """Rows that the monitor would refuse are found by halving."""
        try:
            intake = Intake.of(
                self.table([record for _, record in rows]), self.model, self.settings
            )
        except OsdreError as error:
            if len(rows) == 1:
                skipped[rows[0][0]] = without_row(error)
                return
            yield from self._usable(rows[: len(rows) // 2], skipped)
            yield from self._usable(rows[len(rows) // 2 :], skipped)
        else:
            yield rows, intake.batch.times[intake.places.argsort()]
