"""What windows without drift look like, found by cutting them from the reference itself.

Independent rows are drawn at random. Ordered rows are cut as contiguous stretches, which keeps
their dependence and their seasons. Every statistic is scaled by the effective size
1 / (1/n + 1/N), after which it changes slowly enough with n to be interpolated.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple, Self

import numpy as np

from osdre.arrays import Floats, Ints
from osdre.drift.linear import effective_size
from osdre.drift.reference import Reference
from osdre.drift.regions import Regions, crowding
from osdre.schemas.drift import MIN_WINDOW_ROWS

_FOLDS = 10
_WINDOWS = 500
_KL_WINDOWS_PER_FOLD = 3
_MAX_INDEPENDENT_ROWS = 2000
"""By this size the statistics of independent rows have reached their limiting distributions."""
_MAX_WINDOW_CELLS = 1_000_000
"""Keeps the calibration of a wide table to seconds."""
_TAIL = 0.15
"""The share of the null distribution that is fitted by a curve, not counted."""
_DOUBT = 12
"""Scales fitted to a few stretches flatter those stretches. New windows get this allowance."""
_ROWS_PER_STRETCH = 5
"""Features fitted to a small reference flatter it too, in any order."""
_CROWDING_LEAD = 0.7
"""In a wide table most changes are of its mixture. With this head start, on the signs' common
scale, crowding gets about three quarters of the false alarms, and so most of the power."""
_CROWDING_TAIL = 0.6
"""The least scale of its exponential tail. A sum over many regions has a narrow bulk, from which a
fitted tail comes out too short: far out, one region's 0.7 z²/2 decides."""
_SHARES = np.linspace(0, 1 - _TAIL, 18)


class Noise(NamedTuple):
    """The mean and the standard deviation of a KL estimate where there is no drift."""

    mean: Floats
    spread: Floats


class Signs(NamedTuple):
    """Kinds of evidence: for dense, sparse and hidden changes, and for those of a mixture."""

    distance: float
    """The squared norm of the whitened difference in the means of Φ."""
    column_kl: Floats
    """As `Levels.kl` gives it."""
    interaction: float
    """The largest surprise of a pair of columns."""
    crowding: float | None
    """Of the regions, where there are any."""


