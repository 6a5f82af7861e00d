"""log p_current(x) − log p_reference(x), by a logistic regression between the two sets of rows."""

import numpy as np

from osdre.arrays import Floats, Ints, chosen
from osdre.drift.divergence.design import DesignRows, ReferenceDesign
from osdre.drift.divergence.terms import RowRegression
from osdre.drift.features.encoder import EncodedRows
from osdre.schemas.drift import MAX_BLAMED_ROWS
from osdre.stats.clusters import FIT_ROWS
from osdre.stats.linear import Estimate
from osdre.stats.regression import LOGISTIC

_MAX_CURRENT_ROWS = 20_000


class DensityRatio:
    """The log-ratio of some current rows to the reference, as a function of any row."""

    def __init__(
        self, design: ReferenceDesign, rows: EncodedRows, reference_per_row: int = 2
    ) -> None:
        """More rows of the reference for each current one cost time, and gain less and less."""
        self.design, self.current = design, design(rows)
        fitted = chosen(len(rows), _MAX_CURRENT_ROWS)
        others = design.sample(max(reference_per_row * len(fitted), FIT_ROWS // 2))
        both = self.current.take(fitted) + others
        is_current = (np.arange(len(both)) < len(fitted)).astype(float)
        self._log_odds = RowRegression(design.encoder, both, is_current, LOGISTIC)
        self._even_odds = np.log(len(fitted) / len(others))
        # No row vouches for itself, or those that are merely rare would have the highest ratios.
        ours, self._at_others = np.split(self._log_odds.left_out - self._even_odds, [len(fitted)])
        self.at_current = self(self.current) if len(fitted) < len(rows) else ours
        self.at_current[fitted] = ours

    def __call__(self, rows: DesignRows) -> Floats:
        return np.asarray(self._log_odds(rows) - self._even_odds)

    def typical_rows(self) -> Ints:
        """The current rows with the highest ratios above 1, the highest first."""
        count = min(MAX_BLAMED_ROWS, int(np.sum(self.at_current > 0)))
        return np.argsort(-self.at_current, kind="stable")[:count]

    def kl(self, thorough: bool = False) -> Estimate:
        """Donsker and Varadhan's bound. It follows sharp edges, which fixed features blur.

        The ratio is clipped to what the reference's rows can vouch for (Song and Ermon, 2020).
        A `thorough` estimate reads all of those rows, and not only those that were fitted.
        """
        at_reference, limit = self._at_others, np.log(len(self._at_others)) / 2
        if thorough:
            at_reference = self(self.design.rows)
            at_reference[chosen(len(at_reference), len(self._at_others))] = self._at_others
        ours = Estimate.mean_of(self.at_current.clip(-limit, limit))
        theirs = Estimate.mean_of(np.exp(at_reference.clip(-limit, limit)))
        error = np.hypot(ours.error, theirs.error / theirs.value)
        return Estimate(ours.value - float(np.log(theirs.value)), float(error))
