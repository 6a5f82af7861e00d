"""Rows in the forms that a regression's terms read."""

from dataclasses import dataclass, replace

import numpy as np

from osdre.arrays import Floats, Ints
from osdre.drift.baseline import Baseline
from osdre.drift.features import Encoded
from osdre.drift.linear import Moments, inverse_root

_REACH = 4
"""Scores are clipped here, so that no weight is extrapolated from one wild cell."""
_RIDGE = 0.001
"""Small beside the variance of a rare category, or a rule that it breaks would not show."""
_USUAL = 0.95
"""The share of the reference that counts as not strange at all."""


@dataclass(frozen=True)
class View:
    """Each array is (·, rows)."""

    values: Floats
    levels: Ints
    factors: Floats
    """Scores, their soft steps and indicators: what may be multiplied in pairs."""
    clusters: Floats
    signs: Floats
    """How far out a row lies, whether it has anything new, and last how strange it is."""

    def __len__(self) -> int:
        return int(self.values.shape[1])

    def take(self, rows: Ints) -> "View":
        return View(*(part[:, rows] for part in vars(self).values()))

    def __add__(self, other: "View") -> "View":
        return View(*map(np.hstack, zip(vars(self).values(), vars(other).values(), strict=True)))


class Standard:
    """A reference's rows as a view, and the way to view others like them.

    A strange row has a large Mahalanobis distance in the factors. That is how a broken rule between
    columns shows, such as a code with another's name, where each combination is too rare to count.
    """

    def __init__(self, baseline: Baseline) -> None:
        self.baseline = baseline
        rows = self._plain(baseline.values, baseline.reference.rows)
        moments = Moments.of(rows.factors.T)
        self._mean = moments.mean.astype(np.float32)[:, None]
        self._whitening = inverse_root(moments.covariance, _RIDGE).astype(np.float32)
        # Each row's distance from the others, or new rows would all look stranger than these.
        distance = self._distance(rows)
        distance /= np.maximum(1 - distance / len(rows), 0.01)
        self._usual = float(np.quantile(distance, _USUAL))
        self.rows = self._with_strangeness(rows, distance)

    def view(self, values: Floats) -> View:
        rows = self._plain(values, self.baseline.encoder(values))
        return self._with_strangeness(rows, self._distance(rows))

    def _plain(self, values: Floats, encoded: Encoded) -> View:
        phi, z = self.baseline.features.groups(encoded), encoded.coordinates
        factors = np.hstack([z.clip(-_REACH, _REACH), phi["steps"], phi["indicators"]])
        signs = np.vstack([np.log1p(phi["squares"].sum(axis=1)), phi["novel"].T])
        return View(values.T, encoded.levels.T, factors.T.copy(), phi["clusters"].T, signs)

    def _distance(self, rows: View) -> Floats:
        return np.asarray(np.square(self._whitening @ (rows.factors - self._mean)).sum(axis=0))

    def _with_strangeness(self, rows: View, distance: Floats) -> View:
        strangeness = np.log((distance + 1) / (self._usual + 1)).clip(0, _REACH)
        return replace(rows, signs=np.vstack([rows.signs, strangeness]))
