"""A history that is read window by window, and whose windows can be sent with a fault in them."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import Protocol

import numpy as np
import pyarrow as pa
from numpy.random import Generator

from osdre.errors import InputError
from osdre.monitors.intake import Intake
from osdre.monitors.memory_monitor import Delivery, MemoryMonitor, PeriodProfile
from osdre.monitors.period_profiles import renumbered
from osdre.monitors.planting.faults import Fault
from osdre.monitors.planting.profiles import broken_profile
from osdre.profiles.periods import Periods
from osdre.profiles.profiler import Profiler
from osdre.schemas.monitors import Window
from osdre.tables import Rows


class History:
    """Gives a table's deliveries once, in order, cut at any row."""

    def __init__(self, deliveries: Iterable[Delivery]) -> None:
        self._deliveries, self._row = iter(deliveries), 0
        self._rest: Intake | None = None

    def until(self, end_row: int) -> Iterator[Delivery]:
        """The rows before that one which have not been given yet."""
        while self._row < end_row:
            delivery, self._rest = self._rest or next(self._deliveries), None
            if isinstance(delivery, PeriodProfile):
                self._row += delivery.profile.rows
            else:
                if (wanted := end_row - self._row) < len(delivery):
                    self._rest = _part(delivery, slice(wanted, None))
                    delivery = _part(delivery, slice(wanted))
                self._row += len(delivery)
            yield delivery


class KeptWindow(Protocol):
    """The rows of one window, kept so that they can be sent many times."""

    def send(self, monitor: MemoryMonitor, fault: Fault | None, rng: Generator) -> bool:
        """Give a monitor the rows with a fault in them, and say whether it changed anything."""


def kept_window(window: Window, history: History, monitor: MemoryMonitor) -> KeptWindow:
    """Read a history's next window, which a `monitor` takes as it is. A large one is profiled."""
    engine, periods = monitor.engine, Periods.of(monitor.state.settings)
    profiler = Profiler(engine.manifest, engine.metrics)
    rate = profiler.rate(window.rows) if monitor.state.settings.has_windows_of_time else 1
    start, intakes, profiles = window.start_time.timestamp(), [], []
    for delivery in history.until(window.end_row):
        first_row = monitor.state.rows_seen
        monitor.take(delivery)
        if isinstance(delivery, PeriodProfile):
            profiles.append(delivery.profile)
        elif rate < 1:
            placed = delivery.placed(first_row, np.nan_to_num(delivery.times, nan=start))
            profiles.append(placed.profile(slice(0, len(placed)), profiler, rate))
        else:
            intakes.append(delivery)
    if not profiles:
        return _KeptRows(intakes)
    assert periods
    return _KeptProfile(PeriodProfile(periods.number(start), profiler.merge(profiles)))


class _KeptRows:
    """A window that has all its rows, in the parts in which they came."""

    def __init__(self, parts: list[Intake]) -> None:
        self._parts = parts
        self._table = pa.concat_tables(part.whole.table for part in parts)
        self._starts = np.cumsum([0, *map(len, parts)])

    def send(self, monitor: MemoryMonitor, fault: Fault | None, rng: Generator) -> bool:
        if not (broken := fault and fault.put(self._table, rng)):
            for part in self._parts:
                monitor.take(part)
            return False
        cuts = broken.origins.searchsorted(self._starts)
        for number, part in enumerate(self._parts):
            own = slice(cuts[number], cuts[number + 1])
            try:
                intake = Intake.of(broken.table[own], part.schema, monitor.state.settings)
            except InputError as error:  # as for a probability above 1
                monitor.refuse(error)
                continue
            # The table has been cleaned, and a monitor is still to hear what was wrong with it.
            intake = replace(intake, extra=part.extra)
            if part.faults.absent or part.faults.bad:
                places = part.places[broken.origins[own] - self._starts[number]]
                intake = replace(intake, faults=part.faults, places=places[intake.places])
            monitor.take(intake)
        return True


class _KeptProfile:
    """A window of time that has only its profile."""

    def __init__(self, period: PeriodProfile) -> None:
        self._period = period

    def send(self, monitor: MemoryMonitor, fault: Fault | None, rng: Generator) -> bool:
        number, profile = self._period
        broken = fault and broken_profile(profile, fault, monitor.engine, rng)
        sent = broken or profile
        if len(sent.sample):
            monitor.take(PeriodProfile(number, renumbered(sent, monitor.state.rows_seen)))
        return broken is not None


def _part(intake: Intake, rows: slice) -> Intake:
    return replace(
        intake,
        table=intake.table[rows],
        rows=Rows(intake.rows.values[rows], intake.rows.unseen),
        own_times=None if intake.own_times is None else intake.own_times[rows],
        beside={name: cells[rows] for name, cells in intake.beside.items()},
        places=intake.places[rows],
        times=intake.times[rows],
        _totals={},
    )
