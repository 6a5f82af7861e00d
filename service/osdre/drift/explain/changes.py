"""Finds the clearest change in a column, such as `median 40 → 50`."""

from collections.abc import Sequence
from typing import Literal, NamedTuple

import numpy as np

from osdre.arrays import Floats, Ints, sampled, strided
from osdre.drift.baseline import Baseline
from osdre.schemas.change import Change, numbers, shares_text
from osdre.schemas.drift import MAX_BLAMED_COLUMNS, ColumnDrift
from osdre.schemas.naming import MIN_NAMED_ROWS, new_categories
from osdre.stats.clusters import FIT_ROWS
from osdre.stats.evidence import binomial, bonferroni_threshold, chi_square, satterthwaite
from osdre.stats.linear import TINY, Estimate
from osdre.tables.messages import quoted
from osdre.tables.schema import UNSEEN, Column, Rows

__all__ = ["column_change", "list_change", "numbers", "shares_text", "with_changes"]

_CUTS = 200
"""Of each side, at which their shares are compared."""
_MOST = 0.75
_LOW_MIDDLE_HIGH = np.array([0.1, 0.5, 0.9])


class _Finding(NamedTuple):
    """A change among a column's values."""

    change: Change
    evidence: float
    tries: int
    """It is the clearest of so many that were looked at."""


class _Sides(NamedTuple):
    """One column in the reference and in the current rows. Counts are (2, ·), in that order."""

    before: Floats
    """The values that are present, as is `now`."""
    now: Floats
    rows: Ints
    """Of each side, with those that have a gap."""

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
        return _evidence(counts, self.present)

    def share_change(self, quantity: str, counts: Floats | Ints) -> Change:
        """A count's share of all rows, gaps included, as the bars of a chart have it."""
        before, now = counts / self.rows
        return Change(quantity, before, now, "share")

    def change_in_gaps(self) -> Change:
        return self.share_change("missing", self.rows - self.present)

    def gaps_outweigh(self, found: _Finding) -> bool:
        """Gaps are tested once. If they are clear, the best of many tries must allow for luck."""
        evidence = float(_evidence(self.present[:, None], self.rows)[0])
        allowance = float(np.log(found.tries)) if evidence > bonferroni_threshold(0) else 0
        return evidence > found.evidence - allowance + TINY


def _evidence(counts: Floats | Ints, totals: Ints) -> Floats:
    """The G-test of whether each of these (2, ·) counts is the same share of both `totals`."""
    pooled = counts.sum(axis=0) / totals.sum()
    return np.asarray(binomial(counts, totals[:, None], pooled).sum(axis=0))


def with_changes(
    columns: Sequence[ColumnDrift], baseline: Baseline, rows: Rows, among: Ints | None = None
) -> list[ColumnDrift]:
    """The leading columns that have moved get their `change`. `among` picks a segment's rows."""
    schema, stated = baseline.schema, list(columns)
    for rank, moved in enumerate(columns[:MAX_BLAMED_COLUMNS]):
        if not moved.kl:
            continue
        own = schema.groups[moved.name]
        if moved.name in schema.lists:
            vectors = baseline.sample(FIT_ROWS, among), sampled(rows.values, FIT_ROWS)
            change = list_change(*(side[:, own] for side in vectors))
        else:
            sides = baseline.sorted_column(own[0], among), np.sort(rows.values[:, own[0]])
            change = column_change(schema.columns[own[0]], *sides, rows.unseen.get(moved.name, []))
        if change:
            stated[rank] = moved.model_copy(update={"change": str(change)})
    return stated


def column_change(column: Column, before: Floats, now: Floats, unseen: Sequence[str]) -> Change:
    """The clearest change, in the gaps or in the values. Both sides are sorted.

    Clearest is as the test has it: by evidence, and not by size. Chance alone moves more rows past
    some cut than a few new gaps or a small spike take.
    """
    sides = _Sides(
        before[: before.searchsorted(np.nan)],
        now[: now.searchsorted(np.nan)],
        np.array([len(before), len(now)]),
    )
    if not sides.present.all():
        return sides.change_in_gaps()
    found = _of_numbers(sides) if column.kind == "numeric" else _of_codes(column, sides, unseen)
    return sides.change_in_gaps() if sides.gaps_outweigh(found) else found.change


