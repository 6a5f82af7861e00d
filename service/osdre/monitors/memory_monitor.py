"""A monitor that lives in memory, and is given rows of the past."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from typing import NamedTuple, Self

from osdre.engines.engine import Engine
from osdre.errors import OsdreError
from osdre.monitors.intake import Intake
from osdre.monitors.memory_store import MemoryStore
from osdre.monitors.state import State
from osdre.monitors.stream import Stream
from osdre.monitors.windows.placing import PlacedWindows
from osdre.profiles.periods import as_datetime
from osdre.profiles.profile import Profile
from osdre.schemas.monitors import MonitorSettings


class PeriodProfile(NamedTuple):
    """All the rows of the period that has this number, profiled where they lie."""

    number: float
    profile: Profile


Delivery = Intake | PeriodProfile
"""The next rows of a history. The detector reads no profile, so only its window raises alarms."""


@dataclass
class MemoryMonitor:
    """One monitor with no server and no database, whose wall clock stands still at `now`."""

    engine: Engine
    state: State
    now: float
    measures_drift: bool = True
    """Without drift it has no alarms and reads no labels, and finds the same other incidents."""
    store: MemoryStore = field(default_factory=MemoryStore)

    @classmethod
    def new(cls, engine: Engine, settings: MonitorSettings, now: float) -> Self:
        version, created = engine.bundle.version, as_datetime(now)
        state = State(settings=settings, version=version, basis=version, created_at=created)
        return cls(engine, state, now)

    def take(self, delivery: Delivery) -> None:
        with self._stream() as stream:
            if isinstance(delivery, Intake):
                stream.ingest(delivery, is_live=False)
            else:
                assert isinstance(stream.windows, PlacedWindows)
                stream.windows.take_profile(*delivery)

    def refuse(self, error: OsdreError) -> None:
        """Note that a batch could not be read."""
        with self._stream() as stream:
            stream.refuse(error, is_live=False)

    def pass_time(self, until: float) -> None:
        """Judge the periods that end by then, as later rows would. Windows of rows stay open."""
        clock = self.state.by_time.clock
        if clock.period is not None:
            with self._stream() as stream:
                assert isinstance(stream.windows, PlacedWindows)
                clock.move(until, None)
                stream.windows.judge_due(is_passing=True)

    def flush(self) -> None:
        """Judge the last window."""
        with self._stream() as stream:
            stream.windows.flush(None)

    def fork(self) -> Self:
        """A monitor that goes on from here, and leaves this one as it is."""
        return replace(self, state=self.state.model_copy(deep=True), store=self.store.fork())

    @contextmanager
    def _stream(self) -> Iterator[Stream]:
        stream = Stream(self.state, self.store, lambda _: self.engine, self.now)
        stream.judge.measures_drift = self.measures_drift
        yield stream
        stream.finish()
        self.store.save(self.state, stream.changes)
