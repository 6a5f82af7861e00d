"""Finds the clearest change in a column, such as `median 40 → 50`."""

from collections.abc import Sequence

import numpy as np

from osdre.arrays import Floats, Ints, chosen, sampled, strided
from osdre.drift.baseline import Baseline, most_rows
from osdre.drift.explain.findings import CUTS, Finding, Sides, of_numbers
from osdre.drift.explain.texts import Texts, text_change
from osdre.schemas.change import Change, numbers, shares_text
from osdre.schemas.drift import MAX_BLAMED_COLUMNS, ColumnDrift
from osdre.schemas.naming import new_categories
from osdre.stats.clusters import FIT_ROWS
from osdre.stats.evidence import binomial, chi_square, satterthwaite
from osdre.stats.linear import TINY, Estimate
from osdre.tables.messages import quoted
from osdre.tables.schema import UNSEEN, Column, Rows

__all__ = ["column_change", "list_change", "numbers", "shares_text", "with_changes"]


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
        elif moved.name in schema.texts:
            change = _of_text(moved.name, baseline, rows, among)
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
    sides = Sides.of(before, now)
    if not sides.present.all():
        return sides.change_in_gaps()
    found = of_numbers(sides) if column.kind == "numeric" else _of_codes(column, sides, unseen)
    return sides.change_in_gaps() if sides.gaps_outweigh(found) else found.change


def list_change(before: Floats, now: Floats) -> Change | None:
    """The clearest change in a column of vectors, each side (rows, elements)."""
    complete = (side[~np.isnan(side).any(axis=1)] for side in (before, now))
    sides = Sides(next(complete), next(complete), np.array([len(before), len(now)]))
    if sides.present.min() > 1 and not sides.gaps_outweigh(found := _of_vectors(sides)):
        return found.change
    return sides.change_in_gaps() if np.ptp(sides.present / sides.rows) else None


def _of_text(name: str, baseline: Baseline, rows: Rows, among: Ints | None) -> Change:
    own, places = baseline.schema.texts[name], baseline.encoder.terms.get(name)
    kept, words = baseline.kept, places and places.vocabulary
    if among is not None:
        kept, words = kept[among], words and words.take(among)
    before = Texts.of_reference(baseline.values[np.ix_(kept, own)], words)
    rows = rows.take(chosen(len(rows), most_rows(rows.values)))
    return text_change(before, Texts.of_cells(rows.values[:, own], rows.texts.get(name)))


def _of_vectors(sides: Sides) -> Finding:
    """How far the mean vector has moved, and the spread around it."""
    before, now = sides.before, sides.now
    radius, spread = (float(np.sqrt(side.var(axis=0, ddof=1).sum())) for side in (before, now))
    noise = radius**2 / len(before) + spread**2 / len(now)
    square = float(np.square(now.mean(axis=0) - before.mean(axis=0)).sum())
    move = max(square - noise, 0) ** 0.5
    change = Change(f"mean vector moved by {move:.2g}; spread", radius, spread)
    if not noise:
        return Finding(change, np.inf if square else 0, tries=1)

    centred = [side - side.mean(axis=0) for side in (before, now)]
    standardised = strided(centred[0], CUTS) * np.sqrt(before.shape[1]) / (radius or 1)
    _, freedom = satterthwaite(standardised, np.array([0]))
    of_mean = float(chi_square(np.array(square / noise), freedom)[0])
    was, has = (Estimate.mean_of(np.square(side / noise**0.5).sum(axis=1)) for side in centred)
    of_spread = (has.value - was.value) ** 2 / (was.error**2 + has.error**2 + TINY) / 2
    return Finding(change, max(of_mean, of_spread), tries=2)


def _of_codes(column: Column, sides: Sides, unseen: Sequence[str]) -> Finding:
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
    return Finding(sides.share_change(name, counts[:, place]), float(evidence[place]), tries=size)
