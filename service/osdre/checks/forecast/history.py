"""All that a monitor has learnt of its stream. Its size does not grow with the stream's length."""

import json
from dataclasses import dataclass, field

import numpy as np

from osdre.arrays import Arrays, Bools, Floats
from osdre.checks.check import Blobs
from osdre.checks.forecast import trail
from osdre.checks.forecast.relayout import Relayout
from osdre.checks.forecast.residuals import Residuals, residuals
from osdre.checks.forecast.smoothing import LEARNING_WINDOWS, SETTLING_WINDOWS, Forecast, Season
from osdre.checks.forecast.threshold import AdaptiveThreshold
from osdre.profiles.counts import VOLUME, WHOLE, Layout, MetricCounts, MetricSet
from osdre.stats.evidence import binomial, bonferroni_threshold
from osdre.stats.linear import TINY
from osdre.tables.packing import pack, unpack

CORE, LAYOUT = "core", "layout"
"""The names of two blobs. Each time of the week has another, under its number."""
LEAST_VOLUME_RATIO = 2**0.5
"""Halfway to half the rows, or to twice. Less is a holiday, however regular the stream."""
_EARLY_THRESHOLD = 6
"""While it learns, a higher score is taken for a fault, though none is reported."""
_BURST_WINDOWS, _BURST_MARGIN = 50, 2
_ALARMING_ODDS, _ALARMING_FLOOR = 10, 2e-4
"""With no history, a share is a fault at ten times its usual odds, and from 0.2% of the rows."""


@dataclass
class Lesson:
    """All that one window does to a history. Its arrays of flags have one for each metric."""

    counted: MetricCounts
    slot: int
    """Its time of the week."""
    row: int
    time: float
    is_partial: bool
    """Whether a break took part of its period. It is then judged without history."""
    adopted_first: Bools
    """Metrics whose incident has become normal before it."""
    held: Bools
    """Those that are part of an incident, and so are not learnt from."""
    adopted_last: Bools
    forgotten: Bools
    """Those whose level before such an incident is no longer normal."""
    remembered: np.ndarray = field(default_factory=lambda: np.zeros(0, np.uint64))
    """The hashes by which repeats are known after it."""


