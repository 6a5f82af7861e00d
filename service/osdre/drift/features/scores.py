"""Normal scores as drift reads them: bounded, in float32, and 0 where a value is missing."""

import numpy as np

from osdre.arrays import Floats, row_blocks
from osdre.drift.features.components import clipped
from osdre.tables.convert.scores import KNOTS, NormalScores

_HALVINGS = [KNOTS >> i for i in range(1, KNOTS.bit_length())]
"""The steps of a binary search among a column's knots."""


class BoundedScores:
    """Maps (rows, columns) numbers to their normal scores on a reference."""

    def __init__(self, reference: Floats) -> None:
        fit = NormalScores.fit(reference)
        self._lowest, self._highest = fit.knots[:, :1], fit.knots[:, -1:]
        # All columns' knots lie in one line, each with the slope from it to the next.
        self._knots, self._scores = fit.knots.ravel(), fit.scores.ravel()
        self._first = KNOTS * np.arange(len(fit.knots))[:, None]
        slopes = np.zeros(fit.knots.shape)
        widths = np.diff(fit.knots)
        with np.errstate(over="ignore"):  # between subnormal numbers
            np.divide(np.diff(fit.scores), widths, out=slopes[:, :-1], where=widths > 0)
        self._slopes = np.nan_to_num(slopes).ravel()
        self._constant = np.flatnonzero(np.fmin.reduce(reference) == np.fmax.reduce(reference))

    def __call__(self, numbers: Floats) -> Floats:
        scores = np.empty(numbers.shape, np.float32)
        for rows in row_blocks(len(numbers), row_bytes=32 * numbers.shape[1]):
            scores[rows] = clipped(self._interpolated(numbers[rows].T)).T
        scores[:, self._constant] = scores[:, self._constant].round()  # float32's error is no move
        return scores

    def _interpolated(self, columns: Floats) -> Floats:
        """Of (columns, rows) numbers, what `np.interp` gives, in a third of its time.

        That searches for one value at a time, and the processor guesses half of its branches wrong.
        """
        x = np.array(columns, float, order="C")
        x.clip(self._lowest, self._highest, out=x)
        below = self._first.repeat(x.shape[1], axis=1)
        for step in _HALVINGS:
            below += (x >= self._knots[step:].take(below)) * step
        x -= self._knots.take(below)
        x *= self._slopes.take(below)
        x += self._scores.take(below)
        return x
