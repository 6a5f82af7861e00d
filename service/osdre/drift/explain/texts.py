"""Finds the clearest change in a text column, and says what kind of fault it looks like."""

from collections.abc import Iterator, Mapping
from itertools import islice
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from osdre.arrays import Bools, Floats, Ints
from osdre.drift.explain.findings import Finding, Sides, of_numbers, share_evidence
from osdre.schemas.change import Change
from osdre.schemas.naming import MIN_NAMED_ROWS
from osdre.stats.evidence import bonferroni_threshold
from osdre.tables.convert.text.characters import SCRIPTS
from osdre.tables.convert.text.shape import MEASURES
from osdre.tables.convert.text.vocabulary import Vocabulary
from osdre.tables.convert.text.words import (
    MIN_NAMED_WORD_ROWS,
    Hashes,
    Terms,
    is_pair,
    spelled,
    tallied,
)
from osdre.tables.messages import quoted

_FLAGS = {"garbled": "wrongly decoded", "markup": "with markup"}
_QUANTITIES = {"length": "length", "digits": "share of digits", "capitals": "share of capitals"}
_CUT_SHORT = ", as if cut short"
_OFTEN = 0.25
_NAMED, _CANDIDATES = 3, 50
"""So many terms are named, of so many that are looked at."""


class Texts(NamedTuple):
    """One text column of some rows. Without `terms`, only its shape is known."""

    shape: Floats
    """(rows, `MEASURES`)."""
    terms: Terms | None = None
    cells: pa.Array | None = None
    """The texts, which a reference does not keep."""
    names: Mapping[int, str] = {}
    """What a reference keeps in their place."""

    @classmethod
    def of_reference(cls, shape: Floats, words: Vocabulary | None) -> "Texts":
        return cls(shape) if words is None else cls(shape, words.terms, names=words.names)

    @classmethod
    def of_cells(cls, shape: Floats, cells: pa.Array | None) -> "Texts":
        return cls(shape) if cells is None else cls(shape, Terms.of(cells), cells)

    def measure(self, name: str) -> Floats:
        """Of each row, with NaN where it has no text."""
        return self.shape[:, MEASURES.index(name)]


def text_change(before: Texts, now: Texts) -> Change:
    """The clearest change: in the gaps, in the shape or in the words.

    A fault moves the words and the length too. So one is named if it is clear, and has at least
    half the evidence of the clearest of those.
    """
    sides = _TextSides(before, now)
    lengths = sides.of_measure("length")
    if not lengths.present.all():
        return lengths.change_in_gaps()
    words = None
    if before.terms is not None and now.terms is not None:
        words = _WordSides(sides, before.terms, now.terms)
    symptoms = [*sides.symptoms(), *(words.symptoms() if words else ())]
    found = max(symptoms, key=lambda each: each.evidence - np.log(each.tries))
    for fault in [*sides.faults(), *(words.faults() if words else ()), *sides.cuts()]:
        if fault.evidence > max(bonferroni_threshold(fault.tries), found.evidence / 2):
            found = fault
            break
    return lengths.change_in_gaps() if lengths.gaps_outweigh(found) else found.change


