"""The usual kinds of fault, fitted to a model's columns. A new kind is one line here."""

from collections.abc import Iterator
from itertools import chain, zip_longest
from string import ascii_letters
from typing import NamedTuple

import numpy as np

from osdre.arrays import Floats
from osdre.monitors.planting.faults import (
    Fault,
    Reach,
    emptied,
    multiplied_by,
    prefixed_with,
    replaced_by,
    rewritten,
    rounded_to,
    shuffled,
)
from osdre.profiles.metrics.base import without_gaps
from osdre.schemas.naming import MIN_NAMED_ROWS
from osdre.tables import Schema
from osdre.tables.messages import quoted

_OF_WHOLE_ROWS = [
    Fault("half the rows lost", None, reach=Reach(0.5), copies=0),
    Fault("10% of rows repeated", None, reach=Reach(0.1), copies=2),
]
_KM_IN_A_MILE = 1.609
_CYRILLIC = str.maketrans(ascii_letters, "абцдефгхийклмнопярстувшжызАБЦДЕФГХИЙКЛМНОПЯРСТУВШЖЫЗ")
_OF_TEXTS = {
    "cut in half": rewritten(lambda text: text[: len(text) // 2]),
    "wrongly decoded": rewritten(lambda text: f"“{text}”".encode().decode("latin-1")),
    "in Cyrillic letters": rewritten(lambda text: text.translate(_CYRILLIC)),
    "wrapped in HTML": rewritten("<p>{}</p>".format),
    "replaced by one error message": replaced_by("The upstream server timed out."),
}


class _Category(NamedTuple):
    """One value of a column of categories, with its share of the reference's rows."""

    column: str
    value: str
    share: float

    @property
    def reach(self) -> Reach:
        return Reach(segment=(self.column, self.value))

    @property
    def size(self) -> str:
        return f"({100 * self.share:.{2 + (self.share > 0.99)}g}% of rows)"


def usual_faults(schema: Schema, reference: Floats) -> list[Fault]:
    """The faults that suit a model, whose `reference` rows give their sizes.

    Every column's first fault comes before any column's second, so a list that is cut short still
    has each column.
    """
    categories = {name: _common_categories(schema, reference, name) for name in schema.groups}
    # A segment of the user's own, or else of the column that has the fewest.
    others = sorted(categories, key=lambda name: len(categories[name]))
    segments = [_typical(categories[x]) for x in [*schema.by, *others] if len(categories[x]) > 1]

    by_column = [_OF_WHOLE_ROWS]
    for name, positions in schema.groups.items():
        if name == schema.time:
            continue
        own = list(_of_any_column(name))
        if name in schema.texts:
            own += _of_texts(name)
        elif schema.columns[positions[0]].kind == "categorical":
            own += _of_categories(name, categories[name])
        else:
            own += _of_units(name, segments[0] if segments else None)
            if name not in schema.lists:
                own += _of_numbers(name, without_gaps(reference[:, positions[0]]))
        by_column.append(own)
    return [fault for fault in chain(*zip_longest(*by_column)) if fault]


def _of_any_column(name: str) -> Iterator[Fault]:
    yield Fault("5% missing", name, emptied, Reach(0.05))
    yield Fault("20% from other rows", name, shuffled, Reach(0.2))


def _of_texts(name: str) -> Iterator[Fault]:
    for words, change in _OF_TEXTS.items():
        yield Fault(f"3% {words}", name, change, Reach(0.03))


def _of_units(name: str, segment: _Category | None) -> Iterator[Fault]:
    yield Fault("× 1.6 in all rows", name, multiplied_by(_KM_IN_A_MILE))
    yield Fault("× 100 in 10% of rows", name, multiplied_by(100), Reach(0.1))
    if segment:
        words = f"× 1.6 where {segment.column} is {quoted(segment.value)} {segment.size}"
        yield Fault(words, name, multiplied_by(_KM_IN_A_MILE), segment.reach)


def _of_numbers(name: str, usual: Floats) -> Iterator[Fault]:
    if not len(usual):
        return
    low, median, high = np.quantile(usual, [0.25, 0.5, 0.75], method="lower").tolist()
    absurd = 100 * (float(np.abs(usual).max()) or 1)
    yield Fault("10% stuck at the median", name, replaced_by(median), Reach(0.1))
    yield Fault("5 values at 100 times the largest", name, replaced_by(absurd), Reach(how_many=5))
    if spread := high - low or float(usual.std()):
        step = 10 ** np.floor(np.log10(spread))
        yield Fault(f"rounded to the nearest {step:,g}", name, rounded_to(step))


def _of_categories(name: str, common: list[_Category]) -> Iterator[Fault]:
    if not common:
        return
    yield Fault("10% stuck at the commonest value", name, replaced_by(common[0].value), Reach(0.1))
    typical = _typical(common)
    shown = quoted(typical.value)
    yield Fault(f"{shown} renamed {typical.size}", name, prefixed_with("new "), typical.reach)
    if len(common) > 1:
        yield Fault(f"{shown} gone {typical.size}", name, reach=typical.reach, copies=0)


def _common_categories(schema: Schema, reference: Floats, name: str) -> list[_Category]:
    """The categories of a column that words may name, the commonest first. Numbers have none."""
    position = schema.groups[name][0]
    if not (values := schema.columns[position].categories):
        return []
    codes = reference[:, position]
    counts = np.bincount(codes[codes >= 0].astype(int), minlength=len(values))
    return [
        _Category(name, values[code], counts[code] / len(codes))
        for code in np.argsort(-counts, kind="stable")
        if counts[code] >= MIN_NAMED_ROWS
    ]


def _typical(common: list[_Category]) -> _Category:
    """The category of the median row. The commonest is too easy, and is taken only if alone."""
    shares = np.cumsum([each.share for each in common])
    middle = int(shares.searchsorted(shares[-1] / 2))
    return common[min(max(middle, 1), len(common) - 1)]
