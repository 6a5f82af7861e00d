"""What moved in a column, in plain words: `median 40 → 50`."""

from collections.abc import Sequence

import numpy as np
from scipy import stats

from osdre.arrays import Floats, strided
from osdre.schemas.drift import MIN_KL, ColumnDrift
from osdre.tables.messages import listed, quoted
from osdre.tables.schema import UNSEEN, Column, Rows, Schema

_LEADING = 10
_SHARE_OF_FIRST = 0.25
"""A column with less of the first one's KL, and under `MIN_KL`, has mostly noise to state."""
_MAX_ROWS = 5000
"""Of a list column, for the mean of its vectors."""
_CUTS = 500
"""Of each side, at which their shares are compared."""
_BOTH_WAYS = 0.4
"""If mass has moved against the main direction by this share of it, the spread has changed."""

_MOST = 0.7
"""A clump outside the reference's range, such as -999, is the change if it is this much of it."""

Sides = tuple[Floats, Floats]
"""The reference's values, and the current ones."""


def with_statements(
    columns: Sequence[ColumnDrift], schema: Schema, reference: Floats, rows: Rows
) -> list[ColumnDrift]:
    """The leading columns that have moved get their `change`."""
    groups, stated = schema.groups, list(columns)
    for rank, moved in enumerate(columns[:_LEADING]):
        if moved.kl > min(MIN_KL, _SHARE_OF_FIRST * columns[0].kl):
            positions = groups[moved.name]
            column = schema.columns[positions[0]]
            change: str | None
            if column.part_of is None:
                sides = reference[:, positions[0]], rows.values[:, positions[0]]
                change = _of_column(column, sides, rows.unseen.get(column.name, []))
            else:
                vectors = (strided(x, _MAX_ROWS)[:, positions] for x in (reference, rows.values))
                change = _of_list(*vectors)
            stated[rank] = moved.model_copy(update={"change": change})
    return stated


def _of_column(column: Column, sides: Sides, unseen: Sequence[str]) -> str:
    """Of the gaps and the values, whichever has moved more of the rows."""
    gaps = [float(np.isnan(side).mean()) for side in sides]
    before, now = (np.sort(side[~np.isnan(side)]) for side in sides)
    if len(before) and len(now):
        is_number = column.kind == "numeric"
        moved, text = (
            _of_numbers(before, now) if is_number else _of_codes(column, before, now, unseen)
        )
        if moved * (1 - max(gaps)) >= abs(gaps[1] - gaps[0]):
            return text
    return f"missing {_shares(*gaps)}"


def _of_numbers(before: Floats, now: Floats) -> tuple[float, str]:
    """Both are sorted."""

    def above(cuts: Floats) -> Floats:
        return np.array([1 - x.searchsorted(cuts, "right") / len(x) for x in (before, now)])

    cuts = np.union1d(strided(before, _CUTS), strided(now, _CUTS))
    rise = np.diff(above(cuts), axis=0)[0]
    back, moved = sorted([float(rise.max()), float(-rise.min())])
    low, median, high = np.array(
        [np.quantile(x, [0.1, 0.5, 0.9], method="lower") for x in (before, now)]
    ).T
    for word, end, beyond in (
        ("below", before[0], now[now < before[0]]),
        ("above", before[-1], now[now > before[-1]]),
    ):
        share = len(beyond) / len(now)
        if 0 < _MOST * moved <= share < 0.5 and stats.iqr(beyond) < np.abs(beyond - end).min():
            return moved, f"{word} {_numbers(end)[0]}: {_shares(0, share)}"
    if back > _BOTH_WAYS * moved and (low[0] != low[1] or high[0] != high[1]):
        a, b, c, d = _numbers(low[0], high[0], low[1], high[1])
        return moved, f"middle 80%: {a} to {b} → {c} to {d}"
    if median[0] != median[1] and np.abs(np.diff(above(median), axis=0)).max() >= moved / 2:
        return moved, "median {} → {}".format(*_numbers(*median))
    cut = cuts[np.abs(rise).argmax()]
    shown = _numbers(cut, cuts[min(cuts.searchsorted(cut) + 1, len(cuts) - 1)])[0]
    return moved, f"above {shown}: {_shares(*above(cut))}"


def _of_codes(
    column: Column, before: Floats, now: Floats, unseen: Sequence[str]
) -> tuple[float, str]:
    """The category whose share has changed most, on a scale where 0 → 5% outweighs 50 → 60%."""
    size = len(column.categories) + 1
    shares = np.array(
        [np.bincount((x - UNSEEN).astype(int), minlength=size) / len(x) for x in (before, now)]
    )
    change = np.diff(np.sqrt(shares), axis=0)[0]
    place = int(np.abs(change).argmax())
    name = quoted(column.categories[place + UNSEEN]) if place else f"new ({listed(unseen)})"
    return float(np.abs(np.diff(shares, axis=0)).sum() / 2), f"{name} {_shares(*shares[:, place])}"


def _of_list(before: Floats, now: Floats) -> str | None:
    complete = [~np.isnan(side).any(axis=1) for side in (before, now)]
    gaps = [1 - float(rows.mean()) for rows in complete]
    if min(rows.sum() for rows in complete) > 1:
        before, now = before[complete[0]], now[complete[1]]
        radius, spread = (float(np.sqrt(side.var(axis=0, ddof=1).sum())) for side in (before, now))
        luck = radius**2 / len(before) + spread**2 / len(now)
        move = max(float(np.square(now.mean(axis=0) - before.mean(axis=0)).sum()) - luck, 0) ** 0.5
        if max(move, abs(spread - radius)) >= abs(gaps[1] - gaps[0]) * radius:
            return "mean vector moved by {:.2g}; spread {} → {}".format(
                move, *_numbers(radius, spread)
            )
    return f"missing {_shares(*gaps)}" if gaps[0] != gaps[1] else None


def _numbers(*numbers: float) -> list[str]:
    """With the fewest digits, from three up, that tell them apart."""
    for digits in range(3, 18):
        texts = [_number(number, digits) for number in numbers]
        if len(set(texts)) == len(set(numbers)):
            break
    return texts


def _number(number: float, digits: int) -> str:
    return (
        f"{number:,.0f}" if 10**digits <= abs(number) + 0.5 < 1e15 else f"{number + 0:,.{digits}g}"
    )


def _shares(before: float, now: float) -> str:
    decimals = 0 if abs(now - before) >= 0.03 else 1
    return f"{before:.{decimals}%} → {now:.{decimals}%}"
