"""The statistics of all segments at once, each against its own rows of the reference."""

import numpy as np

from osdre.arrays import Floats
from osdre.drift.features.segment_encoder import SegmentEncoder, SegmentRows, members
from osdre.drift.testing.joint import covariance_evidence, products
from osdre.drift.testing.marginal import Histogram, LocationScale, Missingness, Spike
from osdre.drift.testing.statistic import TestStatistics
from osdre.drift.testing.summary import Summary
from osdre.schemas.drift import MIN_REFERENCE_ROWS
from osdre.stats.evidence import chi_square
from osdre.stats.linear import RIDGE, column_sums


class SegmentBattery:
    """A battery whose components are those of every segment.

    So one null, of the largest evidence among them all, allows for the number of segments and for
    the rows that they share (Westfall and Young, 1993).
    """

    def __init__(self, encoder: SegmentEncoder, ordered: bool) -> None:
        self._encoder, self._count, width = encoder, len(encoder.fits), len(encoder.owners)
        every = (kind(encoder) for kind in (Histogram, Missingness, Spike, LocationScale))
        self._marginal = [statistic for statistic in every if len(statistic.columns)]
        segments, columns = np.divmod(np.concatenate([s.columns for s in self._marginal]), width)

        factors, each = encoder.factor_columns, np.arange(self._count)
        self._apart = factors[:, None] != factors
        self._log_tries = np.log(self._apart.sum(axis=1) + 1)
        sizes = [*(len(s.columns) for s in self._marginal), len(each), len(each) * len(factors)]
        sizes = [size for size in sizes if size]
        self.starts = np.cumsum(sizes) - sizes
        self.leads: Floats = np.zeros(len(sizes))
        """Of each statistic."""
        self.segments = np.r_[segments, each, each.repeat(len(factors))]
        self.columns = np.r_[
            encoder.owners[columns],
            np.full(len(each), -1),
            np.tile(encoder.owners[factors], len(each)),
        ]
        self.is_marginal = np.arange(len(self.segments)) < len(segments)
        """Of each component."""
        rows = np.bincount(encoder.reference.segments.ravel() + 1)[1:]
        self._shares = rows / len(encoder.reference) if ordered else None
        # A few rows cannot say how far out a value lies, so ranks alone speak for such a segment.
        self._has_scores = rows[:, None] >= MIN_REFERENCE_ROWS[ordered]
        self.total = self.summarise(encoder.reference)

    def summarise(self, rows: SegmentRows) -> Summary:
        levels, width = self._encoder.levels, rows.factors.shape[2] + 1
        sums = np.zeros((self._count, 2, width, width))
        scores = np.zeros((self._count, rows.scores.shape[2]))
        for segment, column, own in members(rows.segments):
            sums[segment] = products(rows.factors[:, column].take(own, axis=0))
            scores[segment] = column_sums(rows.scores[:, column].take(own, axis=0))
        counts = levels.count(rows.levels)[: levels.size]
        scores *= self._has_scores
        return Summary(len(rows), {"counts": counts, "scores": scores.ravel(), "products": sums})

    def compare(self, window: Summary, reference: Summary) -> TestStatistics:
        found = [statistic.compare(window, reference) for statistic in self._marginal]
        found += [self._means(window, reference), self._interactions(window, reference)]
        kl, evidence = map(np.concatenate, zip(*found, strict=True))
        n, m = _rows(window), _rows(reference)
        counted = np.minimum(n, m).clip(max=1)
        kl = kl * counted[self.segments]
        if self._shares is not None:
            # Dependent rows' evidence grows with their number, and the null has the usual mix.
            usual = _effective(window.rows * self._shares, m)
            counted *= (usual / _effective(n, m)).clip(max=1)
        return TestStatistics(kl, evidence * counted[self.segments])

    def sizes(self, window: Summary, reference: Summary) -> Floats:
        """The effective size of each component."""
        return np.asarray(_effective(_rows(window), _rows(reference))[self.segments])

    def _means(self, window: Summary, reference: Summary) -> TestStatistics:
        """Hotelling's T² on the numbers, for many small moves at once."""
        width, n, m = self._encoder.paired_numbers, _rows(window), _rows(reference)
        ours, theirs = (
            x.sums["products"][:, 0, : width + 1, : width + 1] for x in (window, reference)
        )
        both = (ours + theirs) / (n + m).clip(1)[:, None, None]
        covariance = both[:, 1:, 1:] - both[:, 1:, :1] * both[:, :1, 1:] + RIDGE * np.eye(width)
        change = ours[:, 0, 1:] / n.clip(1)[:, None] - theirs[:, 0, 1:] / m.clip(1)[:, None]
        inverse, size = np.linalg.inv(covariance), _effective(n, m)
        freedom = (width - RIDGE * np.trace(inverse, axis1=1, axis2=2)).clip(1)
        square = size * np.einsum("si,sij,sj->s", change, inverse, change)
        evidence = chi_square(square / freedom, freedom)
        return TestStatistics(evidence / size, evidence)

    def _interactions(self, window: Summary, reference: Summary) -> TestStatistics:
        """For each factor, the clearest change in how it goes with one of another column."""
        pairs = covariance_evidence(window.sums["products"], reference.sums["products"])
        evidence = ((pairs * self._apart).max(axis=2, initial=0) - self._log_tries).clip(0)
        size = _effective(_rows(window), _rows(reference))
        return TestStatistics(np.ravel(evidence / size[:, None]), evidence.ravel())


def _rows(summary: Summary) -> Floats:
    """Of each segment."""
    return np.asarray(summary.sums["products"][:, 0, 0, 0])


def _effective(rows: Floats, reference_rows: Floats) -> Floats:
    """As if a side with no rows had one."""
    return np.asarray(1 / (1 / rows.clip(1) + 1 / reference_rows.clip(1)))
