"""Giving a monitor labels that come apart from their rows."""

import time
from collections.abc import Callable

import numpy as np
import pyarrow as pa

from osdre.errors import BusyError, UnstartedError
from osdre.monitors import held_labels
from osdre.monitors.labels import keys_and_labels
from osdre.monitors.starting import Starter
from osdre.monitors.state import UNSTARTED
from osdre.monitors.store.repository import Repository
from osdre.monitors.writing import MonitorWriter
from osdre.profiles.profiler import as_sampling_keys
from osdre.schemas.columns import ColumnOptions
from osdre.schemas.monitors import Joined
from osdre.tables import Schema
from osdre.tables.convert.labels import (
    LabelIndex,
    id_keys,
    labels_schema,
    read_late_labels,
    usable_labels,
)

Read = Callable[[Schema | None], pa.Table]


class LateLabels(MonitorWriter):
    """The calls that join labels to a monitor's rows, by their ids."""

    def add_labels(self, name: str, read: Read) -> Joined:
        """Add labels. `read` gives their table, and runs outside the lock."""
        try:
            engine = self._warm(name)
        except UnstartedError:
            if held := self._hold_labels(name, read):
                return held
            engine = self._warm(name)
        schema = engine.manifest
        keys, labels = read_late_labels(read(labels_schema(schema)), schema)

        def work(repository: Repository) -> Joined:
            if repository.state.version != engine.bundle.version:
                raise BusyError("the monitor has just changed its model; try again")
            return self._join(name, repository, LabelIndex(keys, labels), schema)

        return self._write(name, work)

    def _hold_labels(self, name: str, read: Read) -> Joined | None:
        """Keep labels for a first baseline. There is no answer once the monitor has one."""
        columns = self.read(name, lambda it: it.state.settings.columns) or ColumnOptions()
        table = held_labels.spelled(read(held_labels.reading_schema(columns)), columns)
        ids = table.drop_null()[held_labels.ID]

        def work(repository: Repository) -> Joined | None:
            if repository.state.version != UNSTARTED:
                return None
            (starter := Starter(repository.state, repository, time.time())).hold_labels(table)
            self._save(name, repository, starter)
            return Joined(matched=0, unmatched=len(table), repeated=len(ids) - len(ids.unique()))

        return self._write(name, work)

    def _join_held(self, name: str, repository: Repository, held: pa.Table, schema: Schema) -> None:
        """Give a monitor that has just started its `held` labels. A bad one counts as missing."""
        if len(held) and schema.id and schema.label and schema.predictions:
            labels, _ = usable_labels(held[held_labels.LABEL], schema)
            self._join(name, repository, LabelIndex(id_keys(held[held_labels.ID]), labels), schema)

    def _join(self, name: str, repository: Repository, index: LabelIndex, schema: Schema) -> Joined:
        stream, book = self._stream(name, repository), repository.labels
        in_closed, in_open = np.zeros((2, len(index.keys)), bool)
        for group in book.matching(index):
            for window, waiting in group:
                stream.judge.labels.join(window, waiting, index)
                in_closed[index.among(waiting.keys)] = True
            book.rewrite(group)
        for part in stream.windows.waiting_rows():
            in_open[index.among(keys_and_labels(part.table, schema)[0])] = True
        may_come = as_sampling_keys(index.keys) < stream.windows.sampling_rate
        waits = in_open | (~in_closed & may_come)
        book.keep_early(index.keys[waits], index.labels[waits], in_open[waits])
        self._save(name, repository, stream)
        return Joined(**index.tally(in_closed | in_open))