def list_change(before: Floats, now: Floats) -> Change | None:
    """The clearest change in a column of vectors, each side (rows, elements)."""
    complete = (side[~np.isnan(side).any(axis=1)] for side in (before, now))
    sides = _Sides(next(complete), next(complete), np.array([len(before), len(now)]))
    if sides.present.min() > 1 and not sides.gaps_outweigh(found := _of_vectors(sides)):
        return found.change
    return sides.change_in_gaps() if np.ptp(sides.present / sides.rows) else None


def _of_vectors(sides: _Sides) -> _Finding:
    """How far the mean vector has moved, and the spread around it."""
    before, now = sides.before, sides.now
    radius, spread = (float(np.sqrt(side.var(axis=0, ddof=1).sum())) for side in (before, now))
    noise = radius**2 / len(before) + spread**2 / len(now)
    square = float(np.square(now.mean(axis=0) - before.mean(axis=0)).sum())
    move = max(square - noise, 0) ** 0.5
    change = Change(f"mean vector moved by {move:.2g}; spread", radius, spread)
    if not noise:
        return _Finding(change, np.inf if square else 0, tries=1)

    centred = [side - side.mean(axis=0) for side in (before, now)]
    standardised = strided(centred[0], _CUTS) * np.sqrt(before.shape[1]) / (radius or 1)
    _, freedom = satterthwaite(standardised, np.array([0]))
    of_mean = float(chi_square(np.array(square / noise), freedom)[0])
    was, has = (Estimate.mean_of(np.square(side / noise**0.5).sum(axis=1)) for side in centred)
    of_spread = (has.value - was.value) ** 2 / (was.error**2 + has.error**2 + TINY) / 2
    return _Finding(change, max(of_mean, of_spread), tries=2)


def _of_numbers(sides: _Sides) -> _Finding:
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
    return _Finding(change, evidence, tries=len(cuts))


def _cuts(values: Floats) -> Floats:
    """Some of these sorted values: evenly spaced, and ever closer toward each end."""
    from_end = 2 ** np.arange(len(values).bit_length()) - 1
    return np.concatenate([strided(values, _CUTS), values[from_end], values[-1 - from_end]])


def _spike(sides: _Sides, of_cut: float) -> _Finding | None:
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
    return _Finding(change, max(float(evidence[best]), of_cut), tries=len(values) + _CUTS)


def _of_codes(column: Column, sides: _Sides, unseen: Sequence[str]) -> _Finding:
    """The category whose share has changed most clearly. All new ones count as one."""
    size = len(column.categories) + 1
    codes = ((side - UNSEEN).astype(int) for side in (sides.before, sides.now))
    counts = np.array([np.bincount(side, minlength=size) for side in codes], float)
    # New categories are due as often as the reference has one only once (Good and Turing).
    due = np.sum(counts[0, 1:] == 1)
    # Those that a segment lacks may be known from others, and then come under their own names.
    known_elsewhere = counts[1, 1:][counts[0, 1:] == 0].sum() * len(sides.before) / len(sides.now)
    counts[0, 0] = max(due - known_elsewhere, 0)
    evidence = sides.evidence(counts)
    # By its own rows alone, so that of two categories 0 → 5% is named, and not 100 → 95%.
    share_of_now = len(sides.now) / sides.present.sum()
    place = int(binomial(counts[1], counts.sum(axis=0), share_of_now).argmax())
    new = f"new ({new_categories(unseen)})" if unseen else "new"
    name = quoted(column.categories[place + UNSEEN]) if place else new
    return _Finding(sides.share_change(name, counts[:, place]), float(evidence[place]), tries=size)
