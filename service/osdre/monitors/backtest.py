"""A monitor's own code, run over a table of the past with no server and no store."""

import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial

from pydantic import ValidationError

from osdre.engines.engine import Engine
from osdre.errors import InputError, bad_parameters
from osdre.monitors.chronology import OutOfOrderError, in_order, in_order_of_periods
from osdre.monitors.intake import Intake
from osdre.monitors.memory_monitor import Delivery, MemoryMonitor, PeriodProfile
from osdre.monitors.mutes import check_mutes
from osdre.monitors.period_profiles import profiles_of_periods
from osdre.monitors.planting.trials import Planter, sensitivity
from osdre.monitors.stream import warnings_for
from osdre.monitors.windows.cutting import MAX_WINDOWS_PER_BATCH
from osdre.monitors.windows.placing import split
from osdre.preparation.prepare import warn
from osdre.profiles.periods import Periods
from osdre.profiles.profiler import WHOLE_ROWS
from osdre.rules.sources import ruled_source
from osdre.schemas.backtests import Backtest
from osdre.schemas.monitors import MonitorSettings
from osdre.schemas.scope import table_name
from osdre.snapshots.details import BacktestDetails
from osdre.snapshots.scope import left_out_of, options_of
from osdre.tables import TableLike
from osdre.tables.convert.calendar import DAY
from osdre.tables.convert.zones import zone_of
from osdre.tables.read.sources import Source
from osdre.tables.read.spark import Distributed

_PREFETCHED = 3
_UNSAID = {"model", "late_days"}
"""The settings that a backtest fills in itself."""


def backtest(
    engine: Engine, given: TableLike, options: Mapping[str, object], plant_faults: bool = False
) -> Backtest:
    """What a monitor with those settings would hold after a replay of a table, and a flush."""
    settings, model = _settings(engine, options), engine.manifest
    source = ruled_source(given, model, settings.rules, model.categorical_names)
    settings = _with_zone(settings, engine, source)
    warn(notices := warnings_for(settings, engine, is_zone_assumed=not settings.gives_zone))
    result = _replayed(engine, settings, source, plant_faults)
    given_settings = settings.model_dump(mode="json", exclude_defaults=True, exclude=_UNSAID)
    counts = {"rules": len(settings.rules) or None, "mute": len(settings.mute) or None}
    return result._with_scope(
        table=table_name(given),
        options=options_of(model) | given_settings | counts,
        left_out=left_out_of(model),
        notices=[*model.diagnostics.warnings, *notices],
    )


def _replayed(
    engine: Engine, settings: MonitorSettings, source: Source, plant_faults: bool
) -> Backtest:
    if not settings.has_windows_of_time:
        return _run(engine, settings, lambda: _slices(source, engine, settings), plant_faults)
    if not isinstance(source, Distributed):
        with suppress(OutOfOrderError):
            pieces = partial(_counted, source, engine, settings)
            return _run(engine, settings, lambda: _prefetched(pieces()), plant_faults)
    profiles = [PeriodProfile(*each) for each in profiles_of_periods(source, engine, settings)]
    return _run(engine, settings, lambda: profiles, plant_faults)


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
    check_mutes(settings.mute, engine, rules=settings.rules)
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
    """A table's pieces, with the totals and the tests of rules that their windows will need."""
    periods = Periods(settings.window_seconds or DAY, settings.timezone)
    for intake in in_order_of_periods(source, engine.manifest, settings):
        for group in split(periods.numbers(intake.times)):
            if group.rows > WHOLE_ROWS and isinstance(group.places, slice):
                intake.totals(group.places, engine.metrics)
        if intake.ruled:
            intake.ruled.start_examining()
        yield intake


def _prefetched(intakes: Iterator[Intake]) -> Iterator[Intake]:
    """The next few are made on another core, while a window is being judged."""
    with ThreadPoolExecutor(1) as pool:
        pending = deque(pool.submit(next, intakes, None) for _ in range(_PREFETCHED))
        while (intake := pending.popleft().result()) is not None:
            pending.append(pool.submit(next, intakes, None))
            yield intake


def _run(
    engine: Engine,
    settings: MonitorSettings,
    history: Callable[[], Iterable[Delivery]],
    plant_faults: bool,
) -> Backtest:
    """One monitor, from its first row to its flush. To plant faults, the history is read again."""
    monitor, model = MemoryMonitor.new(engine, settings, time.time()), engine.manifest
    # Faults are planted in rows that have been cleaned, of which rules would say nothing true.
    new = MemoryMonitor.new(engine, settings.model_copy(update={"rules": []}), monitor.now)
    for delivery in history():
        monitor.take(delivery)
    monitor.flush()

    store, found, unplanted = monitor.store, [], []
    windows = [window.with_latest(store.incidents) for window in store.windows.values()]
    if plant_faults:
        planter = Planter(new, history(), windows)
        found, unplanted = sensitivity(planter.trials(), model), planter.warnings
        warn(unplanted)
    result = Backtest(
        windows=windows,
        alarms=list(store.alarms.values()),
        incidents=list(store.incidents.values()),
        timezone=settings.timezone,
        sensitivity=found,
    )
    readings = {id: list(own.values()) for id, own in store.readings.items()}
    details = BacktestDetails(
        has_times=bool(model.time),
        is_learning=monitor.state.learning,
        outcome_labels=model.outcome_labels,
        evidence=store.evidence,
        readings=readings,
        unplanted=unplanted,
    )
    return result._with_details(details)
