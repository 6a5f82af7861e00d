"""All that a monitor has learnt of its stream. Its size does not grow with the stream's length."""

from collections.abc import Callable

import numpy as np

from osdre.arrays import Bools, Floats
from osdre.checks.forecast.residuals import Surprise, residuals
from osdre.checks.forecast.smoothing import LEARNING_WINDOWS, SETTLING_WINDOWS, Forecast, Season
from osdre.checks.forecast.threshold import Allowances
from osdre.checks.forecast.trail import Trail
from osdre.profiles.counts import VOLUME, WHOLE, Tallier, Tally
from osdre.stats.evidence import binomial, bonferroni_threshold
from osdre.stats.linear import TINY
from osdre.tables.packing import pack, unpack

LEAST_VOLUME_RATIO = 2**0.5
"""Halfway to half the rows, or to twice. Less is a holiday, however regular the stream."""
_EARLY_THRESHOLD = 6
"""While it learns, a higher score is taken for a fault, though none is reported."""
_CORE = "core"
_BURST_WINDOWS, _BURST_MARGIN = 50, 2
_ALARMING_ODDS, _ALARMING_FLOOR = 10, 2e-4
"""With no history, a share is a fault at ten times its usual odds, and from 0.2% of the rows."""


class History:
    """A stream's forecast and allowances, read from a store of named blobs as they are needed."""

    def __init__(self, tallier: Tallier, stored: Callable[[str], bytes | None]) -> None:
        """If none is `stored`, or one of other measures, it starts to learn."""
        self._tallier, self._stored = tallier, stored
        self._seasons: dict[str, Season] = {}
        core, measures = unpack(stored(_CORE)), len(tallier.measures)
        self._shape = tallier.usual.shape
        self.was_discarded = bool(core) and tuple(core["shape"]) != self._shape
        self.trail = Trail(self._shape, (lambda _: None) if self.was_discarded else stored)
        if not core or self.was_discarded:
            self.forecast, self.allowances = Forecast.at(tallier.usual), Allowances.empty(measures)
            self._burstiness = tallier.usual_burstiness.astype(np.float32)
            self._windows, self._rehearsals, self._slots = 0, 0, set[int]()
            self._last_slots = np.full(measures, -1)
            self.recent_rows = np.zeros(0, np.uint64)
            """Hashes of some, by which repeats are known."""
        else:
            self.forecast = Forecast(core["forecast"].reshape(-1, *self._shape))
            self.allowances = Allowances(core["allowances"].reshape(-1, 2, measures), core["draws"])
            self._burstiness, self.recent_rows = core["burstiness"], core["recent_rows"]
            self._windows, self._rehearsals, *slots = core["counts"].tolist()
            self._slots, self._last_slots = set(slots), core["last_slots"]

    @property
    def is_learning(self) -> bool:
        return self._rehearsals < LEARNING_WINDOWS

    def surprise(
        self, tally: Tally, slot: int, false_incident_windows: float, is_partial: bool
    ) -> Surprise:
        """`slot` is the window's time of the week."""
        forecast, observed = self.forecast, tally.shares
        expected = forecast.nearest(season := self._season(slot), observed)
        expected[:, VOLUME + 1 :] = expected[:, VOLUME + 1 :].clip(0, 1)
        past = forecast.rows_behind(season, tally.trials)
        found = residuals(tally, observed, expected, past)
        bursts, is_arrival = self._design_effect(tally), self._tallier.rises_only
        # What only ever turns up, such as a new category, is counted in bursts and not in rows.
        found /= np.sqrt(np.where(is_arrival, bursts, 1))
        noise = np.maximum(forecast.dispersion, np.where(is_arrival, 1, bursts))
        sizes = (found / np.sqrt(noise)).clip(least := np.where(is_arrival, 0, -np.inf))
        evidence = np.maximum.reduceat(sizes**2 / 2, self._tallier.starts, axis=1)
        if self.is_learning or is_partial:
            sizes = (self._without_history(tally, observed, expected) / np.sqrt(bursts)).clip(least)
            scores = np.maximum.reduceat(sizes**2 / 2, self._tallier.starts, axis=1)
            threshold = bonferroni_threshold(len(self._tallier.measures))
        else:
            scores = self._scores(evidence)
            threshold = self.allowances.threshold(false_incident_windows)
            scores[:, VOLUME] *= abs(observed - expected)[:, VOLUME] > np.log(LEAST_VOLUME_RATIO)
        sampling = np.where(is_arrival, bursts, 1) * (1 / tally.trials.clip(1) + 1 / past.clip(1))
        sampling[:, VOLUME] = 1
        figures = found, sizes, np.sqrt(noise * sampling) / 2, evidence, scores
        return Surprise(tally, observed, expected, *figures, threshold)

    def remember(self, window: Surprise, row: int, time: float) -> None:
        self.trail.add(self._windows, row, time, window)

    def track(self, window: Surprise, slot: int, held: Bools) -> None:
        """Note how far off the measures of incidents are."""
        self.forecast.track(self._season(slot), window, held[self._tallier.owners])

    def learn(self, window: Surprise, slot: int, held: Bools) -> None:
        """From all measures but the `held`."""
        tally, owners = window.tally, self._tallier.owners
        is_seen = tally.trials[WHOLE, self._tallier.starts] > 0
        season = self._seasons[str(slot)] = self._season(slot)
        self.forecast.learn(season, window, held[owners], (self._last_slots == slot)[owners])
        self._last_slots[is_seen] = slot
        is_rehearsal = slot in self._slots
        self._slots.add(slot)

        self._windows += 1
        gain = (is_seen & ~held) / min(self._windows, _BURST_WINDOWS)
        self._burstiness += gain * (self._tallier.burstiness(tally) - self._burstiness)
        if is_rehearsal:
            self._rehearse(window, is_seen & ~held, bool(held.any()))

    def _rehearse(self, window: Surprise, calm: Bools, has_incident: bool) -> None:
        """First dispersions settle, then the allowances that rest on them, and then the null."""
        scores, threshold = window.scores, window.threshold
        if self.is_learning:
            scores, threshold = self._scores(window.evidence) * calm, _EARLY_THRESHOLD
            has_incident = bool(scores.max() > threshold)
        self._rehearsals += 1
        if self._rehearsals >= 2 * SETTLING_WINDOWS:
            self.allowances.add_draw(scores.max(), threshold, has_incident)
        if self._rehearsals > SETTLING_WINDOWS:
            self.allowances.learn(window.evidence, calm)

    def blobs(self) -> dict[str, bytes]:
        """What is to be stored, since it was read."""
        core = {
            "shape": np.array(self._shape),
            "forecast": self.forecast.layers,
            "allowances": self.allowances.layers,
            "draws": self.allowances.draws,
            "burstiness": self._burstiness,
            "recent_rows": self.recent_rows,
            "last_slots": self._last_slots,
            "counts": np.array([self._windows, self._rehearsals, *sorted(self._slots)]),
        }
        seasons = {key: pack({"season": each.layers}) for key, each in self._seasons.items()}
        return {_CORE: pack(core), **seasons, **self.trail.blobs()}

    def _scores(self, evidence: Floats) -> Floats:
        """The more a measure's noise is the day's, and not the rows', the heavier is its tail."""
        sums = np.add.reduceat(self.forecast.dispersion.clip(1), self._tallier.starts, axis=1)
        dispersion = np.maximum(sums, sums[WHOLE]) / np.bincount(self._tallier.owners)
        return np.asarray(self.allowances.scores(evidence) / (1 + np.log(dispersion)))

    def _season(self, slot: int) -> Season:
        if slot not in self._slots:
            return Season.after(self.forecast.offset)
        if (key := str(slot)) not in self._seasons:
            layers = unpack(self._stored(key))["season"]
            self._seasons[key] = Season(layers.reshape(-1, *self._shape))
        return self._seasons[key]

    def _design_effect(self, tally: Tally) -> Floats:
        """For each share, how many rows count as one (Kish, 1965).

        One invoice, or one hour without a weather report, is one event however many rows it has.
        It shows as variance between blocks of the window. That is an excuse only as far as the
        column's values usually come in bursts.
        """
        most = 1 + _BURST_MARGIN * (self._burstiness - 1).clip(0)
        seen, due = tally.variances
        return np.asarray(np.clip(seen / (due + TINY), 1, most[self._tallier.owners]))

    def _without_history(self, tally: Tally, observed: Floats, expected: Floats) -> Floats:
        """Sizes that are 0 but where an alarming share is far beyond what has been seen."""
        own, usual = self._tallier.alarming, self._tallier.usual[WHOLE]
        sign = np.where(usual[own] > 1 / 2, -1, 1)
        now, *before = (
            1 / 2 + sign * (x[own] - 1 / 2) for x in (observed[WHOLE], expected[WHOLE], usual)
        )
        most = np.max(before, axis=0).clip(_ALARMING_FLOOR, 1)
        ceiling, rows = (
            _ALARMING_ODDS * most / (1 + (_ALARMING_ODDS - 1) * most),
            tally.trials[WHOLE, own],
        )
        evidence = binomial(now.clip(ceiling, 1) * rows, rows, ceiling).clip(0)
        sizes = np.zeros_like(observed)
        sizes[WHOLE, own] = sign * np.sqrt(2 * evidence)
        return sizes
