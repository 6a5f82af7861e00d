"""One score for each row of a stream, which is high when the rows up to it have changed."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple, Self

import numpy as np

from osdre.arrays import Floats, Ints
from osdre.drift.baseline import Baseline
from osdre.drift.online.filters import MEMORIES, Filters, Memory
from osdre.drift.online.thresholds import Thresholds
from osdre.schemas.drift import MIN_KL

BLOCK_ROWS = 2000
"""Rows filtered at once: enough to hide Python's cost, few enough to stay in the cache."""

_TAIL = 0.1
_MIN_SPREADS = 0.5
"""A normal tail's mean excess, in standard deviations. A few slow swings can show less."""
_MAX_GAIN = 3.0
"""A log-ratio is least sure where it is largest, and one row must not raise an alarm."""
_MIN_CUSUM_SCALE = 1.25
"""An exact log-ratio gives 1. The network has seen the reference, which therefore shows less."""
_FOLDS = 10
_MAX_SIMULATED_CELLS = 100_000_000
_MAX_REPEATS = 100
"""Drawing each reference row more often than this tells nothing new."""
_SUPPORTED_LENGTHS = {False: _MAX_REPEATS, True: 5}
"""How many of its own lengths an independent, and an ordered, reference can vouch for."""


class Signals(NamedTuple):
    """Rows as the filters read them."""

    phi: Floats
    gains: Floats


class Readings(NamedTuple):
    scores: Floats
    causes: Ints
    """The statistic that gave each score."""
    memory: Memory


@dataclass(frozen=True)
class Detector:
    filters: Filters
    allowance: float
    """Taken from each log-ratio, so that the CUSUM falls on the reference."""
    centre: Floats
    scale: Floats
    """With `centre`, gives every statistic the same tail, so that their largest is one test."""
    thresholds: Thresholds

    @classmethod
    def fit(cls, baseline: Baseline, log_ratio: Floats | None = None, seed: int = 0) -> Self:
        """`log_ratio` is a pair model's, on the baseline's rows."""
        reference = baseline.reference
        groups = baseline.features.groups(reference.rows.take(slice(1)))
        sizes = [group.shape[1] for group in groups.values()]
        filters = Filters(np.unique(np.cumsum([0, *sizes]))[:-1])
        gains = _gains(log_ratio, len(reference))
        allowance = max(float(gains.mean()) + MIN_KL, 0)
        own = Signals(reference.own_centred(), gains - allowance)

        # Order shows slow swings. Only resampling shows how often rare rows come in a bunch.
        streams = [_in_order(own)] * baseline.ordered + [_resampled(own, seed)]
        statistics, *others = (_statistics(filters, blocks, sum(sizes)) for blocks in streams)
        centre = np.quantile(statistics, 1 - _TAIL, axis=1, keepdims=True)
        excess = (statistics - centre).clip(0).mean(axis=1) / _TAIL
        # A group that never varied gets the tail of one ordinary feature.
        floor = np.r_[np.repeat(2 / (2 * MEMORIES - 1), len(filters.starts)), _MIN_CUSUM_SCALE]
        scale = np.max([excess, _MIN_SPREADS * statistics.std(axis=1), floor], axis=0)[:, None]
        scores = [((each - centre) / scale).max(axis=0) for each in (statistics, *others)]
        return cls(filters, allowance, centre, scale, Thresholds.fit(scores))

    def signals(self, baseline: Baseline, values: Floats, log_ratio: Floats | None) -> Signals:
        phi = baseline.reference.centred(baseline.features(baseline.encoder(values)))
        return Signals(phi, _gains(log_ratio, len(values)) - self.allowance)

    def read(self, signals: Signals, memory: Memory | None) -> Readings:
        """Go on from `memory`, or start a stream."""
        statistics, memory = self.filters(*signals, memory or Memory.empty(signals.phi.shape[1]))
        scaled = (statistics - self.centre) / self.scale
        return Readings(scaled.max(axis=0), scaled.argmax(axis=0), memory)


def unsupported_rate(baseline: Baseline, false_alarm_rows: float) -> list[str]:
    """A warning if false alarms are asked to be far rarer than the reference can show."""
    supported = _SUPPORTED_LENGTHS[baseline.ordered] * len(baseline.values)
    if false_alarm_rows <= supported:
        return []
    return [
        f"a reference of {len(baseline.values):,} rows cannot vouch for fewer false alarms than "
        f"one in {supported:,} rows; the threshold for one in {false_alarm_rows:,.0f} is "
        "extrapolated, and they may come more often"
    ]


def _gains(log_ratio: Floats | None, rows: int) -> Floats:
    return np.zeros(rows) if log_ratio is None else log_ratio.clip(-_MAX_GAIN, _MAX_GAIN)


def _statistics(filters: Filters, blocks: Iterator[Signals], features: int) -> Floats:
    memory, parts = Memory.empty(features), []
    for block in blocks:
        part, memory = filters(*block, memory)
        parts.append(part.astype(np.float32))
    return np.hstack(parts)


def _in_order(own: Signals) -> Iterator[Signals]:
    """The reference as it came, with each fold centred on the other folds."""
    rows = len(own.phi)
    for start, end in pairwise(np.linspace(0, rows, _FOLDS + 1).astype(int)):
        fold = own.phi[start:end]
        yield Signals(fold + fold.sum(axis=0) / (rows - len(fold)), own.gains[start:end])


def _resampled(own: Signals, seed: int) -> Iterator[Signals]:
    """Rows drawn at random. Each block is off centre by as much as the reference's mean may be."""
    rng, (rows, features) = np.random.default_rng(seed), own.phi.shape
    total = min(_MAX_REPEATS * rows, _MAX_SIMULATED_CELLS // max(features, 100))
    for _ in range(max(total // BLOCK_ROWS, 1)):
        drawn, others = rng.integers(rows, size=BLOCK_ROWS), rng.integers(rows, size=100)
        error = own.phi[others].sum(axis=0) / np.float32(np.sqrt(len(others) * rows))
        yield Signals(own.phi[drawn] + error, own.gains[drawn])
