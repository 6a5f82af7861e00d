"""A history that is read window by window, and whose windows can be sent with a fault in them."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import Protocol

import numpy as np
import pyarrow as pa
from numpy.random import Generator

from osdre.arrays import Floats, forward_filled
from osdre.errors import InputError
from osdre.monitors.intake import Intake, Places
from osdre.monitors.memory_monitor import Delivery, MemoryMonitor, PeriodProfile
from osdre.monitors.period_profiles import renumbered
from osdre.monitors.planting.faults import Fault
from osdre.monitors.planting.profiles import broken_profile
from osdre.profiles.periods import Periods
from osdre.profiles.profiler import Profiler
from osdre.schemas.monitors import MonitorSettings, Window


class History:
    """Gives a table's deliveries once and in order, cut where windows begin and end.

    A row's *position* is the number of its period or, with windows of rows, its own number.
    """

    def __init__(self, deliveries: Iterable[Delivery], settings: MonitorSettings) -> None:
        self._periods = Periods.of(settings) if settings.has_windows_of_time else None
        self._placed = self._with_positions(deliveries)
        self._rest: tuple[Delivery, Floats] | None = None

    def positions(self, window: Window) -> tuple[float, float]:
        """Those of a window's rows: the first, and one past the last."""
        if not self._periods:
            return window.start_row, window.end_row
        middle = (window.start_time.timestamp() + window.end_time.timestamp()) / 2
        number = self._periods.number(middle)
        return number, number + 1

    def until(self, end: float) -> Iterator[Delivery]:
        """The rows before a position that have not been given yet."""
        while placed := self._rest or next(self._placed, None):
            delivery, positions = placed
            cut = int(positions.searchsorted(end))
            if not cut:
                self._rest = placed
                return
            self._rest = None
            if cut < len(positions):
                assert isinstance(delivery, Intake)
                self._rest = _part(delivery, slice(cut, None)), positions[cut:]
                delivery = _part(delivery, slice(cut))
            yield delivery

    def _with_positions(self, deliveries: Iterable[Delivery]) -> Iterator[tuple[Delivery, Floats]]:
        """Each delivery with its rising positions. A profile has one for all its rows."""
        last = -np.inf if self._periods else -1
        for delivery in deliveries:
            if isinstance(delivery, PeriodProfile):
                positions = np.array([delivery.number])
            elif not len(delivery):
                continue
            elif self._periods:
                positions = forward_filled(np.r_[last, self._periods.numbers(delivery.times)])[1:]
                if (positions[1:] < positions[:-1]).any():  # as where some rows were logged late
                    order = np.argsort(positions, kind="stable")
                    delivery, positions = _part(delivery, order), positions[order]
            else:
                positions = last + 1.0 + np.arange(len(delivery))
            last = positions[-1]
            yield delivery, positions


class KeptWindow(Protocol):
    """The rows of one window, kept so that they can be sent many times."""

    def send(self, monitor: MemoryMonitor, fault: Fault | None, rng: Generator) -> bool:
        """Give a monitor the rows with a fault in them, and say whether it changed anything."""


def kept_window(window: Window, history: History, monitor: MemoryMonitor) -> KeptWindow:
    """Read a history's next window, which a `monitor` takes as it is. A large one is profiled."""
    profiler = Profiler(monitor.engine.manifest, monitor.engine.metrics)
    rate = profiler.rate(window.rows) if monitor.state.settings.has_windows_of_time else 1
    start, intakes, profiles = window.start_time.timestamp(), [], []
    first, end = history.positions(window)
    for delivery in history.until(end):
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
    return _KeptProfile(PeriodProfile(first, profiler.merge(profiles)))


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


def _part(intake: Intake, rows: Places) -> Intake:
    def taken(cells: pa.Table | pa.Array) -> pa.Table | pa.Array:
        return cells[rows] if isinstance(rows, slice) else cells.take(rows)

    return replace(
        intake,
        table=taken(intake.table),
        rows=intake.rows.take(rows),
        own_times=None if intake.own_times is None else intake.own_times[rows],
        beside={name: taken(cells) for name, cells in intake.beside.items()},
        places=intake.places[rows],
        times=intake.times[rows],
        ruled=intake.ruled and intake.ruled.take(rows),
        _totals={},
    )
