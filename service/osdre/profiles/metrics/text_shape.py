"""The metrics of a text's shape: its length, its characters, and how it ends."""

from collections.abc import Iterator
from operator import itemgetter
from typing import ClassVar, Self

import numpy as np

from osdre.arrays import Floats, Ints
from osdre.profiles.metrics.base import Basis, ColumnMetric, Deviation, MetricRows, mode
from osdre.profiles.metrics.numbers import Quantiles
from osdre.schemas.change import Change, numbers
from osdre.tables.convert.text.characters import SCRIPTS
from osdre.tables.convert.text.shape import MEASURES

_LENGTH_BUCKETS = 61
"""A prime, so that round limits, such as 64, 128 and 256, do not share a bucket."""


class TextMetric(ColumnMetric):
    """A metric of a column of text. Each counts the texts that show one kind of fault."""

    kind, types, rises_only = "values", ("text",), True
    memory = 50
    """Such texts are so rare that a few days cannot say how rare."""
    plainness: ClassVar[float] = 1
    """One fault upsets several: wrongly decoded texts have new words too. The metric that is named
    has the most rows, each counted so many times."""

    def _measure(self, rows: MetricRows, measure: str) -> Floats:
        return rows.values[:, self.position + MEASURES.index(measure)]


class _Measure(TextMetric):
    """The texts at each level of one measure of their shape."""

    is_exact, plainness = True, 4
    alarming: tuple[int, ...] = (0,)
    measure: ClassVar[str]

    def levels(self, rows: MetricRows) -> Ints:
        return np.nan_to_num(self._measure(rows, self.measure), nan=-1).astype(int)


class Garbled(_Measure):
    """The share of texts that have wrongly decoded bytes."""

    measure, words, plainness = "garbled", "wrongly decoded texts", 5


class Markup(_Measure):
    """The share of texts that have HTML, Markdown, JSON or the like."""

    measure, words = "markup", "texts with markup"


class Scripts(_Measure):
    """The share of texts in each script."""

    measure, is_cumulative, size = "script", False, len(SCRIPTS)
    alarming = tuple(range(size))

    def quantity(self, deviation: Deviation) -> str:
        if not deviation.lead:
            return "texts with no letters"
        return f"texts in {list(SCRIPTS)[deviation.lead]} script"


class CutAtLength(TextMetric):
    """The share of texts that have no closing mark, by their length. A limit leaves a spike."""

    is_cumulative, is_exact, size, plainness = False, True, _LENGTH_BUCKETS + 1, 2

    def levels(self, rows: MetricRows) -> Ints:
        lengths = self._measure(rows, "cut_at")
        buckets = np.where(lengths > 0, 1 + lengths % _LENGTH_BUCKETS, 0)
        return np.where(np.isnan(lengths), -1, buckets).astype(int)

    def quantity(self, deviation: Deviation) -> str:
        if not deviation.lead:
            return "texts with a closing mark"
        lengths = self._measure(deviation.rows, "length")
        length = mode(lengths[self.members(deviation.rows, deviation.lead)])
        return "texts cut short" + (f" at {length:,.0f} characters" if length else "")


class TextQuantiles(Quantiles):
    """The quantiles of a text's length, and of its shares of digits and of capitals."""

    @classmethod
    def of(cls, basis: Basis) -> Iterator[Self]:
        for name, first in basis.columns("text"):
            for measure in "length", "digits", "capitals":
                cells = itemgetter((slice(None), first + MEASURES.index(measure)))
                yield cls(name, cells, basis.values, measure)

    def quantity(self, deviation: Deviation) -> str:
        cut, is_lower = max(float(self._cuts[deviation.lead]), 0), self.is_complement(deviation)
        if self._name == "length":
            side = "at most" if is_lower else "more than"
            return f"texts of {side} {int(cut):,} characters"
        if not cut:
            return f"texts {'without' if is_lower else 'with'} {self._name}"
        return (
            f"texts with {'at most' if is_lower else 'over'} {numbers(100 * cut)[0]}% {self._name}"
        )

    def median(self, deviation: Deviation) -> Change | None:
        change = super().median(deviation)
        if change and self._name == "length":
            return change._replace(quantity="median length")
        return change and change._replace(quantity=f"median share of {self._name}", unit="share")
