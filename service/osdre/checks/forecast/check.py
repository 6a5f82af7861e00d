"""What one closed window does to a monitor's incidents and to its history."""

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime

import numpy as np

from osdre.alerts.tracker import MAX_OPEN, Case, Cases
from osdre.arrays import Bools, Floats
from osdre.checks.forecast.anomalies import Findings
from osdre.checks.forecast.causes import Cause, Diagnosis
from osdre.checks.forecast.descriptions import describe
from osdre.checks.forecast.history import History
from osdre.checks.forecast.residuals import Surprise
from osdre.profiles.counts import REPEATS, VOLUME, WHOLE, Tallier
from osdre.profiles.metrics import Missing
from osdre.profiles.repeats import chance_of_repeat, made_alike, repeated, share_of_tied_times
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

    def __call__(self, seen: Observation, false_incident_windows: float) -> Findings:
        tallier, history = self._tallier, self._history
        again, history.recent_rows = repeated(seen.rows.values, seen.times, history.recent_rows)
        rows = tallier.sample(seen.rows, again, seen.stray)
        tally = tallier(rows, seen.volume)
        book = self._cases.book
        self._adopt(case for case in book.settled if case.cause)
        window = history.surprise(tally, seen.slot, false_incident_windows, seen.is_partial)
        history.remember(window, seen.start_row, seen.start_time.timestamp())

        found = Findings(tallier, window, rows)
        if REPEATS in found.of_family and self._are_repeats_by_chance(found, seen.times):
            del found.of_family[REPEATS]
        self._excuse(found)
        for case, cause in [] if seen.is_partial else _with_causes(book.open):
            self._follow(case, cause, found, seen.start_time)
        known = [cause for _, cause in _with_causes(self._held())]
        for cause in Diagnosis(found).new_causes(known)[: max(MAX_OPEN - len(book.open), 0)]:
            cause.shift = window.error(*cause.lead.cell)
            details = {"cause": cause, "strength": cause.lead.score / window.threshold}
            self._cases.open(describe(cause, found), seen.start_row, seen.start_time, **details)

        held = self._measures(self._held())
        history.track(window, seen.slot, held)
        if not seen.is_partial:
            history.learn(window, seen.slot, held)
        self._adopt(book.settled)
        for case in [each for each in book.settled if each.is_forgotten]:
            history.forecast.forget_former(self._measures([case])[tallier.owners])
            book.settled.remove(case)
        return found

    def _held(self) -> list[Case]:
        """Those whose measures are kept out of the history."""
        book = self._cases.book
        return [*book.open, *(case for case in book.settled if not case.is_adopted)]

    def _adopt(self, settled: Iterable[Case]) -> None:
        for case in (each for each in settled if not each.is_adopted):
            self._history.forecast.adopt(self._measures([case])[self._tallier.owners])
            case.is_adopted = True

    def _are_repeats_by_chance(self, found: Findings, times: Floats | None) -> bool:
        """Whether most of the repeats are rows that only a broken column used to tell apart."""
        book, tallier, rows = self._cases.book, self._tallier, found.rows
        families = set(found.of_family)
        for case in [*book.open, *book.settled]:
            families.update(case.cause.families if case.cause else self._gaps(case))
        broken = {tallier.measures[family].column for family in families}
        columns = [own[0] for name, own in tallier.groups.items() if name in broken]
        alike = made_alike(rows.values, tallier.reference.values, columns)
        most = found.window.excess(WHOLE, REPEATS) / 2
        if np.sum(alike & rows.repeated) <= most:
            return False
        chance = chance_of_repeat(tallier.reference.values, without=columns)
        if times is not None:
            chance *= share_of_tied_times(rows.values, times)
        return bool(chance * np.sum(alike) > most)

    def _excuse(self, found: Findings) -> None:
        """Drop the gaps that a `schema` incident accounts for, and what is left of settled ones.

        What has become normal has a new noise and new seasons, which take a while to learn.
        """
        for case in self._held():
            for family in self._gaps(case):
                found.of_family.pop(family, None)
        for case, cause in _with_causes(self._cases.book.settled):
            for family in found.of_family.keys() & cause.families:
                if found.of_family[family][0].score < case.strength * found.window.threshold / 4:
                    del found.of_family[family]

    def _follow(self, case: Case, cause: Cause, found: Findings, now: datetime) -> None:
        window, same = found.window, found.of_family.get(cause.family, [])
        own = next((each for each in same if each.stratum == cause.lead.stratum), None)
        cause.doubt = max(cause.doubt - self._support(cause, window), 0)
        if own is not None:
            cause.lead = own if cause.doubt else cause.lead
            cause.shift, cause.doubt = window.error(*cause.lead.cell), 0
            case.strength = max(case.strength, own.score / window.threshold)
        if cause.doubt > 1:
            self._cases.end(case, now, "recovered")
        elif case.has_lasted:
            self._cases.end(case, now, "lasted")

    def _support(self, cause: Cause, window: Surprise) -> float:
        """The log-likelihood ratio of the lead's being off by its shift, to its being as forecast.

        A window that has too few rows to tell gives about 0, and so changes nothing.
        """
        forecast, cell = self._history.forecast, cause.lead.cell
        expected, rows = window.expected[cell], window.tally.trials[cell]
        shift, error = cause.shift, window.error(*cell)
        middle = np.clip(expected + shift / 2, 0, 1)
        variance = 1 if cause.lead.share == VOLUME else middle * (1 - middle) + TINY
        noise = variance * max(forecast.dispersion[cell], 1)
        return float(rows * shift * (error - shift / 2) / noise)

    def _gaps(self, case: Case) -> list[int]:
        names = {name for what, name in case.troubles if what in ("absent", "bad")}
        measures = enumerate(self._tallier.measures) if names else ()
        return [i for i, each in measures if isinstance(each, Missing) and each.column in names]

    def _measures(self, cases: Iterable[Case]) -> Bools:
        flags = np.zeros(len(self._tallier.measures), bool)
        for case in cases:
            flags[case.cause.families if case.cause else self._gaps(case)] = True
        return flags[self._tallier.families]


def _with_causes(cases: list[Case]) -> list[tuple[Case, Cause]]:
    return [(case, case.cause) for case in cases if case.cause]