class History:
    """A stream's forecast and threshold, read from a monitor's blobs as they are needed."""

    def __init__(self, metric_set: MetricSet, blobs: Blobs) -> None:
        """If none is stored, it starts to learn."""
        self._metric_set, self._blobs, self._shape = metric_set, blobs, metric_set.usual.shape
        self.trail = trail.Trail(self._shape, blobs)
        self.relayout: Relayout | None = None
        """If what was stored was of other metrics or segments: how it has been moved."""
        layout, stored = json.dumps(metric_set.layout).encode(), blobs[LAYOUT]
        if stored != layout:
            blobs[LAYOUT] = layout
            if stored and blobs[CORE]:
                self.relayout = Relayout(Layout(*json.loads(stored)), metric_set)
                self._move(self.relayout)
        self.load()

    def load(self) -> None:
        """Take the state that the blobs have now."""
        core, metrics = unpack(self._blobs[CORE]) or self._fresh(), len(self._metric_set.metrics)
        self.forecast = Forecast(core["forecast"].reshape(-1, *self._shape))
        self.threshold = AdaptiveThreshold(
            core["allowances"].reshape(-1, 2, metrics), core["draws"]
        )
        self._burstiness, self._last_slots = core["burstiness"], core["last_slots"]
        self._windows, self._warm_ups, *slots = core["counts"].tolist()
        self._slots = set(slots)
        self._waits = core["waits"].reshape(-1, metrics)
        """(strata, metrics): the windows that each needs before it is judged, if it was added."""
        self.recent_rows = core["recent_rows"]
        """Hashes of some, by which repeats are known."""
        self._seasons: dict[int, Season] = {}

    @property
    def is_learning(self) -> bool:
        return bool(self._warm_ups < LEARNING_WINDOWS)

    def compare(
        self, lesson: Lesson, false_incident_windows: float, keeps: bool = True
    ) -> Residuals:
        """A window beside its forecast. Give that to `learn`, once the lesson is filled in.

        Unless it `keeps` it, the window is left out of the trail.
        """
        metric_set, forecast, counted = self._metric_set, self.forecast, lesson.counted
        self._adopt(lesson.adopted_first)
        observed = counted.shares
        expected = forecast.nearest(season := self._season(lesson.slot), observed)
        expected[:, VOLUME + 1 :] = expected[:, VOLUME + 1 :].clip(0, 1)
        past = forecast.rows_behind(season, counted.trials)
        found = residuals(counted, observed, expected, past)
        bursts, is_arrival = self._design_effect(counted), metric_set.rises_only
        # What only ever turns up, such as a new category, is counted in bursts and not in rows.
        found /= np.sqrt(np.where(is_arrival, bursts, 1))
        noise = np.maximum(forecast.dispersion, np.where(is_arrival, 1, bursts))
        sizes = (found / np.sqrt(noise)).clip(least := np.where(is_arrival, 0, -np.inf))
        evidence = self._evidence(sizes)

        threshold = plain_threshold = bonferroni_threshold(len(metric_set.metrics))
        scores, is_young = np.zeros_like(evidence), np.ones(evidence.shape, bool)
        if not (self.is_learning or lesson.is_partial):
            scores, is_young = self._scores(evidence), self._waits > 0
            threshold = self.threshold.level(false_incident_windows)
            scores[:, VOLUME] *= abs(observed - expected)[:, VOLUME] > np.log(LEAST_VOLUME_RATIO)
        if is_young.any():
            plain = self._without_history(counted, observed, expected) / np.sqrt(bursts)
            sizes = np.where(is_young[:, metric_set.owners], plain.clip(least), sizes)
            scores = np.where(is_young, self._evidence(sizes) * threshold / plain_threshold, scores)

        sampling = np.where(is_arrival, bursts, 1) * (1 / counted.trials.clip(1) + 1 / past.clip(1))
        sampling[:, VOLUME] = 1
        figures = found, sizes, np.sqrt(noise * sampling) / 2, evidence, scores
        window = Residuals(counted, observed, expected, *figures, threshold)
        if keeps:
            self.trail.add(self._windows, lesson.row, lesson.time, window)
        return window

    def learn(self, lesson: Lesson, window: Residuals) -> None:
        """Learn from a window that has just been compared, and store the result."""
        owners, season = self._metric_set.owners, self._season(lesson.slot)
        self.forecast.track(season, window, lesson.held[owners])
        if not lesson.is_partial:
            self._learn_whole(window, lesson.slot, season, lesson.held)
            self._seasons[lesson.slot] = season
            self._blobs[str(lesson.slot)] = pack({"season": season.layers})
        self._adopt(lesson.adopted_last)
        if lesson.forgotten.any():
            self.forecast.forget_former(lesson.forgotten[owners])
        self.recent_rows = lesson.remembered
        self._blobs[CORE] = pack(self._core())

    def _learn_whole(self, window: Residuals, slot: int, season: Season, held: Bools) -> None:
        metric_set, counted = self._metric_set, window.counted
        is_seen = counted.trials[WHOLE, metric_set.starts] > 0
        if self._waits.any():
            is_forecast = (season.visits * counted.trials)[:, metric_set.starts] > 0
            self._waits -= is_forecast & ~held & (self._waits > 0)
        again = (self._last_slots == slot)[metric_set.owners]
        self.forecast.learn(season, window, held[metric_set.owners], again)
        self._last_slots[is_seen] = slot
        self._windows += 1
        gain = (is_seen & ~held) / min(self._windows, _BURST_WINDOWS)
        self._burstiness += gain * (metric_set.burstiness(counted) - self._burstiness)
        if slot in self._slots:
            self._warm_up(window, is_seen & ~held, bool(held.any()))
        self._slots.add(slot)

    def _warm_up(self, window: Residuals, calm: Bools, has_incident: bool) -> None:
        """First dispersions settle, then the usual evidence that rests on them, then the null."""
        scores, threshold = window.scores, window.threshold
        if self.is_learning:
            scores, threshold = self._scores(window.evidence) * calm, _EARLY_THRESHOLD
            has_incident = bool(scores.max() > threshold)
        self._warm_ups += 1
        if self._warm_ups >= 2 * SETTLING_WINDOWS:
            self.threshold.add_draw(scores.max(), threshold, has_incident)
        if self._warm_ups > SETTLING_WINDOWS:
            is_settled = self._waits[WHOLE] < LEARNING_WINDOWS - SETTLING_WINDOWS
            self.threshold.learn(window.evidence, calm & is_settled)

    def _adopt(self, metrics: Bools) -> None:
        if metrics.any():
            self.forecast.adopt(metrics[self._metric_set.owners])

    def _fresh(self) -> Arrays:
        metric_set, metrics = self._metric_set, len(self._metric_set.metrics)
        threshold = AdaptiveThreshold.empty(metrics)
        return {
            "forecast": Forecast.at(metric_set.usual).layers,
            "allowances": threshold.layers,
            "draws": threshold.draws,
            "burstiness": metric_set.usual_burstiness.astype(np.float32),
            "recent_rows": np.zeros(0, np.uint64),
            "last_slots": np.full(metrics, -1),
            "waits": np.zeros((self._shape[0], metrics), np.int8),
            "counts": np.zeros(2, int),
        }

    def _core(self) -> Arrays:
        return {
            "forecast": self.forecast.layers,
            "allowances": self.threshold.layers,
            "draws": self.threshold.draws,
            "burstiness": self._burstiness,
            "recent_rows": self.recent_rows,
            "last_slots": self._last_slots,
            "waits": self._waits,
            "counts": np.array([self._windows, self._warm_ups, *sorted(self._slots)]),
        }

    def _move(self, relayout: Relayout) -> None:
        """Rewrite every blob in the present layout. What is new there starts to learn."""
        blobs, fresh = self._blobs, self._fresh()
        core = unpack(blobs[CORE])
        core["forecast"] = relayout.shares(core["forecast"], fresh["forecast"])
        core["allowances"] = relayout.metrics(core["allowances"].reshape(3, 2, -1), 0)
        for name in "burstiness", "last_slots":
            core[name] = relayout.metrics(core[name], fresh[name])
        core["waits"] = relayout.cells(core["waits"], LEARNING_WINDOWS).astype(np.int8)
        blobs[CORE] = pack(core)
        for name in map(str, core["counts"][2:]):
            blobs[name] = pack({"season": relayout.shares(unpack(blobs[name])["season"], 0)})
        for name in trail.NAMES:
            if window := unpack(blobs[name]):
                blobs[name] = pack(window | {"layers": relayout.shares(window["layers"], np.nan)})

    def _evidence(self, sizes: Floats) -> Floats:
        """For each metric, that of its largest residual."""
        return np.asarray(np.maximum.reduceat(sizes**2 / 2, self._metric_set.starts, axis=1))

    def _scores(self, evidence: Floats) -> Floats:
        """The more a metric's noise is the day's, and not the rows', the heavier is its tail."""
        sums = np.add.reduceat(self.forecast.dispersion.clip(1), self._metric_set.starts, axis=1)
        dispersion = np.maximum(sums, sums[WHOLE]) / self._metric_set.layout.sizes
        return np.asarray(self.threshold.scores(evidence) / (1 + np.log(dispersion)))

    def _season(self, slot: int) -> Season:
        if slot not in self._slots:
            return Season.after(self.forecast.offset)
        if slot not in self._seasons:
            layers = unpack(self._blobs[str(slot)])["season"]
            self._seasons[slot] = Season(layers.reshape(-1, *self._shape))
        return self._seasons[slot]

    def _design_effect(self, counted: MetricCounts) -> Floats:
        """For each share, how many rows count as one (Kish, 1965).

        One invoice, or one hour without a weather report, is one event however many rows it has.
        It shows as variance between blocks of the window. That is an excuse only as far as the
        column's values usually come in bursts.
        """
        most = 1 + _BURST_MARGIN * (self._burstiness - 1).clip(0)
        seen, due = counted.variances
        return np.asarray(np.clip(seen / (due + TINY), 1, most[self._metric_set.owners]))

    def _without_history(self, counted: MetricCounts, observed: Floats, expected: Floats) -> Floats:
        """Sizes that are 0 but where an alarming share is far beyond what has been seen."""
        own, usual = self._metric_set.alarming, self._metric_set.usual[WHOLE]
        sign = np.where(usual[own] > 1 / 2, -1, 1)
        now, *before = (
            1 / 2 + sign * (x[own] - 1 / 2) for x in (observed[WHOLE], expected[WHOLE], usual)
        )
        most = np.max(before, axis=0).clip(_ALARMING_FLOOR, 1)
        ceiling = _ALARMING_ODDS * most / (1 + (_ALARMING_ODDS - 1) * most)
        rows = counted.trials[WHOLE, own]
        evidence = binomial(now.clip(ceiling, 1) * rows, rows, ceiling).clip(0)
        sizes = np.zeros_like(observed)
        sizes[WHOLE, own] = sign * np.sqrt(2 * evidence)
        return sizes
