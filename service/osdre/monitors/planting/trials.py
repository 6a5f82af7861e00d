"""Trials of faults in a history, each by a copy of the monitor as it stood on that day.

A monitor goes through the history a second time, without measuring drift. At each chosen stretch it
is forked once for every fault, and the fork takes that stretch's rows broken. So a trial runs the
code that a backtest of a broken file would, and no check can know of the fault.
"""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from datetime import timedelta
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from osdre.monitors.memory_monitor import Delivery, MemoryMonitor
from osdre.monitors.planting.catalogue import usual_faults
from osdre.monitors.planting.faults import Fault
from osdre.monitors.planting.history import History, KeptWindow, kept_window
from osdre.schemas.backtests import Sensitivity
from osdre.schemas.incidents import Kind
from osdre.schemas.monitors import Window
from osdre.tables import Schema

TOO_SHORT = (
    "no faults were planted: this history ends before a monitor has learned it; give a longer "
    "one, such as five weeks of daily windows or two of hourly ones"
)
MOST_TRIALS = 10
"""Of one fault. That tells always from sometimes and never, and each more costs as much."""
_MOST_WINDOWS, _KEPT_CELLS = 48, 10**7
"""A fault lasts for less than a day where that has more. Its rows are in memory meanwhile."""
_WINDOWS_PER_WINDOW = 4
"""Trials may judge so many for each of the history's. Without drift one costs about half."""
_SPARE_WINDOWS, _SPARE_CELLS = 2000, 10**8
"""A short history may still take so much work, or it would have too few trials to tell."""


class Stretch(NamedTuple):
    """The windows that a fault lasts for: those of a day, or one that is longer."""

    windows: Sequence[Window]
    following: Window | None
    """With windows of rows, the one after them. Lost or repeated rows move the cut into it."""


class Trial(NamedTuple):
    """One fault, planted in some windows."""

    fault: Fault
    windows: Sequence[Window]
    is_caught: bool


def generator_for(window: Window) -> Generator:
    """What draws the rows that a fault hits in a window. It is the same in every run."""
    return np.random.default_rng(window.start_row)


