"""Points or noise? Each can pass for the other, so the two are chosen together."""

from typing import NamedTuple

import numpy as np

from osdre.arrays import Floats, Ints
from osdre.changepoints.series.candidates import candidates
from osdre.changepoints.series.likelihood import Likelihood
from osdre.changepoints.series.noise import SeriesNoise
from osdre.changepoints.series.partition import cheapest

_DECAY_STEP, _PULL_STEP = 2.5, 1.15
"""The ratios of neighbouring memories on the grid of noises."""
_DECAYS = 30
"""So many must fit in the series, or a transient would pass for its trend."""
_ROUNDS = 4
_SHORT_ROWS = 50
"""The longest memory is 2 rows in a series of this length, 17 in one of 200 and 400 in 1,000."""


class Explanation(NamedTuple):
    """A column's cuts, with both its ends, and its noise."""

    cost: float
    edges: tuple[int, ...]
    noise: SeriesNoise


def longest_memory(rows: int) -> float:
    """A short series cannot show that a slow swing comes round again, so there it is a change."""
    return 1 + min((rows / _SHORT_ROWS) ** 2, rows)


def explain(y: Floats, shortest: int, bar: float) -> Explanation:
    """The best penalised likelihood that is reached by fitting cuts and noise in turn.

    A cut has to gain the `bar`, and a little for the variance that it frees. Many modest steps
    would then pass for a slow swing, so among cuts that leave only white noise, all but the first
    cost about what BIC asks.
    """
    return _Selection(y, shortest, bar).best()


class _Selection:
    def __init__(self, y: Floats, shortest: int, bar: float) -> None:
        self._cuts, self._term = candidates(y, shortest), np.log(len(y))
        self._penalty, self._further = bar + 2, 2 * (self._term + 2)
        self._memory = longest_memory(len(y))
        decays = _shares(min(self._memory / 2, len(y) / _DECAYS), _DECAY_STEP)
        self._likelihoods = {decay: Likelihood(y, self._cuts, decay) for decay in decays}
        self._segments = np.nonzero(self._cuts - self._cuts[:, None] >= shortest)

    def best(self) -> Explanation:
        """From no cuts, and from those that white noise, a quick one or the slowest would leave."""
        noises = [SeriesNoise(1 - self._memory**-power) for power in (0, 0.1, 1)]
        starts = [(0, len(self._cuts) - 1), *map(self._cuts_given, noises)]
        tried: dict[tuple[int, ...], Explanation] = {}
        for used in starts:
            for _ in range(_ROUNDS):
                if used in tried:
                    break
                tried[used] = self._noise_given(np.array(used))
                used = self._cuts_given(tried[used].noise)
        return min(tried.values())

    def _cuts_given(self, noise: SeriesNoise) -> tuple[int, ...]:
        costs = np.full((len(self._cuts),) * 2, np.inf)
        first, last = self._segments
        costs[first, last] = self._likelihoods[noise.decay].cost(first, last, noise.pull)
        return tuple(cheapest(costs + (self._penalty if noise.pull else self._further)).tolist())

    def _noise_given(self, used: Ints) -> Explanation:
        found, edges = [], tuple(self._cuts[used].tolist())
        count = len(used) - 2
        of_white = self._penalty + self._further * (count - 1) if count else 0
        for decay, likelihood in self._likelihoods.items():
            pulls = _shares(self._memory * (1 - decay), _PULL_STEP)
            costs = likelihood.cost(used[:-1], used[1:], pulls[:, None]).sum(axis=1)
            of_noise = self._term / 2 * (1 + (decay > 0))
            costs += np.where((pulls > 0) | (decay > 0), self._penalty * count + of_noise, of_white)
            found.append(Explanation(costs.min(), edges, SeriesNoise(pulls[costs.argmin()], decay)))
        return min(found)


def _shares(memory: float, step: float) -> Floats:
    """1 − 1/m, for memories m from 1 up to this one."""
    count = 1 + max(round(np.log(memory) / np.log(step)), 0)
    return np.asarray(1 - 1 / np.geomspace(1, memory, count))
