"""The density ratio as a weight: bounded, and with a mean of 1 on the reference."""

from collections.abc import Callable

import numpy as np
import scipy

from osdre.arrays import Floats
from osdre.drift.divergence.design import DesignRows
from osdre.drift.divergence.ratio import DensityRatio
from osdre.stats.linear import FEW_ROWS, ROUNDING


class BoundedRatio:
    """A density ratio within [1 / cap², cap]. The cap is √rows of the reference (Ionides, 2008)."""

    def __init__(
        self, ratio: DensityRatio, refined: Callable[[DesignRows], Floats] | None = None
    ) -> None:
        """A `refined` log-ratio gives the weights in the place of the `ratio` itself."""
        self._ratio, self.current = refined or ratio, ratio.current
        plain = ratio(ratio.design.rows)
        log_ratio = refined(ratio.design.rows) if refined else plain
        self.cap = float(np.sqrt(len(log_ratio)))
        ends = log_ratio.min() - 1, log_ratio.max() + 1
        self._log_scale = scipy.optimize.brentq(
            lambda shift: self._bounded(log_ratio - shift).mean() - 1, *ends
        )
        self.at_reference = self._bounded(log_ratio - self._log_scale)
        # Terms level off, so the reference's last row or two can look like those far beyond it.
        edge = np.sort(plain)[-FEW_ROWS] + np.sqrt(ROUNDING)
        self.outside_share = float(np.mean(ratio.at_current > edge))
        """Of the current rows: those with a higher ratio than nearly all of the reference."""

    def __call__(self, rows: DesignRows) -> Floats:
        return self._bounded(self._ratio(rows) - self._log_scale)

    def outside_warning(self, consequence: str) -> list[str]:
        """Each reference row at the edge can stand for a share of 1 / cap, before it is clipped."""
        if self.outside_share <= FEW_ROWS / self.cap:
            return []
        return [
            f"{self.outside_share:.0%} of the current rows lie outside the reference, with no "
            f"overlap; {consequence}"
        ]

    def _bounded(self, log_weights: Floats) -> Floats:
        weights: Floats = np.exp(log_weights.clip(max=np.log(self.cap) + 1))
        return weights.clip(self.cap**-2, self.cap)
