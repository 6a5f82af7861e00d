"""A monitor's own code, run over a table of the past with no server and no store."""

import time
from collections import deque
from collections.abc import Iterable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress

from pydantic import ValidationError

from osdre.engines.engine import Engine
from osdre.errors import InputError, bad_parameters
from osdre.monitors.chronology import OutOfOrderError, in_order, in_order_of_periods
from osdre.monitors.intake import Intake
from osdre.monitors.memory_store import MemoryStore
from osdre.monitors.mutes import check_mutes
from osdre.monitors.period_profiles import profiles_of_periods
from osdre.monitors.state import State
from osdre.monitors.stream import Stream, warnings_for
from osdre.monitors.windows.cutting import MAX_WINDOWS_PER_BATCH
from osdre.monitors.windows.placing import PlacedWindows, split
from osdre.preparation.prepare import warn
from osdre.profiles.periods import Periods, as_datetime
from osdre.profiles.profiler import WHOLE_ROWS
from osdre.schemas.backtests import Backtest
from osdre.schemas.monitors import MonitorSettings
from osdre.snapshots.details import BacktestDetails
from osdre.tables import TableLike, as_source
from osdre.tables.convert.calendar import DAY
from osdre.tables.convert.zones import zone_of
from osdre.tables.read.sources import Source
from osdre.tables.read.spark import Distributed

_PREFETCHED = 3


def backtest(engine: Engine, given: TableLike, options: Mapping[str, object]) -> Backtest:
    """What a monitor with those settings would hold after a replay of a table, and a flush."""
    settings, model = _settings(engine, options), engine.manifest
    source = as_source(given, model, model.reads())
    settings = _with_zone(settings, engine, source)
    warn(warnings_for(settings, engine, is_zone_assumed=not settings.gives_zone))
    if not settings.has_windows_of_time:
        return _Run(engine, settings).of_rows(_slices(source, engine, settings))
    if not isinstance(source, Distributed):
        with suppress(OutOfOrderError):
            return _Run(engine, settings).of_rows(_prefetched(_counted(source, engine, settings)))
    return _Run(engine, settings).of_profiles(source)


def _settings(engine: Engine, options: Mapping[str, object]) -> MonitorSettings:
    if options.get("timezone") is None:
        options = {name: value for name, value in options.items() if name != "timezone"}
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
    return settings.model_copy(update={"late_days": 0})  # since no row is, none need be kept for it


def _with_zone(settings: MonitorSettings, engine: Engine, source: Source) -> MonitorSettings:
    """Without `timezone`, the model's zone holds, as in a monitor, or else the table's."""
    settings, column = settings.with_default_zone(engine.manifest.timezone), engine.manifest.time
    # Spark labels times with its session's zone, which says nothing of the traffic.
    if settings.gives_zone or column is None or isinstance(source, Distributed):
        return settings
    return settings.with_default_zone(zone_of(next(source.pieces()), column))


def _slices(source: Source, engine: Engine, settings: MonitorSettings) -> Iterator[Intake]:
    for table in in_order(source, engine.manifest, settings):
        for start in range(0, len(table), MAX_WINDOWS_PER_BATCH):
            yield Intake.of(table.slice(start, MAX_WINDOWS_PER_BATCH), engine.manifest, settings)


def _counted(source: Source, engine: Engine, settings: MonitorSettings) -> Iterator[Intake]:
    """A table's pieces, with the totals that their windows are sure to need."""
    periods = Periods(settings.window_seconds or DAY, settings.timezone)
    for intake in in_order_of_periods(source, engine.manifest, settings):
        for group in split(periods.numbers(intake.times)):
            if group.rows > WHOLE_ROWS and isinstance(group.places, slice):
                intake.totals(group.places, engine.metrics)
        yield intake


def _prefetched(intakes: Iterator[Intake]) -> Iterator[Intake]:
    """The next few are made on another core, while a window is being judged."""
    with ThreadPoolExecutor(1) as pool:
        pending = deque(pool.submit(next, intakes, None) for _ in range(_PREFETCHED))
        while (intake := pending.popleft().result()) is not None:
            pending.append(pool.submit(next, intakes, None))
            yield intake


class _Run:
    """One monitor in memory, from its first row to its flush."""

    def __init__(self, engine: Engine, settings: MonitorSettings) -> None:
        self._engine, self._store, self._now = engine, MemoryStore(), time.time()
        version, created = engine.bundle.version, as_datetime(self._now)
        self._state = State(settings=settings, version=version, basis=version, created_at=created)

    def of_rows(self, intakes: Iterable[Intake]) -> Backtest:
        for intake in intakes:
            with self._stream() as stream:
                stream.ingest(intake, is_live=False)
        return self._result()

    def of_profiles(self, source: Source) -> Backtest:
        """The detector reads no rows here, so alarms come from windows alone."""
        for number, profile in profiles_of_periods(source, self._engine, self._state.settings):
            with self._stream() as stream:
                assert isinstance(stream.windows, PlacedWindows)
                stream.windows.take_profile(number, profile)
        return self._result()

    @contextmanager
    def _stream(self) -> Iterator[Stream]:
        stream = Stream(self._state, self._store, lambda _: self._engine, self._now)
        yield stream
        stream.finish()
        self._store.save(self._state, stream.changes)

    def _result(self) -> Backtest:
        with self._stream() as stream:
            stream.windows.flush(None)
        store, model = self._store, self._engine.manifest
        result = Backtest(
            windows=[window.with_latest(store.incidents) for window in store.windows.values()],
            alarms=list(store.alarms.values()),
            incidents=list(store.incidents.values()),
            timezone=self._state.settings.timezone,
        )
        readings = {id: list(own.values()) for id, own in store.readings.items()}
        details = BacktestDetails(
            bool(model.time), self._state.learning, model.outcome_labels, store.evidence, readings
        )
        return result._with_details(details)
