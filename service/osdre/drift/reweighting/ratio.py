"""log p_current(x) − log p_reference(x), by a logistic regression between the two sets of rows."""

from functools import cached_property

import numpy as np
from scipy.optimize import brentq

from osdre.arrays import Floats, Ints
from osdre.drift.reweighting.regression import LOGISTIC, Regression
from osdre.drift.reweighting.view import Standard, View

MAX_BLAMED_ROWS = 50
EDGE_ROWS = 3
"""Terms level off, so the reference's last row or two can look like those far beyond it."""

_MAX_CURRENT_ROWS = 20_000
_LEAST_REFERENCE_ROWS = 2000


class Ratio:
    def __init__(self, standard: Standard, current: Floats, reference_per_row: int = 2) -> None:
        """More rows of the reference for each current one cost time, and gain less and less."""
        self.standard, self.current = standard, standard.view(current)
        self._fitted = _spread(len(current), _MAX_CURRENT_ROWS)
        wanted = max(reference_per_row * len(self._fitted), _LEAST_REFERENCE_ROWS)
        others = _spread(len(standard.rows), wanted)
        both = self.current.take(self._fitted) + standard.rows.take(others)
        is_current = (np.arange(len(both)) < len(self._fitted)).astype(float)
        self._log_odds = Regression.fit(standard.baseline, both, is_current, LOGISTIC)
        self._even_odds = np.log(len(self._fitted) / len(others))

    @property
    def cap(self) -> float:
        """On a weight: the root of the reference's rows, as in Ionides's truncation."""
        return float(np.sqrt(len(self.standard.rows)))

    def weights(self, rows: View) -> Floats:
        """The ratio, clipped to [1 / cap², cap], and scaled to a mean of 1 on the reference."""
        return self._clipped(self._log_odds(rows) - self._log_scale)

    @cached_property
    def at_reference(self) -> Floats:
        """The weights of the reference's own rows."""
        return self._clipped(self._reference_odds - self._log_scale)

    def typical_rows(self) -> Ints:
        """The current rows with the highest ratios above 1, the highest first."""
        count = min(MAX_BLAMED_ROWS, int(np.sum(self._at_current > self._even_odds)))
        return np.argsort(-self._at_current, kind="stable")[:count]

    def outside_share(self) -> float:
        """Of the current rows: those with a higher ratio than nearly all of the reference."""
        edge = np.sort(self._reference_odds)[-EDGE_ROWS]
        return float(np.mean(self._at_current > edge + 1e-3))

    @cached_property
    def _at_current(self) -> Floats:
        """No row vouches for itself, or those that are merely rare would come first."""
        log_odds = self._log_odds(self.current)
        log_odds[self._fitted] = self._log_odds.left_out[: len(self._fitted)]
        return log_odds

    @cached_property
    def _reference_odds(self) -> Floats:
        return self._log_odds(self.standard.rows)

    @cached_property
    def _log_scale(self) -> float:
        log_odds = self._reference_odds
        ends = log_odds.min() - 1, log_odds.max() + 1
        return float(brentq(lambda shift: self._clipped(log_odds - shift).mean() - 1, *ends))

    def _clipped(self, log_weights: Floats) -> Floats:
        return np.asarray(np.exp(log_weights.clip(max=50)).clip(self.cap**-2, self.cap))


def _spread(rows: int, most: int) -> Ints:
    """Some rows, at random: a stride could fall in step with a cycle."""
    return np.random.default_rng(0).choice(rows, min(rows, most), replace=False)
