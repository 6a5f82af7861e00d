"""What moved in a column, in plain words: `median 40 → 50`."""

from collections.abc import Sequence
from typing import Literal

import numpy as np

from osdre.arrays import Floats, Ints, sampled, strided
from osdre.drift.baseline import Baseline
from osdre.schemas.drift import MAX_BLAMED_COLUMNS, ColumnDrift
from osdre.stats.clusters import FIT_ROWS
from osdre.tables.messages import listed, quoted
from osdre.tables.schema import UNSEEN, Column, Rows

_CUTS = 200
"""Of each side, at which their shares are compared."""
_LOW_MIDDLE_HIGH = np.array([0.1, 0.5, 0.9])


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
        stated[rank] = moved.model_copy(update={"change": change})
    return stated


def column_change(column: Column, before: Floats, now: Floats, unseen: Sequence[str]) -> str:
    """Of the gaps and the values, whichever has moved more of the rows. Both sides are sorted."""
    gaps = [1 - side.searchsorted(np.nan) / len(side) for side in (before, now)]
    before, now = (side[: side.searchsorted(np.nan)] for side in (before, now))
    if len(before) and len(now):
        if column.kind == "numeric":
            moved, text = _of_numbers(before, now)
        else:
            moved, text = _of_codes(column, before, now, unseen)
        if moved * (1 - max(gaps)) >= abs(gaps[1] - gaps[0]):
            return text
    return f"missing {shares_text(*gaps)}"


def list_change(before: Floats, now: Floats) -> str | None:
    complete = [~np.isnan(side).any(axis=1) for side in (before, now)]
    gaps = [1 - float(rows.mean()) for rows in complete]
    if min(rows.sum() for rows in complete) > 1:
        before, now = before[complete[0]], now[complete[1]]
        radius, spread = (float(np.sqrt(side.var(axis=0, ddof=1).sum())) for side in (before, now))
        luck = radius**2 / len(before) + spread**2 / len(now)
        move = max(float(np.square(now.mean(axis=0) - before.mean(axis=0)).sum()) - luck, 0) ** 0.5
        if max(move, abs(spread - radius)) >= abs(gaps[1] - gaps[0]) * radius:
            return f"mean vector moved by {move:.2g}; spread {' → '.join(numbers(radius, spread))}"
    return f"missing {shares_text(*gaps)}" if gaps[0] != gaps[1] else None


def _of_numbers(before: Floats, now: Floats) -> tuple[float, str]:
    """The share of the rows that has moved, and the plainest thing that explains it."""

    def above(cuts: Floats, side: Literal["left", "right"] = "right") -> Floats:
        return 1 - np.array([x.searchsorted(cuts, side) / len(x) for x in (before, now)])

    cuts = np.union1d(strided(before, _CUTS), strided(now, _CUTS))
    shares = above(cuts)
    rise, at = shares[1] - shares[0], above(cuts, "left") - shares
    back, moved = sorted([float(rise.max()), float(-rise.min())])
    common = np.argmax(np.sqrt(at[1]) - np.sqrt(at[0]))
    was, has = at[:, common]
    if has > max(moved / 2, 2 / len(now)) and was**0.5 < has**0.5 / 2:
        return max(moved, has), f"value {cuts[common] + 0:.8g}: {shares_text(was, has)}"

    quantiles = [x[(_LOW_MIDDLE_HIGH * (len(x) - 1)).astype(int)] for x in (before, now)]
    low, median, high = np.transpose(quantiles)
    if back > moved / 2 and (low[0] != low[1] or high[0] != high[1]):
        ends = numbers(low[0], high[0], low[1], high[1])
        return moved, "middle 80%: {} to {} → {} to {}".format(*ends)
    # A shift takes all the moved rows past the median, up to half, and a new tail half of them.
    passed = np.ptp(above(median), axis=0).max()
    if median[0] != median[1] and passed >= min(moved, 0.5) / np.sqrt(2):
        return moved, "median {} → {}".format(*numbers(*median))
    cut = np.abs(rise).argmax()
    last, following = numbers(cuts[cut], cuts[min(cut + 1, len(cuts) - 1)])
    if cuts[cut] < median[0]:
        return moved, f"below {following}: {shares_text(*1 - shares[:, cut])}"
    return moved, f"above {last}: {shares_text(*shares[:, cut])}"


def _of_codes(
    column: Column, before: Floats, now: Floats, unseen: Sequence[str]
) -> tuple[float, str]:
    """The category whose share has changed most, on a scale where 0 → 5% outweighs 50 → 60%."""
    size = len(column.categories) + 1
    counts = np.array(
        [np.bincount((x - UNSEEN).astype(int), minlength=size) for x in (before, now)]
    )
    # New categories are due as often as the reference has one only once (Good and Turing).
    counts[0, 0] = np.sum(counts[0, 1:] == 1)
    shares = counts / [[len(before)], [len(now)]]
    # Those that a segment lacks may be known from others, and then come under their own names.
    shares[0, 0] = max(shares[0, 0] - shares[1, 1:][counts[0, 1:] == 0].sum(), 0)
    place = int(np.abs(np.diff(np.sqrt(shares), axis=0)).argmax())
    new = f"new ({listed(unseen)})" if unseen else "new"
    name = quoted(column.categories[place + UNSEEN]) if place else new
    moved = float(np.abs(np.diff(shares, axis=0)).sum() / 2)
    return moved, f"{name} {shares_text(*shares[:, place])}"


def numbers(*values: float) -> list[str]:
    """With the fewest digits, from three up, that tell them apart."""
    for digits in range(3, np.finfo(float).precision + 3):
        texts = [
            f"{float(f'{x:.{digits}g}') if abs(x) < 10**digits else round(x) + 0:,.15g}"
            for x in values
        ]
        if len(set(texts)) == len(set(values)):
            break
    return texts


def shares_text(before: float, now: float) -> str:
    decimals = int(abs(now - before) < 0.03)
    return f"{before:.{decimals}%} → {now:.{decimals}%}"