class _TextSides:
    """The shapes of a text column in the reference and in the current rows."""

    def __init__(self, before: Texts, now: Texts) -> None:
        self.before, self.now = before, now
        self._lengths = self.of_measure("length")

    def of_measure(self, name: str) -> Sides:
        return Sides.of(np.sort(self.before.measure(name)), np.sort(self.now.measure(name)))

    def share(self, quantity: str, before: Bools, now: Bools, tries: int = 1) -> Finding:
        """The change in the share of the flagged rows."""
        counts = np.array([before.sum(), now.sum()])
        evidence = float(self._lengths.evidence(counts[:, None])[0])
        return Finding(self._lengths.share_change(quantity, counts), evidence, tries)

    def faults(self) -> Iterator[Finding]:
        for measure, quantity in _FLAGS.items():
            yield self._having(quantity, measure, 1)
        scripts = [
            self._having(f"in {name} script" if code else "with no letters", "script", code)
            for code, name in enumerate(SCRIPTS)
        ]
        gained = (each for each in scripts if _has_risen(each))
        yield max(gained, key=lambda each: each.evidence, default=scripts[0])

    def cuts(self) -> Iterator[Finding]:
        """That texts have been cut short: most of them, some at one length, or some anywhere."""
        length = _of_measure(self._lengths, "length")
        unfinished = self._having("ending in mid-sentence", "unfinished", 1)
        is_shorter = self._lengths.now.mean() < self._lengths.before.mean()
        ends_early = _has_risen(unfinished) and unfinished.evidence > bonferroni_threshold(0)
        if is_shorter and np.subtract(unfinished.change.now, unfinished.change.before) > 1 / 2:
            before, now = (
                side[len(side) // 2] for side in (self._lengths.before, self._lengths.now)
            )
            median = Change("median length", before, now, remark=_CUT_SHORT)
            yield Finding(median, max(length.evidence, unfinished.evidence), length.tries)
        yield from self._cut_at_limit()
        if is_shorter and ends_early:
            yield _with_remark(max(length, unfinished, key=lambda x: x.evidence), _CUT_SHORT)

    def _cut_at_limit(self) -> Iterator[Finding]:
        cut_at = self.of_measure("cut_at")
        if len(limits := np.unique(cut_at.now[cut_at.now > 0])):
            counts = cut_at.above(limits, "left") - cut_at.above(limits)
            limit = limits[np.argmax(cut_at.evidence(counts) * (cut_at.rise(counts) > 0))]
            # A text that was cut after a space has lost that too.
            sides = (side.measure("cut_at") for side in (self.before, self.now))
            before, now = ((side == limit) | (side == max(limit - 1, 1)) for side in sides)
            found = self.share(f"cut short at {limit:,.0f} characters", before, now, len(limits))
            if _has_risen(found):
                yield found

    def symptoms(self) -> Iterator[Finding]:
        for measure, quantity in _QUANTITIES.items():
            yield _of_measure(self.of_measure(measure), quantity)
        yield self._having("with no closing mark", "unfinished", 1)
        yield from self.faults()

    def _having(self, quantity: str, measure: str, value: int) -> Finding:
        flags = (side.measure(measure) == value for side in (self.before, self.now))
        return self.share(quantity, next(flags), next(flags))


class _WordSides:
    """The terms of a text column in the reference and in the current rows."""

    def __init__(self, sides: _TextSides, before: Terms, now: Terms) -> None:
        self._sides, self._terms = sides, (before, now)
        self._hashes, places, _ = tallied(np.concatenate([before.hashes, now.hashes]))
        self._places = np.split(places, [len(before.hashes)])
        self._counts = np.array([np.bincount(x, minlength=len(self._hashes)) for x in self._places])
        filled = np.array([terms.filled for terms in self._terms]).clip(1)
        self._common = np.flatnonzero(self._counts.sum(axis=0) >= MIN_NAMED_ROWS)
        counts = self._counts[:, self._common]
        sign = np.sign(counts[1] / filled[1] - counts[0] / filled[0])
        self._gain = sign * share_evidence(counts, filled)
        """The evidence of each common term, below 0 if it has lost."""

    def faults(self) -> Iterator[Finding]:
        yield from self._one_text()
        yield from self._new_words()

    def symptoms(self) -> Iterator[Finding]:
        for sign in 1, -1:
            order = np.argsort(-sign * self._gain, kind="stable")
            if not len(order := order[sign * self._gain[order] > 0]):
                continue
            clearest = self._hashes[self._common[order[:_NAMED]]]
            names = self._leading(order[self._are_telling(order, clearest, sign)])
            before, now = (terms.having(names or clearest) for terms in self._terms)
            found = self._sides.share(_listed(names) or "rare words", before, now)
            # Once words are surely a change, they say more of it than any shape does.
            evidence, tries = float(abs(self._gain[order[0]])), len(self._common)
            is_sure = evidence > bonferroni_threshold(tries)
            yield Finding(found.change, evidence, 1 if is_sure else tries)

    def _are_telling(self, order: Ints, clearest: Hashes, sign: int) -> Bools:
        """Which of these common terms have not moved by luck.

        Such a term is clear by itself, or else is often in the rows that have the `clearest`.
        """
        side = self._terms[sign > 0]
        leading = side.take(side.having(clearest))
        hashes, rows = leading.counts()
        often = np.isin(self._hashes[self._common[order]], hashes[rows >= _OFTEN * len(leading)])
        evidence = np.abs(self._gain[order])
        is_clear = evidence > bonferroni_threshold(len(self._common))
        return np.asarray(is_clear | (often & (evidence > bonferroni_threshold(0))))

    def _one_text(self) -> Iterator[Finding]:
        """The text that has most clearly become common, as a fixed message of error does."""
        texts, rows = self._terms[1].copies()
        if rows.max(initial=0) < MIN_NAMED_ROWS:
            return
        before, now = (terms.fingerprints() for terms in self._terms)
        texts = texts[np.argsort(-rows, kind="stable")[:_CANDIDATES]][
            : np.sum(rows >= MIN_NAMED_ROWS)
        ]
        each = {
            text: self._sides.share("", before == text, now == text, len(rows)) for text in texts
        }
        if gained := [text for text, found in each.items() if _has_risen(found)]:
            text = max(gained, key=lambda text: each[text].evidence)
            own = self._terms[1].take(np.flatnonzero(now == text)[:1]).hashes
            # At most half of its words, or they would spell a short text out to a pager.
            most = int(np.sum(~is_pair(own))) // 2
            words = self._with_words("one repeated text", np.isin(self._hashes, own), most)
            yield each[text]._replace(change=each[text].change._replace(quantity=words))

    def _new_words(self) -> Iterator[Finding]:
        """The rows most of whose words are in no other row of the reference."""
        flags = []
        for terms, places, own_rows in zip(self._terms, self._places, (1, 0), strict=True):
            words = np.flatnonzero(~is_pair(terms.hashes))
            votes = np.where(self._counts[0].take(places[words]) > own_rows, -1, 1)
            flags.append(np.bincount(terms.rows[words], votes, minlength=len(terms)) > 0)
        quantity = self._with_words("mostly new words", self._counts[0] == 0)
        found = self._sides.share(quantity, flags[0], flags[1])
        if _has_risen(found):
            yield _with_remark(found, ", as in another language")

    def _with_words(self, quantity: str, among: Bools, most: int = _NAMED) -> str:
        """With those of these terms that have gained most, if any may be named."""
        has_gained = self._gain > bonferroni_threshold(0)
        own = np.flatnonzero((among & ~is_pair(self._hashes))[self._common] & has_gained)
        leading = self._leading(own[np.argsort(-self._gain[own], kind="stable")])
        names = dict(islice(leading.items(), most))
        return f"{quantity} ({_listed(names)})" if names else quantity

    def _leading(self, order: Ints) -> dict[int, str]:
        """The first few of these common terms that may be named, with no word twice.

        A single word is preferred to a pair that has less than twice its evidence. Those
        with under half the merit of the first would only blur it.
        """
        order = order[self._counts[:, self._common[order]].sum(axis=0) >= MIN_NAMED_WORD_ROWS]
        merits = np.abs(self._gain[order]) / (1 + is_pair(self._hashes[self._common[order]]))
        ranked = np.argsort(-merits, kind="stable")[:_CANDIDATES]
        places = self._common[order[ranked[merits[ranked] >= merits.max(initial=0) / 2]]]
        hashes = self._hashes[places]
        in_reference = dict(zip(hashes.tolist(), self._counts[0, places].tolist(), strict=True))
        known, cells = dict(self._sides.before.names), self._sides.now.cells
        if cells is not None and (unknown := [x for x in hashes.tolist() if x not in known]):
            rows = np.flatnonzero(self._terms[1].having(unknown))
            known |= spelled(cells.take(rows), unknown, in_reference)
        names, used = dict[int, str](), set[str]()
        for term in filter(known.__contains__, hashes.tolist()):
            if len(names) < _NAMED and used.isdisjoint(words := _words_of(known[term])):
                names[term] = known[term]
                used.update(words)
        return names


def _of_measure(sides: Sides, name: str) -> Finding:
    """A change in a measure, in words such as `median length` or `length above 7`."""
    found = of_numbers(sides)
    words = found.change.quantity
    if found.change.unit == "number":
        quantity = f"median {name}" if words == "median" else f"{name}, {words}"
    else:
        quantity = f"{name} {words.replace('value', 'exactly')}"
    return found._replace(change=found.change._replace(quantity=quantity))


def _with_remark(found: Finding, remark: str) -> Finding:
    return found._replace(change=found.change._replace(remark=remark))


def _has_risen(found: Finding) -> bool:
    return bool(np.greater(found.change.now, found.change.before))


def _words_of(term: str) -> set[str]:
    return set(term.split()) - {"…"}


def _listed(names: Mapping[int, str]) -> str:
    return ", ".join(map(quoted, names.values()))