@dataclass(frozen=True)
class Null:
    """Each array's first axis follows `sizes`."""

    sizes: Ints
    joint_noise: Floats
    column_noise: Floats
    centre: Floats
    scale: Floats
    """With `centre`, puts the signs on one scale, so that their largest is one test."""
    quantiles: Floats
    """Of that largest, at `_SHARES`."""
    excess: Floats
    """Its mean excess over the last quantile."""
    stretches: Floats
    """About how many independent windows all this rests on."""
    inflation: Floats
    """The variance of a window's mean Φ, over what it would be for independent rows."""

    @classmethod
    def fit(
        cls, reference: Reference, regions: Regions | None, ordered: bool, rng: np.random.Generator
    ) -> Self:
        rows, columns = reference.rows.levels.shape
        largest = rows // _FOLDS if ordered else min(rows // 2, _MAX_INDEPENDENT_ROWS)
        largest = max(min(largest, _MAX_WINDOW_CELLS // columns), MIN_WINDOW_ROWS)
        count = 1 + int(np.ceil(np.log2(largest / MIN_WINDOW_ROWS)))
        sizes = np.geomspace(MIN_WINDOW_ROWS, largest, count).round().astype(int)

        whitened = reference.cross_whitened(_FOLDS)
        summaries = [
            _summarise(
                [
                    _signs_of_own(reference, regions, whitened, window)
                    for window in _windows(rows, size, _WINDOWS, ordered, rng)
                ]
            )
            for size in sizes
        ]
        column_noise, centre, scale, quantiles, excess = map(np.array, zip(*summaries, strict=True))
        # Overlapping stretches tell about twice as much as those that tile the reference.
        stretches = np.minimum(2 * rows / sizes if ordered else np.inf * sizes, _WINDOWS)
        stretches = np.minimum(stretches, rows / _ROWS_PER_STRETCH)
        joint_noise = _joint_noise(reference, sizes, ordered, rng)
        inflation = np.maximum(centre[:, 0] / (np.mean(np.sum(whitened**2, axis=1)) + 1e-9), 1)
        return cls(
            sizes, joint_noise, column_noise, centre, scale, quantiles, excess, stretches, inflation
        )

    @property
    def has_crowding(self) -> bool:
        return bool(self.centre.shape[1] == len(Signs._fields))

    def noise(self, rows: int, reference_rows: int) -> tuple[Noise, Noise]:
        """The noise of the joint KL, and of each column's."""
        size = effective_size(rows, reference_rows)
        joint, columns = (self._at(rows, v) / size for v in (self.joint_noise, self.column_noise))
        return Noise(*joint), Noise(*columns)

    def dependence(self, rows: int) -> float:
        """By how much the rows' dependence widens the standard error of a mean."""
        return float(np.sqrt(self._at(rows, self.inflation)))

    def p_value(self, signs: Signs, rows: int) -> float:
        statistics = _statistics(signs, self._at(rows, self.column_noise))
        evidence = np.max((statistics - self._at(rows, self.centre)) / self._at(rows, self.scale))
        quantiles, stretches = self._at(rows, self.quantiles), self._at(rows, self.stretches)
        evidence /= 1 + _DOUBT / float(stretches)
        if evidence <= quantiles[-1] + 1e-6:
            return float(1 - _SHARES[np.searchsorted(quantiles, evidence - 1e-6)])
        # The tail is exponential. Averaging over the doubt in its rate gives a Lomax curve.
        seen = _TAIL * stretches
        excess = (evidence - quantiles[-1]) / self._at(rows, self.excess)
        return float(_TAIL * (1 + excess / seen) ** -seen)

    def _at(self, rows: int, values: Floats) -> Floats:
        place = np.interp(np.log(rows), np.log(self.sizes), np.arange(len(self.sizes)))
        low, high = values[int(place)], values[int(np.ceil(place))]
        return np.asarray(low + place % 1 * (high - low))


def _windows(
    rows: int, size: int, count: int, ordered: bool, rng: np.random.Generator
) -> Iterator[Ints]:
    if not ordered:
        return (rng.choice(rows, size, replace=False) for _ in range(count))
    # Starts closer than an eighth of a window add nothing. Jitter keeps them off any cycle.
    count = min(count, 8 * rows // size)
    starts = (np.arange(count) + rng.random(count)) / count * (rows - size + 1)
    return (start + np.arange(size) for start in starts.astype(int))


def _signs_of_own(
    reference: Reference, regions: Regions | None, whitened: Floats, window: Ints
) -> Signs:
    """The signs of some of the reference's rows against the rest of them."""
    rest = len(reference) - len(window)
    size, from_rest = effective_size(len(window), rest), len(reference) / rest
    counts = reference.levels.count(reference.rows.levels[window])
    return Signs(
        size * np.sum((from_rest * whitened[window].mean(axis=0)) ** 2),
        size * reference.levels.kl(counts, reference.counts - counts),
        reference.interactions.surprise_of_own(reference.bounded[window]).max(initial=0),
        crowding(from_rest * regions.own[window].mean(axis=0), size) if regions else None,
    )


def _statistics(signs: Signs, column_noise: Floats) -> Floats:
    worst_column = np.max((signs.column_kl - column_noise[0]) / column_noise[1])
    statistics = signs.distance, worst_column, signs.interaction, signs.crowding
    return np.array([statistic for statistic in statistics if statistic is not None])


def _summarise(windows: list[Signs]) -> tuple[Floats, Floats, Floats, Floats, float]:
    column_kl = np.array([signs.column_kl for signs in windows])
    # A column that never varied still gets the spread of about one row.
    column_noise = np.array([column_kl.mean(axis=0), np.maximum(column_kl.std(axis=0), 1)])
    statistics = np.array([_statistics(signs, column_noise) for signs in windows])
    centre, upper = np.quantile(statistics, [0.5, 0.95], axis=0)
    scale = np.maximum(upper - centre, 1)
    if windows[0].crowding is not None:
        centre[-1] -= _CROWDING_LEAD * scale[-1]
    evidence = ((statistics - centre) / scale).max(axis=1)
    quantiles = np.quantile(evidence, _SHARES)
    excess = np.maximum(evidence - quantiles[-1], 0).mean() / _TAIL
    if windows[0].crowding is not None:
        excess = max(excess, _CROWDING_TAIL / scale[-1])
    return column_noise, centre, scale, quantiles, max(excess, 0.2)


def _joint_noise(
    reference: Reference, sizes: Ints, ordered: bool, rng: np.random.Generator
) -> Floats:
    """Runs the whole estimator, on windows from each fold against the other folds."""
    scaled: list[list[float]] = [[] for _ in sizes]
    folds = _FOLDS if ordered else 2
    for start, end in pairwise(np.linspace(0, len(reference), folds + 1).astype(int)):
        rest = reference.without(start, end)
        for found, size in zip(scaled, np.minimum(sizes, end - start), strict=True):
            count = _KL_WINDOWS_PER_FOLD * _FOLDS // folds
            for window in _windows(end - start, size, count, ordered, rng):
                rows = reference.rows.take(start + window)
                kl = rest.joint_kl(rows, rest.features(rows)).kl
                found.append(kl * effective_size(size, len(rest)))
    return np.array([[np.mean(found), max(np.std(found), 1)] for found in scaled])
