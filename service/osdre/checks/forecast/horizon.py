"""Short windows added up over the last hours, which gives them the power of long ones.

The sums fade, as in an EWMA chart (Roberts, 1959). They are judged like one window of a day:
against a level that moves as slowly, and by a dispersion and a threshold of their own.
"""

import math
from dataclasses import replace

import numpy as np

from osdre.arrays import Arrays, Bools, Floats
from osdre.checks.forecast.lesson import Occasion
from osdre.checks.forecast.relayout import Relayout
from osdre.checks.forecast.residuals import Residuals
from osdre.checks.forecast.scorer import Expected, Scorer, design_effect
from osdre.checks.forecast.smoothing import SETTLING_WINDOWS, Dispersion, Level, Outlook
from osdre.checks.forecast.threshold import AdaptiveThreshold
from osdre.profiles.counts import VOLUME, WHOLE, MetricCounts, MetricSet
from osdre.stats.linear import TINY
from osdre.tables.convert.calendar import DAY

HORIZON_SECONDS = DAY / 2
"""In this time a window's weight falls by the factor e. The sums are then worth a day of rows."""
_LAYERS = 12
_BURST_STEPS = 50


class Horizon:
    """The fading sums of a stream's counts and of their forecasts, and what is usual for them."""

    def __init__(self, metric_set: MetricSet, stored: Arrays) -> None:
        self._metric_set, metrics = metric_set, len(metric_set.metrics)
        self._layers = stored["horizon"].reshape(_LAYERS, *metric_set.usual.shape)
        self.level, self._dispersion = Level(*self._layers[:3]), Dispersion(*self._layers[3:6])
        self._sums = self._layers[6:]
        """Of counts, trials, the least and most expected, squared weights and offsets' errors."""
        self._spreads = stored["horizon spreads"].reshape(3, -1)
        """For the whole: sums of windows, of their errors, and of the squares of those."""
        self._burstiness = stored["horizon burstiness"]
        allowances = stored["horizon allowances"].reshape(-1, 2, metrics)
        warm_ups, self._time, self._since_step, self._peak = stored["horizon clock"].tolist()
        threshold = AdaptiveThreshold(allowances, stored["horizon draws"])
        self._scorer = Scorer(metric_set, self._dispersion, threshold, int(warm_ups))

    @staticmethod
    def fresh(metric_set: MetricSet) -> Arrays:
        threshold = AdaptiveThreshold.empty(len(metric_set.metrics))
        return {
            "horizon": np.zeros((_LAYERS, *metric_set.usual.shape), np.float32),
            "horizon spreads": np.zeros((3, len(metric_set.owners)), np.float32),
            "horizon burstiness": metric_set.usual_burstiness.astype(np.float32),
            "horizon allowances": threshold.layers,
            "horizon draws": threshold.draws,
            "horizon clock": np.zeros(4),
        }

    @staticmethod
    def is_in(stored: Arrays) -> bool:
        return "horizon" in stored

    @classmethod
    def moved(cls, stored: Arrays, relayout: Relayout, metric_set: MetricSet) -> Arrays:
        """What was `stored`, in the layout of another set."""
        fresh, allowances = cls.fresh(metric_set), stored["horizon allowances"].reshape(3, 2, -1)
        name = "horizon burstiness"
        return {
            "horizon": relayout.shares(stored["horizon"], 0),
            "horizon spreads": fresh["horizon spreads"],
            "horizon allowances": relayout.metrics(allowances, 0),
            name: relayout.metrics(stored[name], fresh[name]),
        }

    def arrays(self) -> Arrays:
        scorer = self._scorer
        return {
            "horizon": self._layers,
            "horizon spreads": self._spreads,
            "horizon burstiness": self._burstiness,
            "horizon allowances": scorer.threshold.layers,
            "horizon draws": scorer.threshold.draws,
            "horizon clock": np.array([scorer.warm_ups, self._time, self._since_step, self._peak]),
        }

    @property
    def is_learning(self) -> bool:
        return self._scorer.is_learning

    def compare(
        self, counted: MetricCounts, outlook: Outlook, occasion: Occasion, steps: float
    ) -> Residuals:
        """The sums up to a window's end, beside their forecast.

        One of so many `steps`, each as long as the horizon, may pass the threshold by chance.
        """
        sums, (windows, errors, squares) = self._with(counted, outlook, occasion.end)
        counts, trials, least, most, weights, offset_errors = sums
        # Unequal weights make a mean less sure than equal ones, but surer than their sum says.
        worth = trials / (weights + TINY)
        offset_variance = offset_errors / (trials + TINY) / (trials * worth).clip(1)
        past = 1 / (1 / self.level.weight.clip(1) + offset_variance)
        expected = np.clip(counts, least, most) / (trials + TINY)
        volume = np.clip(trials, least, most)[:, VOLUME] * worth[:, VOLUME]
        expected[:, VOLUME] = np.log(volume.clip(1))

        share = counts[WHOLE] / (trials[WHOLE] + TINY)
        between = (squares - errors**2 / (trials[WHOLE] + TINY)) / (windows - 1).clip(1)
        variances = np.array([between, share * (1 - share)])
        bursts = design_effect(variances, self._burstiness[self._metric_set.owners])
        count = (windows * worth[WHOLE]).clip(1)
        pooled = MetricCounts(counts * worth, trials * worth, variances, counted.weights / count)
        found = self._scorer(pooled, Expected(expected, past), bursts, steps)
        is_settled = self._dispersion.errors[:, self._metric_set.starts] >= 2 * SETTLING_WINDOWS
        found = replace(found, scores=found.scores * is_settled)
        return _of_one_window(found, count[VOLUME])

    def learn(
        self,
        counted: MetricCounts,
        outlook: Outlook,
        pooled: Residuals,
        occasion: Occasion,
        *,
        held: Bools,
        excused: Bools,
    ) -> None:
        """Add a window to the sums. Those of the metrics that are `held` start again.

        The level learns nothing from these, or from those that the calendar has `excused`.
        """
        metric_set, level, seconds = self._metric_set, self.level, occasion.seconds
        rows, is_kept = counted.trials, ~held[metric_set.owners]
        sums, spreads = self._with(counted, outlook, occasion.end)
        self._sums[:], self._spreads[:], self._time = (
            sums * is_kept,
            spreads * is_kept,
            occasion.end,
        )

        level.mean[:] = self._level(outlook)
        # A level that starts anew is the window's own, and is worth as much as one like it.
        level.weight[:] = np.where(level.weight > 0, level.weight, rows)
        errors = counted.shares - level.mean - outlook.offset
        step = self._dispersion.bounded(errors, pooled.residuals)
        normal = (rows > 0) & ~(held | excused)[metric_set.owners]
        forgetting = seconds / DAY / metric_set.memories
        level.learn(normal * step * rows / (rows + level.weight + TINY), rows, forgetting, normal)

        self._peak = max(self._peak, float(pooled.scores.max()))
        self._since_step += seconds
        if self._since_step >= HORIZON_SECONDS:
            self._learn_usual(pooled, held | excused)

    def restart(self, quantities: Bools) -> None:
        """Their level has changed, and is taken from that of the next window."""
        self.level.weight[:, quantities] = 0

    def _learn_usual(self, pooled: Residuals, held: Bools) -> None:
        """Sums that lie nearer than the horizon are much the same, so it learns in such steps."""
        metric_set, is_seen = self._metric_set, pooled.counted.trials >= 1
        calm = is_seen[WHOLE, metric_set.starts] & ~held
        self._dispersion.learn(pooled.residuals, is_seen & calm[metric_set.owners])
        self._scorer.learn(pooled, self._peak, calm)
        gain = calm / min(self._scorer.warm_ups, _BURST_STEPS)
        self._burstiness += gain * (metric_set.burstiness(pooled.counted) - self._burstiness)
        self._since_step = self._peak = 0

    def _level(self, outlook: Outlook) -> Floats:
        return np.where(self.level.weight > 0, self.level.mean, outlook.level)

    def _with(self, counted: MetricCounts, outlook: Outlook, time: float) -> tuple[Floats, Floats]:
        """The sums and the spreads, with one more window, which ends at that `time`."""
        kept = math.exp(-abs(time - self._time) / HORIZON_SECONDS)
        rows, point = counted.trials, self._level(outlook) + outlook.offset
        ends = np.array([point + outlook.below, point + outlook.above])
        expected = rows * ends
        expected[..., VOLUME] = np.exp(ends[..., VOLUME]) * (rows[:, VOLUME] > 0)
        own = [counted.counts, rows, *expected, rows, rows**2 * outlook.offset_variance]
        fading = np.array([kept, kept, kept, kept, kept**2, kept])[:, None, None]

        whole = rows[WHOLE]
        errors = counted.counts[WHOLE] - whole * point[WHOLE]
        spreads = np.array([whole > 0, errors, errors**2 / whole.clip(1)])
        return fading * self._sums + np.array(own), kept * self._spreads + spreads


def _of_one_window(pooled: Residuals, windows: float) -> Residuals:
    """The same, with the volume of so many `windows` given as that of one."""
    observed, expected = pooled.observed.copy(), pooled.expected.copy()
    for volumes in observed, expected:
        volumes[WHOLE, VOLUME] -= math.log(windows)
    return replace(pooled, observed=observed, expected=expected)
