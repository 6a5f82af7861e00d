"""An undo log of the latest lessons, by which a history forgets a window and learns it anew."""

import json
from typing import NamedTuple

import numpy as np
from pydantic import TypeAdapter

from osdre.checks.check import Blobs
from osdre.checks.forecast.causes import Cause
from osdre.checks.forecast.history import CORE, Compared, History
from osdre.checks.forecast.lesson import Lesson
from osdre.tables.packing import pack, unpack

_INDEX = "journal"
_MAX_BYTES = 24 * 2**20
_LEAST_ENTRIES, _MOST_ENTRIES = 4, 200
_CAUSES = TypeAdapter(dict[int, Cause])


class Entry(NamedTuple):
    """A window's lesson, and the causes of the incidents that it showed, by their ids."""

    lesson: Lesson
    causes: dict[int, Cause]


class Journal:
    """Teaches a history in the order of the windows' times, whichever order they come in.

    Each entry has the blobs that its lesson changed, as they were before. To judge an earlier
    window, the later lessons are undone, and afterwards learnt again.
    """

    def __init__(self, history: History, blobs: Blobs) -> None:
        self._history, self._blobs = history, blobs
        index = json.loads(blobs[_INDEX] or '{"times": [], "begins": null}')
        self._times: list[float] = index["times"]
        self._begins: float | None = index["begins"]
        """The time of the latest window that can no longer be undone."""
        self._undone: list[float] = []
        if history.relayout:
            self._drop(len(self._times))

    def reaches(self, time: float) -> bool:
        """Whether a window of that time can be learnt in its place."""
        return self._begins is None or time > self._begins

    def seek(self, time: float) -> Entry | None:
        """Bring the history to just before a window, and give the entry that this had, if any."""
        self._catch_up(before=time)
        later = [each for each in self._times if each >= time]
        for each in reversed(later):
            arrays = unpack(self._blobs[_name(each)])
            for blob, before in (CORE, "core"), (str(int(arrays["slot"][0])), "season"):
                self._blobs[blob] = arrays[before].tobytes() or None
        if later:
            self._history.load()
        self._times, self._undone = (
            self._times[: len(self._times) - len(later)],
            later + self._undone,
        )
        if self._undone[:1] != [time]:
            return None
        return self._read(self._undone.pop(0))

    def learn(self, entry: Entry, compared: Compared) -> None:
        """Teach the history a lesson that it has just compared, so that this can be undone."""
        lesson, blobs = entry.lesson, self._blobs
        slot, time = lesson.occasion.slot, lesson.occasion.start
        contents = {
            "core": blobs[CORE] or b"",
            "season": blobs[str(slot)] or b"",
            "causes": _CAUSES.dump_json(entry.causes),
        }
        arrays = {name: np.frombuffer(content, np.uint8) for name, content in contents.items()}
        blobs[_name(time)] = content = pack(arrays | lesson.arrays() | {"slot": np.array([slot])})
        self._history.learn(lesson, compared)
        self._times.append(time)
        most = np.clip(_MAX_BYTES // len(content), _LEAST_ENTRIES, _MOST_ENTRIES)
        self._drop(max(len(self._times) - int(most), 0))

    def abandon(self) -> None:
        """Forget the undone lessons for good. They came from a wrong clock."""
        for time in self._undone:
            self._blobs[_name(time)] = None
        self._undone = []

    def save(self) -> None:
        self._catch_up(before=np.inf)
        index = {"times": self._times, "begins": self._begins}
        self._blobs[_INDEX] = json.dumps(index).encode()

    def _catch_up(self, before: float) -> None:
        while self._undone and self._undone[0] < before:
            entry = self._read(self._undone.pop(0))
            self.learn(entry, self._history.compare(entry.lesson))

    def _drop(self, count: int) -> None:
        for time in self._times[:count]:
            self._blobs[_name(time)], self._begins = None, time
        self._times = self._times[count:]

    def _read(self, time: float) -> Entry:
        arrays = unpack(self._blobs[_name(time)])
        return Entry(Lesson.of(arrays), _CAUSES.validate_json(arrays["causes"].tobytes()))


def _name(time: float) -> str:
    return f"lesson {time!r}"
