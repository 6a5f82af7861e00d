"""One column on two sides, and the clearest change among its numbers."""

from typing import Literal, NamedTuple, Self

import numpy as np

from osdre.arrays import Floats, Ints, strided
from osdre.schemas.change import Change, numbers
from osdre.schemas.naming import MIN_NAMED_ROWS
from osdre.stats.evidence import binomial, bonferroni_threshold
from osdre.stats.linear import TINY

CUTS = 200
"""Of each side, at which their shares are compared."""
_MOST = 0.75
_LOW_MIDDLE_HIGH = np.array([0.1, 0.5, 0.9])


class Finding(NamedTuple):
    """A change among a column's values."""

    change: Change
    evidence: float
    tries: int
    """It is the clearest of so many that were looked at."""


class Sides(NamedTuple):
    """One column in the reference and in the current rows. Counts are (2, ·), in that order."""

    before: Floats
    """The values that are present, as is `now`."""
    now: Floats
    rows: Ints
    """Of each side, with those that have a gap."""

    @classmethod
    def of(cls, before: Floats, now: Floats) -> Self:
        """From both sides' cells, sorted."""
        present = (side[: side.searchsorted(np.nan)] for side in (before, now))
        return cls(next(present), next(present), np.array([len(before), len(now)]))

    @property
    def present(self) -> Ints:
        return np.array([len(self.before), len(self.now)])

    def above(self, cuts: Floats, side: Literal["left", "right"] = "right") -> Ints:
        """How many of the sorted values lie above each cut or, from the `left`, also at it."""
        return np.array([len(x) - x.searchsorted(cuts, side) for x in (self.before, self.now)])

    def rise(self, counts: Ints) -> Floats:
        """How much of the values each count has gained."""
        return np.asarray(counts[1] / len(self.now) - counts[0] / len(self.before))

    def evidence(self, counts: Floats | Ints) -> Floats:
        """That each count's share of the values has changed. Gaps have no part in it."""
        return share_evidence(counts, self.present)

    def share_change(self, quantity: str, counts: Floats | Ints) -> Change:
        """A count's share of all rows, gaps included, as the bars of a chart have it."""
        before, now = counts / self.rows
        return Change(quantity, before, now, "share")

    def change_in_gaps(self) -> Change:
        return self.share_change("missing", self.rows - self.present)

    def gaps_outweigh(self, found: Finding) -> bool:
        """Gaps are tested once. If they are clear, the best of many tries must allow for luck."""
        evidence = float(share_evidence(self.present[:, None], self.rows)[0])
        allowance = float(np.log(found.tries)) if evidence > bonferroni_threshold(0) else 0
        return evidence > found.evidence - allowance + TINY


def share_evidence(counts: Floats | Ints, totals: Ints) -> Floats:
    """The G-test of whether each of these (2, ·) counts is the same share of both `totals`."""
    pooled = counts.sum(axis=0) / totals.sum()
    return np.asarray(binomial(counts, totals[:, None], pooled).sum(axis=0))


def of_numbers(sides: Sides) -> Finding:
    """The plainest thing that explains the change: one value, the spread, the median or a tail."""
    before, now = sides.before, sides.now
    cuts = np.unique(np.concatenate([_cuts(before), _cuts(now)])) + 0  # -0 is 0
    above = sides.above(cuts)
    of_cuts, rise = sides.evidence(above), sides.rise(above)
    cut = int(of_cuts.argmax())
    evidence = float(of_cuts[cut])

    spike = _spike(sides, evidence)
    if spike:
        return spike

    def is_real(points: Floats) -> bool:
        """Whether a move at these points is more than the noise beside a clear one elsewhere."""
        there = sides.evidence(sides.above(points)).max()
        is_clear = evidence >= bonferroni_threshold(len(cuts))
        return not is_clear or bool(there > bonferroni_threshold(len(points)))

    quantiles = [x[(_LOW_MIDDLE_HIGH * (len(x) - 1)).astype(int)] for x in (before, now)]
    low, median, high = np.transpose(quantiles)
    back, moved = sorted([float(rise.max()), float(-rise.min())])
    has_spread = back > moved / 2 and (low[0] != low[1] or high[0] != high[1])
    # A shift takes all the moved rows past the median, up to half, and a new tail half of them.
    passed = np.abs(sides.rise(sides.above(median))).max()
    has_shifted = median[0] != median[1] and passed >= min(moved, 0.5) / np.sqrt(2)
    last, following = numbers(cuts[cut], cuts[min(cut + 1, len(cuts) - 1)])
    if has_spread and is_real(np.r_[low, high]):
        change = Change("middle 80%", (low[0], high[0]), (low[1], high[1]))
    elif has_shifted and is_real(median):
        change = Change("median", median[0], median[1])
    elif cuts[cut] < median[0]:
        change = sides.share_change(f"below {following}", sides.present - above[:, cut])
    else:
        change = sides.share_change(f"above {last}", above[:, cut])
    return Finding(change, evidence, tries=len(cuts))


def _cuts(values: Floats) -> Floats:
    """Some of these sorted values: evenly spaced, and ever closer toward each end."""
    from_end = 2 ** np.arange(len(values).bit_length()) - 1
    return np.concatenate([strided(values, CUTS), values[from_end], values[-1 - from_end]])


def _spike(sides: Sides, of_cut: float) -> Finding | None:
    """The value that has most clearly become common, unless the best cut tells the change better.

    That cut has the evidence `of_cut`. A value that used to be rare needs only most of that, since
    at either end of a column the cut holds the same rows.
    """
    values, rows = np.unique(sides.now, return_counts=True)
    values = values[rows >= MIN_NAMED_ROWS]
    if not len(values):
        return None
    counts = sides.above(values, "left") - sides.above(values)
    evidence = sides.evidence(counts) * (sides.rise(counts) > 0)
    best = int(evidence.argmax())
    was, has = counts[:, best] / sides.present
    explains_cut = was < has / 4 and evidence[best] > _MOST * of_cut
    if not explains_cut and evidence[best] <= of_cut + bonferroni_threshold(0):
        return None
    change = sides.share_change(f"value {values[best] + 0:.8g}", counts[:, best])
    return Finding(change, max(float(evidence[best]), of_cut), tries=len(values) + CUTS)