class Planter:
    """Tries the usual faults in a history, of which a plain backtest has given the `windows`."""

    def __init__(
        self, monitor: MemoryMonitor, deliveries: Iterable[Delivery], windows: Sequence[Window]
    ) -> None:
        """The `monitor` is new, and the `deliveries` are those that the backtest took."""
        self._monitor, self._windows = monitor, windows
        self._history = History(deliveries, monitor.state.settings)
        monitor.measures_drift = False
        self._schema = monitor.engine.manifest
        self._faults = usual_faults(self._schema, monitor.engine.metrics.reference.values)
        self.warnings: list[str] = []
        """Why faults were not tried, once the `trials` are over."""

    def trials(self) -> Iterator[Trial]:
        """Each trial in which a fault changed some row, the earliest first."""
        stretches = _spread(list(self._stretches(self._learn())))
        if not stretches:
            self.warnings.append(TOO_SHORT)
            return
        for stretch, faults in zip(stretches, self._plan(stretches), strict=True):
            yield from self._trials_in(stretch, faults)

    @property
    def _cells_of_a_window(self) -> float:
        """How many the checks read, on average."""
        rows = sum(each.sampled_rows or each.rows for each in self._windows)
        return len(self._schema.columns) * max(rows, 1) / max(len(self._windows), 1)

    def _learn(self) -> Sequence[Window]:
        """Take windows until the monitor has learned, and give the rest."""
        for number, window in enumerate(self._windows):
            self._go_to(window)
            if not self._monitor.state.learning:
                return self._windows[number:]
        return []

    def _go_to(self, window: Window) -> None:
        """Take and judge all that comes before a window."""
        first, _ = self._history.positions(window)
        for delivery in self._history.until(first):
            self._monitor.take(delivery)
        self._monitor.pass_time(window.start_time.timestamp())

    def _stretches(self, windows: Sequence[Window]) -> Iterator[Stretch]:
        """Windows in consecutive stretches. The last window may be incomplete, and is in none."""
        is_by_rows = not self._monitor.state.settings.has_windows_of_time
        most = int(np.clip(_KEPT_CELLS / self._cells_of_a_window, 1, _MOST_WINDOWS))
        if not self._schema.time:
            most = 1
        first, last = 0, len(windows) - 1
        while first < last:
            day_end, end = windows[first].start_time + timedelta(days=1), first + 1
            while end < min(first + most, last) and windows[end].end_time <= day_end:
                end += 1
            is_cut_short = end - first < most and windows[end].end_time <= day_end
            if not is_cut_short or first == 0:  # part of a day is better than no trial
                yield Stretch(windows[first:end], windows[end] if is_by_rows else None)
            first = end + is_by_rows

    def _plan(self, stretches: list[Stretch]) -> list[list[Fault]]:
        """The faults of each stretch. Each is tried equally often, as far as the budget goes."""
        spare = min(_SPARE_WINDOWS, _SPARE_CELLS / self._cells_of_a_window)
        budget = max(_WINDOWS_PER_WINDOW * len(self._windows), spare)
        length = np.mean([len(each.windows) + bool(each.following) for each in stretches])
        faults = self._faults[: max(int(budget / length), 1)]
        if left_out := len(self._faults) - len(faults):
            self.warnings.append(
                f"{left_out:,} of {len(self._faults):,} faults were not planted, to bound the "
                "time that this takes; give a longer history, longer windows or fewer columns"
            )

        repeats = int(np.clip(budget / length / len(faults), 1, len(stretches)))
        plan: list[list[Fault]] = [[] for _ in stretches]
        for number, fault in enumerate(faults):
            for repeat in range(repeats):
                plan[(number + repeat * len(plan) // repeats) % len(plan)].append(fault)
        return plan

    def _trials_in(self, stretch: Stretch, faults: list[Fault]) -> Iterator[Trial]:
        untouched = self._monitor
        self._go_to(stretch.windows[0])
        before = untouched.fork()
        windows = [*stretch.windows, *filter(None, [stretch.following])]
        kept = [kept_window(window, self._history, untouched) for window in windows]
        untouched.pass_time(windows[-1].end_time.timestamp())
        anyway = _opened(untouched, since=before)

        for fault in faults:
            monitor, has_changed, is_caught = before.fork(), False, False
            for is_changed in _send(monitor, fault, stretch, kept):
                has_changed |= is_changed
                news = _opened(monitor, since=before) - anyway
                if is_caught := any(column == fault.column for column, _ in news):
                    break
            if has_changed:
                yield Trial(fault, stretch.windows, is_caught)


def sensitivity(trials: Iterable[Trial], schema: Schema) -> list[Sensitivity]:
    """The trials, counted for each column and fault. Whole rows come after the columns."""
    tried, caught = Counter[tuple[str | None, str]](), Counter[tuple[str | None, str]]()
    for trial in trials:
        key = trial.fault.column, trial.fault.name
        tried[key] += 1
        caught[key] += trial.is_caught
    places = {name: place for place, name in enumerate([*schema.groups, None])}
    return [
        Sensitivity(
            column=column, fault=name, tried=tried[column, name], caught=caught[column, name]
        )
        for column, name in sorted(tried, key=lambda key: (places[key[0]], key[1]))
    ]


def _spread(stretches: list[Stretch]) -> list[Stretch]:
    """One stretch from each equal part of a history. Equal steps might all fall on one weekday."""
    rng = np.random.default_rng(0)
    parts = np.array_split(np.arange(len(stretches)), MOST_TRIALS)
    return [stretches[rng.choice(part)] for part in parts if len(part)]


def _send(
    monitor: MemoryMonitor, fault: Fault, stretch: Stretch, kept: list[KeptWindow]
) -> Iterator[bool]:
    """Send a stretch's windows one by one, and say after each whether the fault changed it."""
    for window, rows in zip(stretch.windows, kept, strict=False):
        is_changed = rows.send(monitor, fault, generator_for(window))
        monitor.pass_time(window.end_time.timestamp())
        yield is_changed
    if stretch.following and monitor.state.open_row < monitor.state.rows_seen:
        yield kept[-1].send(monitor, None, generator_for(stretch.following))


def _opened(monitor: MemoryMonitor, since: MemoryMonitor) -> set[tuple[str | None, Kind]]:
    """The columns and kinds of the unmuted incidents that a monitor has opened since a fork."""
    new = (each for id, each in monitor.store.incidents.items() if id not in since.store.incidents)
    return {(each.column, each.kind) for each in new if not each.muted}
