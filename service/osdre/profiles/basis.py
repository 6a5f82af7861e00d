"""The rows from which a monitor's metrics take their bins, and how they outlive its model.

A monitor's first basis is its first model's reference. What it learns is in those bins, so when it
gets another model, the basis changes only in the columns that need it.
"""

from collections.abc import Collection

import numpy as np

from osdre.arrays import Floats, chosen
from osdre.model.bundle import Bundle
from osdre.model.manifest import FORMAT_VERSION, FORMAT_WITHOUT_TEXT, Diagnostics, Manifest
from osdre.model.reference_rows import ReferenceRows
from osdre.profiles.metrics.base import BINNINGS, binnings_of
from osdre.profiles.strata import WATCHED, watched_columns
from osdre.tables import Schema
from osdre.tables.schema import Column

_ASTRAY_SHARE = 0.9
"""A column with this share of its values outside its bins can show no further change in them."""


def added_columns(old: Schema, new: Schema) -> list[str]:
    """The new schema's columns that the old one lacks, or has with another type or length."""
    return [name for name in new.groups if _form(old, name) != _form(new, name)]


def carried_over(basis: Bundle, model: Bundle, broken: Collection[str | None]) -> Bundle:
    """The basis of a monitor that moves to a `model`. It is the same if no column needs new bins.

    A column that is `broken` keeps its bins, so that its incident can be followed to its end.
    """
    old, new = basis.manifest, model.manifest
    old_rows, new_rows = basis.reference_rows(), model.reference_rows()
    before, now = old_rows.values, new_rows.values
    added = added_columns(old, new)
    staying = [name for name in new.groups if name not in added]
    if not staying:
        return model
    astray = [
        name
        for name in staying
        if name not in broken
        and _is_astray(_cells(old, old_rows, name), _cells(new, new_rows, name))
    ]
    is_alike = (old.groups.keys(), old.by, old.time) == (new.groups.keys(), new.by, new.time)
    if is_alike and not added and not astray:
        return basis

    drawn = np.resize(chosen(len(now), len(before)), len(before))
    columns, parts, binnings = list[Column](), [], binnings_of(old)
    words = {name: old_rows.words.get(name, new_rows.words[name]) for name in new.texts}
    for name, own in new.groups.items():
        if name in added or name in astray:
            columns += [new.columns[i] for i in own]
            cells = now[:, own][drawn]
            if name in new.texts:
                words[name] = new_rows.words[name].take(drawn)
            elif name in astray and new.numeric[own[0]]:
                cells = _by_rank(before[:, old.groups[name][0]], now[:, own[0]])[:, None]
            binnings[name] = binnings.get(name, 0) + 1
        else:
            columns += [old.columns[i] for i in old.groups[name]]
            cells = before[:, old.groups[name]]
        parts.append(cells)
    watched = [] if old.by else [name for name in watched_columns(before, old) if name in staying]
    manifest = Manifest(
        columns=tuple(columns),
        time=new.time,
        ordered=new.ordered,
        by=new.by,
        outputs=new.outputs,
        model_version=new.model_version,
        format_version=FORMAT_VERSION if new.texts else FORMAT_WITHOUT_TEXT,
        kind="baseline",
        settings={BINNINGS: dict(binnings), WATCHED: [*watched]},
        diagnostics=Diagnostics(),
    )
    rows = ReferenceRows(np.hstack(parts), seen=np.zeros((0, 0), bool), words=words)
    return Bundle.build(manifest, b"", rows.arrays())


def _form(schema: Schema, name: str) -> tuple[str, bool, bool, int] | None:
    if name not in schema.groups:
        return None
    own = schema.groups[name]
    return schema.columns[own[0]].kind, name in schema.lists, name in schema.texts, len(own)


def _cells(schema: Schema, rows: ReferenceRows, name: str) -> np.ndarray:
    """A column's numbers, categories or terms, without its gaps. A list gives none."""
    if name in schema.texts:
        return rows.words[name].terms.hashes
    position = schema.groups[name][0]
    cells, column = rows.values[:, position], schema.columns[position]
    if name in schema.lists:
        return np.empty(0)
    if column.kind == "numeric":
        return np.asarray(cells[~np.isnan(cells)])
    return np.array(column.categories, object).take(cells[cells >= 0].astype(int))


def _is_astray(before: np.ndarray, now: np.ndarray) -> bool:
    if not len(now):
        return False
    if not len(before):
        return True
    if now.dtype == np.uint32:
        return bool(np.isin(now, before, invert=True).mean() > _ASTRAY_SHARE)
    if now.dtype == object:
        known = set(before)
        return bool(np.mean([name not in known for name in now]) > _ASTRAY_SHARE)
    low, high = np.quantile(before, [0.01, 0.99])
    return bool(np.mean((now < low) | (now > high)) > _ASTRAY_SHARE)


def _by_rank(before: Floats, now: Floats) -> Floats:
    """The values of `now` in the order of `before`, which keeps the links to other columns."""
    present = ~np.isnan(before)
    if not present.any():
        return np.resize(now, len(before))
    ranks = before[present].argsort(kind="stable").argsort()
    rising, moved = np.sort(now[~np.isnan(now)]), before.copy()
    moved[present] = rising[ranks * len(rising) // len(ranks)]
    return moved
