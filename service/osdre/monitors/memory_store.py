"""What a store would hold of one monitor, for a backtest."""

from collections import defaultdict
from collections.abc import Iterator

import numpy as np

from osdre.arrays import Ints
from osdre.monitors.state import Changes, State
from osdre.monitors.windows.book import Period, PeriodBook
from osdre.profiles.batch import Batch
from osdre.profiles.profile import Profile
from osdre.schemas.incidents import Incident
from osdre.schemas.monitors import Alarm, Window
from osdre.snapshots.evidence import Evidence, Reading
from osdre.tables.convert.labels import LabelIndex


class MemoryPeriods:
    """The periods that can still take rows, and the parts of their profiles."""

    def __init__(self) -> None:
        self._judged: dict[float, Period] = {}
        self._parts: dict[tuple[float, int], Profile] = {}

    def period(self, number: float) -> Period | None:
        return self._judged.get(number)

    def periods(self, start: float, end: float, most: int) -> dict[float, Period]:
        inside = [number for number in sorted(self._judged) if start <= number < end]
        return {number: self._judged[number] for number in inside[:most]}

    def profiles(self, number: float, start: int, end: float) -> list[Profile]:
        return [part for (n, at), part in self._parts.items() if n == number and start <= at < end]

    def fork(self) -> "MemoryPeriods":
        other = MemoryPeriods()
        other._judged = {number: period.model_copy() for number, period in self._judged.items()}
        other._parts = dict(self._parts)
        return other

    def save(self, book: PeriodBook) -> None:
        self._parts = {
            (number, at): part
            for (number, at), part in self._parts.items()
            if at < book.cleared.get(number, np.inf)
        }
        for number, parts in book.added.items():
            self._parts |= {(number, at): part for at, part in parts.items()}
        self._judged = {number: x for number, x in (self._judged | book.judged).items() if x}


class MemoryStore:
    """One monitor's past. Its labels come with its rows, so none wait."""

    def __init__(self) -> None:
        self.windows: dict[int, Window] = {}
        self.alarms: dict[int, Alarm] = {}
        self.incidents: dict[int, Incident] = {}
        self.evidence: dict[int, Evidence] = {}
        self.readings: dict[int, dict[int, Reading]] = defaultdict(dict)
        self.periods = MemoryPeriods()
        self._rows: list[Batch] = []
        self._blobs: dict[str, bytes] = {}

    def parts(self, start: int, end: int) -> Iterator[Batch]:
        return filter(len, (rows.between(start, end) for rows in self._rows))

    def blob(self, key: str) -> bytes | None:
        return self._blobs.get(key)

    def window(self, start_row: int) -> Window | None:
        return self.windows.get(start_row)

    def windows_within(self, start: float, end: float) -> list[Window]:
        return [
            each for each in self.windows.values() if start <= each.start_time.timestamp() < end
        ]

    def waiting(self, start_row: int) -> None:
        return None

    def early_labels(self, keys: Ints) -> LabelIndex:
        return LabelIndex(keys[:0], np.zeros(0))

    def fork(self) -> "MemoryStore":
        """A store that goes on from here, without the exhibits. It shares what is never changed."""
        other = MemoryStore()
        other.windows, other.alarms = dict(self.windows), dict(self.alarms)
        other.incidents, other.periods = dict(self.incidents), self.periods.fork()
        other._rows, other._blobs = list(self._rows), dict(self._blobs)
        return other

    def save(self, state: State, changes: Changes) -> None:
        kept = filter(len, [*self._rows, changes.rows])
        self._rows = [rows for rows in kept if rows.numbers[-1] >= state.needed_row]
        self._blobs = {key: x for key, x in (self._blobs | changes.blobs.changed).items() if x}
        self.periods.save(changes.book)
        for row in changes.superseded:
            self.windows.pop(row, None)
        self.windows |= changes.windows
        alerts = changes.alerts
        self.alarms |= {x.row: x for x in [alerts.resolved, *alerts.raised.values()] if x}
        self.incidents |= alerts.incidents
        self.evidence |= changes.exhibits.evidence
        for (id, row), reading in changes.exhibits.readings.items():
            self.readings[id][row] = reading
