"""Rows → the same rows with their context's effects taken out, which a baseline can then judge."""

import calendar
from collections.abc import Mapping, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from osdre.arrays import Bools, Floats, Ints
from osdre.drift.baseline import Baseline
from osdre.drift.context.design import ContextDesign, Contexts
from osdre.drift.context.residuals import ColumnModel
from osdre.drift.explain.changes import column_change
from osdre.drift.explain.texts import Texts, text_change
from osdre.schemas.change import Change
from osdre.schemas.drift import MIN_WINDOW_ROWS, ColumnDrift
from osdre.tables.convert.calendar import calendar_part
from osdre.tables.convert.text.vocabulary import Vocabulary
from osdre.tables.schema import Column, Rows, Schema

_SHIFTED = 0.1
"""If the rows above their expected value are a half to within this, the column has not shifted."""


class Conditioned(NamedTuple):
    """Some rows, given their context."""

    rows: Rows
    """In the conditioner's schema. One that cannot be predicted is replaced by a reference row."""
    contexts: Contexts
    usual: Bools
    """(context's columns, rows): whether the reference has enough such values."""
    is_foreign: Bools
    """Of each row, whether it is clearly outside, and not just at the edge."""

    @property
    def judged(self) -> Ints:
        """Those at the edge count only where the others are too few."""
        usual = np.flatnonzero(self.usual.all(axis=0))
        is_enough = len(usual) >= max(MIN_WINDOW_ROWS, len(self.rows) / 2)
        return usual if is_enough else np.flatnonzero(~self.is_foreign)

    @property
    def is_mostly_foreign(self) -> bool:
        return bool(self.is_foreign.mean() > 1 / 2)


def context_of(rows: Rows, schema: Schema, names: Sequence[str]) -> tuple[Floats, Schema]:
    """Those columns alone, with any parts of the calendar among them."""
    columns, cells = [], []
    for name in names:
        if name in schema.groups:
            columns.append(schema.columns[position := schema.groups[name][0]])
            cells.append(rows.values[:, position])
        else:
            assert rows.times is not None
            labels = tuple(calendar.day_abbr if name == "weekday" else calendar.month_abbr[1:])
            numeric = Column(name=name, kind="numeric")  # neighbouring hours are alike
            categorical = Column(name=name, kind="categorical", categories=labels)
            columns.append(numeric if name == "hour" else categorical)
            cells.append(calendar_part(name, rows.times))
    return np.column_stack(cells), Schema(columns=tuple(columns), ordered=schema.ordered)


