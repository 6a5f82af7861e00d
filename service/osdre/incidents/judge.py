"""What one closed window does to a monitor's incidents and to its history."""

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime

import numpy as np

from osdre.arrays import Bools, Floats
from osdre.incidents.cases import MAX_OPEN, Case, Cases
from osdre.incidents.causes import Cause, Diagnosis
from osdre.incidents.history import History
from osdre.incidents.measures import Missing
from osdre.incidents.repeats import repeated
from osdre.incidents.surprise import Surprise
from osdre.incidents.tally import VOLUME, Tallier
from osdre.stats.linear import TINY
from osdre.tables.schema import Rows


@dataclass(frozen=True)
class Observation:
    """A closed window, as far as incidents are concerned."""

    rows: Rows
    """All of them, or a sample."""
    times: Floats | None
    """If the rows have their own."""
    stray: Bools
    volume: int
    """The rows of its period. It is 0 unless the window ends a period that was seen whole."""
    is_partial: bool
    """Whether a break took part of its period. It is then judged without history."""
    slot: int
    """Its time of the week."""
    start_row: int
    start_time: datetime


class Judge:
    """Opens and ends the incidents that are judged by a stream's history, and keeps that."""

    def __init__(self, tallier: Tallier, history: History, cases: Cases) -> None:
        self._tallier, self._history, self._cases = tallier, history, cases

    def __call__(self, seen: Observation, false_incident_windows: float) -> None:
        tallier, history = self._tallier, self._history
        again, history.recent_rows = repeated(seen.rows.values, seen.times, history.recent_rows)
        rows = tallier.sample(seen.rows, again, seen.stray)
        tally = tallier(rows, seen.volume)
        self._take_in_what_is_normal(seen.start_time)
        window = history.surprise(tally, seen.slot, false_incident_windows, seen.is_partial)

        diagnosis, book = Diagnosis(tallier, window, rows), self._cases.book
        unreadable = self._unreadable()
        for family in unreadable:
            diagnosis.findings.pop(family, None)
        self._forgive_leftovers(diagnosis, window)
        for case, cause in [] if seen.is_partial else _with_causes(book.open):
            self._follow(case, cause, window, diagnosis, seen.start_time)
        known = [cause for _, cause in _with_causes(book.open)]
        held = self._measures(family for cause in known for family in cause.families)
        new = diagnosis.new_causes(known)[: max(MAX_OPEN - len(book.open), 0)]
        for cause in new:
            cause.shift = window.error(*cause.lead[:2])
            details = {"cause": cause, "strength": cause.lead.score / window.threshold}
            what = diagnosis.describe(cause)
            self._cases.open(what, seen.start_row, seen.start_time, **details)
        now_held = self._measures(family for cause in [*known, *new] for family in cause.families)
        history.forecast.hold((now_held & ~held)[tallier.owners])
        if not seen.is_partial:
            history.learn(window, seen.slot, now_held, self._measures(unreadable))

    def _take_in_what_is_normal(self, now: datetime) -> None:
        book = self._cases.book
        for case, _ in _with_causes(book.open):
            if case.has_lasted:
                self._cases.end(case, now, "lasted")
        for case, cause in _with_causes(book.settled):
            if not cause.is_adopted:
                self._history.forecast.adopt(self._shares(cause))
                cause.is_adopted = True
            elif case.is_forgotten:
                self._history.forecast.forget_former(self._shares(cause))
                book.settled.remove(case)

    def _forgive_leftovers(self, diagnosis: Diagnosis, window: Surprise) -> None:
        """What has become normal has a new noise and new seasons, which take a while to learn."""
        for case, cause in _with_causes(self._cases.book.settled):
            for family in diagnosis.findings.keys() & cause.families:
                if diagnosis.findings[family][0].score < case.strength * window.threshold / 4:
                    del diagnosis.findings[family]

    def _follow(
        self, case: Case, cause: Cause, window: Surprise, diagnosis: Diagnosis, now: datetime
    ) -> None:
        found = diagnosis.findings.get(cause.families[0], [])
        own = next((each for each in found if each.stratum == cause.lead.stratum), None)
        cause.doubt = max(cause.doubt - self._support(cause, window), 0)
        if own is not None:
            cause.lead = own if cause.doubt else cause.lead
            cause.shift, cause.doubt = window.error(*cause.lead[:2]), 0
            case.strength = max(case.strength, own.score / window.threshold)
        if cause.doubt > 1:
            self._cases.end(case, now, "recovered")

    def _support(self, cause: Cause, window: Surprise) -> float:
        """The log-likelihood ratio of the lead's being off by its shift, to its being as forecast.

        A window that has too few rows to tell gives about 0, and so changes nothing.
        """
        forecast, cell = self._history.forecast, cause.lead[:2]
        expected, rows = window.expected[cell], window.tally.trials[cell]
        shift, error = cause.shift, window.error(*cell)
        middle = np.clip(expected + shift / 2, 0, 1)
        variance = 1 if cause.lead.share == VOLUME else middle * (1 - middle) + TINY
        noise = variance * max(forecast.dispersion[cell], 1)
        return float(rows * shift * (error - shift / 2) / noise)

    def _unreadable(self) -> list[int]:
        """The gaps that a `schema` incident accounts for."""
        cases = [*self._cases.book.open, *self._cases.book.settled]
        names = {
            name for case in cases for what, name in case.troubles if what in ("absent", "bad")
        }
        measures = enumerate(self._tallier.measures) if names else ()
        return [i for i, each in measures if isinstance(each, Missing) and each.column in names]

    def _measures(self, families: Iterable[int]) -> Bools:
        return np.isin(self._tallier.families, list(families))

    def _shares(self, cause: Cause) -> Bools:
        return self._measures(cause.families)[self._tallier.owners]


def _with_causes(cases: list[Case]) -> list[tuple[Case, Cause]]:
    return [(case, case.cause) for case in cases if case.cause]
