"""The rows of `score?monitor=`, on their way to that monitor."""

import time
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Self

import pyarrow as pa

from osdre.errors import OsdreError
from osdre.http.backlog import Backlog, Entry
from osdre.http.bodies import TableBody, dated
from osdre.model.manifest import Manifest
from osdre.monitors.parcels import deliver
from osdre.monitors.reading import Setup
from osdre.monitors.service import Monitors
from osdre.monitors.store.receipts import Receipt, key_of
from osdre.rules.rulebook import reading_schema
from osdre.tables.read.bodies import weight

MONITOR_HEADER = "Osdre-Monitor"


@dataclass(kw_only=True)
class ScoredRows(Entry):
    """A body that has been scored. It is read again for the monitor, after the answer has gone."""

    source, linger = "score", 0.2

    body: TableBody
    model: Manifest
    """The one that scored it."""
    key: str | None
    arrived: float

    @classmethod
    def of(cls, body: TableBody, model: Manifest, key: str | None) -> Self:
        size = weight(body.content, body.content_type.lower())
        return cls(size=size, body=body, model=model, key=key, arrived=time.time())

    def hand_over(self, backlog: Backlog, name: str) -> str:
        """Add it to a backlog, and give the value of `MONITOR_HEADER`."""
        backlog.add(name, self)
        fate = "queued" if self.outcome is None else "dropped"
        return f"{fate}; fault={backlog.faults[name]}" if name in backlog.faults else fate

    @classmethod
    def store(cls, monitors: Monitors, name: str, entries: Sequence[Self]) -> None:
        setup = monitors.read(name, partial(monitors.setup, name))
        for entry in entries:
            try:
                entry.table = entry._read(setup)
            except OsdreError as error:
                entry.table = error
            if entry.key:  # another body under the same key is other rows
                digest = Receipt.of(entry.key, entry.body.content).digest
                entry.receipt = key_of(entry.key, str(digest))
        deliver(monitors, name, entries)

    def _read(self, setup: Setup) -> pa.Table:
        """Columns that came without names have those of the model that scored them."""
        own = setup.model
        schema = own if own and own.names == self.model.names else self.model
        table = self.body.read(reading_schema(schema, setup.settings.rules))
        return dated(table, setup.time, self.arrived)