class Conditioner:
    """Each column's dependence on a context, and the baseline of what is left."""

    def __init__(
        self,
        reference: Rows,
        schema: Schema,
        words: Mapping[str, Vocabulary] | None = None,
        *,
        for_segments: bool = False,
    ) -> None:
        """A segment is a part of its own rows' context, and its column stays as it is.

        The `words` of texts stay as they are too. See `GivenBaseline.compare`.
        """
        self._reference, self._words = reference, words or {}
        by = schema.by if for_segments else ()
        self.names, self._whole = list(dict.fromkeys([*schema.given, *by])), schema
        dropped = set(schema.given) - set(by)
        self._kept = [i for i, each in enumerate(schema.columns) if each.name not in dropped]
        columns = tuple(schema.columns[i] for i in self._kept)

        context, own = context_of(reference, schema, self.names)
        self.design = ContextDesign(context, own.numeric, schema.ordered)
        values, places = reference.values[:, self._kept], -1 - np.arange(len(reference))
        self._models: dict[int, ColumnModel] = {}
        for i, column in enumerate(columns):
            uniforms = partial(_uniforms, places, i)
            if column.name not in by and (
                model := ColumnModel(self.design, column, values[:, i].copy(), uniforms)
            ):
                self._models[i], values[:, i] = model, model.reference
        scored = {
            i for i, model in self._models.items() if model.is_scored and not columns[i].measure
        }
        columns = tuple(
            Column(name=c.name, kind="numeric") if i in scored else c for i, c in enumerate(columns)
        )
        self.schema = Schema(columns=columns, ordered=schema.ordered, by=by)
        self.baseline = Baseline(values, self.schema, words=words)

    def __call__(self, rows: Rows, *, is_window: bool = False) -> Conditioned:
        """Each row's result is its own, but that in a window a stuck value stays one value."""
        context, places = context_of(rows, self._whole, self.names)[0], rows.places
        contexts, values = self.design(context, _uniforms(places, 0, 6)), rows.values[:, self._kept]
        for i, model in self._models.items():
            values[:, i] = model(values[:, i], contexts, partial(_uniforms, places, i), is_window)
        # A new segment is one of `(other)`, and no foreign context.
        usual, known = (
            self.design.covers(context, thinly)[: len(self._whole.given)]
            for thinly in (False, True)
        )
        replaced, reference = ~(known if is_window else usual).all(axis=0), self.baseline.values
        values[replaced] = reference[
            (_uniforms(places[replaced], 0, 4) * len(reference)).astype(int)
        ]
        unseen = {name: new for name, new in rows.unseen.items() if name in self.schema.groups}
        adjusted = Rows(values, unseen, texts=rows.texts)
        return Conditioned(adjusted, contexts, usual, np.asarray(~known.all(axis=0)))

    def variance_inflation(self, given: Conditioned) -> float:
        """How much more these rows' mean residual varies than that of the null's windows."""
        rows = given.judged
        if not (self._models and len(rows)):
            return 1
        return self.design.variance_inflation(given.contexts.features[:, rows])

    def restated(
        self, columns: Sequence[ColumnDrift], rows: Rows, alike: Ints | None = None
    ) -> list[ColumnDrift]:
        """With each `change` in the column's own units, from what the rows' context predicts.

        For a text, that is what the reference's rows have that are `alike` in their context.
        """
        rows, stated = rows.take(self(rows).judged), list(columns)
        if not len(rows):
            return stated
        contexts = self(rows).contexts
        for rank, moved in enumerate(columns):
            i, *others = self.schema.groups[moved.name]
            if not (moved.change and moved.kl):
                continue
            if moved.name in self.schema.texts:
                change = self._text_change(moved.name, rows, alike)
            elif i in self._models and not others:
                change = self._change(i, rows, contexts)
            else:
                continue
            stated[rank] = moved.model_copy(update={"change": f"given the context, {change}"})
        return stated

    def _text_change(self, name: str, rows: Rows, alike: Ints | None) -> Change:
        own, kept = self._whole.texts[name], self.baseline.kept
        kept = kept if alike is None else kept[alike]
        words = self._words[name].take(kept) if name in self._words else None
        before = Texts.of_reference(self._reference.values[np.ix_(kept, own)], words)
        return text_change(before, Texts.of_cells(rows.values[:, own], rows.texts.get(name)))

    def _change(self, i: int, rows: Rows, contexts: Contexts) -> Change:
        model, position = self._models[i], self._kept[i]
        column, now = self._whole.columns[position], rows.values[:, position]
        expected = model.expected(contexts, partial(_uniforms, rows.places, i))
        if model.amount and (both := ~np.isnan(now + expected)).mean() > 1 / 2:
            centre = model.value(np.zeros(len(rows)), contexts)[both]
            usual, errors = expected[both] - centre, now[both] - centre
            before, after = (float(np.median(np.abs(each))) for each in (usual, errors))
            if abs(np.mean(errors > 0) - np.mean(usual > 0)) < _SHIFTED and after > 1.5 * before:
                return Change("usual distance from the expected", before, after)
        unseen = rows.unseen.get(column.name, [])
        return column_change(column, np.sort(expected), np.sort(now), unseen)


def _uniforms(places: Ints, column: int, draw: int) -> Floats:
    """SplitMix64 (Steele, Lea and Flood, 2014), so that a row's draws are the same in any batch."""
    keys = (places.astype(np.int64) * 2**16 + 8 * column + draw).view(np.uint64)
    keys = keys * np.uint64(0x9E3779B97F4A7C15)
    for shift, factor in (30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB):
        keys = (keys ^ (keys >> np.uint64(shift))) * np.uint64(factor)
    return np.asarray(((keys ^ (keys >> np.uint64(31))) >> np.uint64(11)) / 2**53)
