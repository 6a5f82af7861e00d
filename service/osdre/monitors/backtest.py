"""A monitor's own code, run over a table of the past with no server and no store."""

import time
from collections import defaultdict
from collections.abc import Iterator, Mapping

import numpy as np
from pydantic import ValidationError

from osdre.arrays import Ints
from osdre.engines.engine import Engine
from osdre.errors import InputError, bad_parameters
from osdre.monitors.chronology import in_order
from osdre.monitors.mutes import check_mutes
from osdre.monitors.periods import as_datetime
from osdre.monitors.state import State
from osdre.monitors.stream import MAX_WINDOWS_PER_BATCH, Stream, warnings_for
from osdre.preparation.prepare import warn
from osdre.profiles.batch import Batch
from osdre.schemas.backtests import Backtest
from osdre.schemas.incidents import Incident
from osdre.schemas.monitors import Alarm, MonitorSettings, Window
from osdre.snapshots.details import BacktestDetails
from osdre.snapshots.evidence import Evidence, Reading
from osdre.tables import TableLike, as_source
from osdre.tables.convert.labels import LabelIndex


def backtest(engine: Engine, given: TableLike, options: Mapping[str, object]) -> Backtest:
    try:
        settings = MonitorSettings.model_validate({"model": "", **options})
    except ValidationError as error:
        raise bad_parameters(error.errors()) from error
    engine.check_calibrated()
    if settings.window_seconds and not engine.manifest.time:
        raise InputError(
            "window_seconds needs rows with times, and this model has no time column; make it "
            "with --time, or give window_rows",
            code="bad_parameter",
        )
    check_mutes(settings.mute, engine)
    warn(warnings_for(settings, engine))
    model, now = engine.manifest, time.time()
    state = State(settings=settings, version=engine.bundle.version, created_at=as_datetime(now))
    store = _MemoryStore()
    for table in in_order(as_source(given, model, model.reads()), model, settings):
        for start in range(0, len(table), MAX_WINDOWS_PER_BATCH):
            stream = Stream(state, engine, store, now)
            stream.ingest(table.slice(start, MAX_WINDOWS_PER_BATCH), is_replay=True)
            store.save(stream)
    (stream := Stream(state, engine, store, now)).close_window("flush")
    store.save(stream)
    result = Backtest(
        windows=[window.with_latest(store.incidents) for window in store.windows],
        alarms=list(store.alarms.values()),
        incidents=list(store.incidents.values()),
    )
    details = BacktestDetails(
        bool(model.time), state.learning, model.outcome_labels, store.evidence, store.readings
    )
    return result._with_details(details)


class _MemoryStore:
    """What a store would hold of one monitor, but for the rows that it only retains."""

    def __init__(self) -> None:
        self.windows: list[Window] = []
        self.alarms: dict[int, Alarm] = {}
        self.incidents: dict[int, Incident] = {}
        self.evidence: dict[int, Evidence] = {}
        self.readings: dict[int, list[Reading]] = defaultdict(list)
        self._rows: dict[int, Batch] = {}
        self._blobs: dict[str, bytes] = {}

    def parts(self, start: int, end: int) -> Iterator[Batch]:
        for first, rows in self._rows.items():
            if first < end and start < first + len(rows):
                yield rows[max(start - first, 0) : end - first]

    def blob(self, key: str) -> bytes | None:
        return self._blobs.get(key)

    def early_labels(self, keys: Ints) -> LabelIndex:
        """A backtest's labels come with its rows."""
        return LabelIndex(keys[:0], np.zeros(0))

    def save(self, stream: Stream) -> None:
        state, changes = stream.state, stream.changes
        self._rows.setdefault(state.rows_seen - len(changes.rows), changes.rows)
        self._rows = {k: rows for k, rows in self._rows.items() if k + len(rows) > state.needed_row}
        self._blobs |= changes.history.blobs() if changes.history else {}
        self.windows += changes.windows
        self.alarms |= {alarm.row: alarm for alarm in changes.alarms}
        self.incidents |= changes.incidents
        self.evidence |= changes.evidence
        for id, reading in changes.readings:
            self.readings[id].append(reading)
