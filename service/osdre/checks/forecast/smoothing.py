"""What a stream's next window should be like: a level, plus an offset for its time of the week.

It is the exponential smoothing of Holt and Winters, with errors bounded before they are learnt
from (Gelper, Fried and Croux, 2010), so that one odd day does not echo in the next or a week later.
Each class keeps its arrays as the layers of one, which is what a monitor stores.
"""

from typing import Self

import numpy as np

from osdre.arrays import Bools, Floats
from osdre.checks.forecast.residuals import Residuals
from osdre.stats.linear import TINY

_LEVEL_MEMORY = 0.8
"""What a window leaves of the weight of those before it."""
_SEASON_GAIN, _KEPT_WEEKS = 0.2, 3
_DISPERSION_WINDOWS = 60
_STEP_BOUND, _DISPERSION_BOUND = 2.5, 4
"""In standard deviations: the most that one window can teach."""
LEARNING_WINDOWS = 14
"""So many must have been forecast, and their errors seen, before one is judged."""
SETTLING_WINDOWS = 4
"""Before so many errors are known, nothing says that one of them is large."""


class Season:
    """One time of the week: for each of an array of quantities, how it differs from the level."""

    def __init__(self, layers: Floats) -> None:
        self.layers, self._past = layers, layers[3:]
        self.offset, self.visits, self.rows = layers[:3]
        """With the rows that it rests on, older ones discounted."""

    @classmethod
    def after(cls, offset: Floats) -> Self:
        """A time that has not come yet is expected to be like the one before it."""
        return cls(np.array([offset, 0 * offset, 0 * offset, *[offset] * _KEPT_WEEKS]))

    def learn(self, deviation: Floats, step: Floats, seen: Bools, normal: Bools) -> None:
        """`deviation` is from the level, and `step` is the error within its bounds.

        The first weeks give a median. After them the offset stays within the range of the last
        few, so that what has come three weeks running is the new pattern, though it was not normal.
        """
        self._past[:] = np.where(seen, [deviation, *self._past[:-1]], self._past)
        self.visits += normal
        low, high = self._past.min(axis=0), self._past.max(axis=0)
        early = np.where(self.visits == 1, deviation, self._past.sum(axis=0) - low - high)
        later = np.clip(self.offset + _SEASON_GAIN * step * normal, low, high)
        self.offset[:] = np.where(normal & (self.visits <= _KEPT_WEEKS), early, later)

    def refine(self, change: Floats) -> None:
        """The last visit goes on."""
        self.offset += change
        self._past[0] += change


class Forecast:
    """For each of an array of quantities: its level, and how far windows usually miss it."""

    def __init__(self, layers: Floats) -> None:
        self.layers = layers
        self.level, self.weight, self.offset = layers[:3]
        """With the rows that it rests on, older ones discounted; and the last window's offset."""
        self.dispersion, self.errors = layers[3:5]
        """The mean square of residuals that would have 1 for independent rows, and their number."""
        self._shift, self._shifted_rows = layers[5:7]
        """The mean error during an incident."""
        self._former = layers[7]
        """The level before a change that has become normal, or NaN."""
        self._lately = layers[8]
        """The largest squared residual of the last few windows."""

    @classmethod
    def at(cls, level: Floats) -> Self:
        layers = np.zeros((9, *level.shape), np.float32)
        layers[0], layers[7] = level, np.nan
        return cls(layers)

    def nearest(self, season: Season, observed: Floats) -> Floats:
        """What was expected. After a change has become normal, so is the way back from it."""
        low, high = (end(self.level, self._former) + season.offset for end in (np.fmin, np.fmax))
        return np.asarray(np.clip(observed, low, high))

    def rows_behind(self, season: Season, rows: Floats) -> Floats:
        """The sample that a forecast is worth. A quiet hour's offset rests on few rows.

        What has never varied, at any hour, has no offset to be unsure of.
        """
        of_season = np.where(season.visits > 0, season.rows, rows)
        has_varied = (season.offset != 0) | (self.level * (1 - self.level) != 0)
        return np.asarray(1 / (1 / self.weight.clip(1) + has_varied / of_season.clip(1)))

    def track(self, season: Season, window: Residuals, held: Bools) -> None:
        """Keep the mean error of the quantities that are `held`, as part of an incident."""
        if held.any() or self._shifted_rows.any():
            error, rows = window.observed - self.level - season.offset, window.counted.trials
            self._shifted_rows[:] = held * (self._shifted_rows + rows)
            change = (error - self._shift) * rows / self._shifted_rows.clip(1)
            self._shift[:] = held * (self._shift + change)

    def learn(self, season: Season, window: Residuals, held: Bools, again: Bools) -> None:
        """Short windows come `again` in one slot, and are one visit to its season.

        All that is new in a first visit goes to that season. If any went to the level, nothing
        would hold that in place, and the offsets would be wrong by the next week.
        """
        observed, residuals, rows = window.observed, window.residuals, window.counted.trials
        seen, error = rows > 0, observed - self.level - season.offset
        normal, usual = seen & ~held, self.dispersion.clip(1)
        tested, is_first = normal & (season.visits > 0), again & (season.visits == 1)
        size = np.abs(residuals) / np.sqrt(usual)
        # A segment's residual is what sets it apart from the whole, which is the first.
        step = error * _STEP_BOUND / np.maximum(size, size[0]).clip(_STEP_BOUND)

        is_visit = ~again | (normal & (season.visits == 0))
        season.learn(observed - self.level, step, seen & is_visit, normal & is_visit)
        move = tested * step * rows / (rows + np.where(is_first, season.rows, self.weight) + TINY)
        is_counted = normal & (is_visit | is_first)
        season.rows += is_counted * (rows - _SEASON_GAIN * season.rows)
        season.refine(move * is_first)
        self.level += move * ~is_first
        self.weight[:] = np.where(normal, (self.weight + rows) * _LEVEL_MEMORY, self.weight)
        self.offset[:] = season.offset
        self._learn_dispersion(residuals**2, tested)

    def _learn_dispersion(self, square: Floats, tested: Bools) -> None:
        """Nothing bounds the first errors, so huge ones must be borne out by those that follow."""
        is_early, is_young = self.errors < SETTLING_WINDOWS - 1, self.errors < LEARNING_WINDOWS
        self.errors += tested
        most = np.where(is_early, np.inf, _DISPERSION_BOUND**2 * self.dispersion.clip(1))
        # Later errors count for more, since the first are those of a forecast that knew little.
        gain = tested * (3 / (2 * self.errors.clip(1) + 1)).clip(1 / _DISPERSION_WINDOWS)
        self.dispersion += gain * (square.clip(max=most) - self.dispersion)
        if (is_young := is_young & tested).any():
            self._lately[is_young] = np.maximum(square, self._lately / _DISPERSION_BOUND)[is_young]
            borne_out = (_DISPERSION_BOUND * self._lately).clip(2 * _DISPERSION_BOUND)
            np.minimum(self.dispersion, borne_out, out=self.dispersion, where=is_young)

    def adopt(self, quantities: Bools) -> None:
        """What they were during their incident is normal now."""
        self._former[:, quantities] = self.level[:, quantities]
        self.level += quantities * self._shift

    def forget_former(self, quantities: Bools) -> None:
        self._former[:, quantities] = np.nan
