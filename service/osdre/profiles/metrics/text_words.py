"""The metrics of a text's words. They are counted in a window's sample.

Their sentences reach pagers, so they name only words that `spelled` gives, and never a whole text.
"""

from collections.abc import Iterator
from typing import Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from osdre.arrays import Bools, Floats, Ints
from osdre.profiles.metrics.base import Basis, Deviation, MetricRows, mode, without_gaps
from osdre.profiles.metrics.text_shape import TextMetric
from osdre.schemas.change import Change
from osdre.stats.evidence import binomial
from osdre.tables.convert.text.shape import MEASURES
from osdre.tables.convert.text.words import Hashes, Terms, is_pair, spelled
from osdre.tables.messages import quoted

_BUCKETS = 256
"""Each then has about 0.4% of the texts, among which a word that 2% have stands out."""
_NAMED_WORDS = 3
_LAST_WORD = r"(?P<word>[^\s.…]*)[.…\s]*$"
_ID = r"[\s=:#][0-9a-fA-F-]+"


class WordMetric(TextMetric):
    """A metric that sets a text's words beside those of the basis."""

    has_bins = True

    def __init__(self, basis: Basis, position: int) -> None:
        super().__init__(basis, position)
        self._name = basis.schema.columns[position].group
        self._vocabulary = basis.words[self._name]
        self._known, self._rows = self._vocabulary.terms.counts()

    @classmethod
    def of(cls, basis: Basis) -> Iterator[Self]:
        return (cls(basis, first) for name, first in basis.columns("text") if name in basis.words)

    def _rows_with(self, hashes: Hashes) -> Ints:
        """How many rows of the basis have each of some terms."""
        places = self._known.searchsorted(hashes)
        is_known = np.append(self._known, np.uint32(0))[places] == hashes
        return np.asarray(np.append(self._rows, 0)[places] * is_known)

    def _is_missing(self, rows: MetricRows) -> Bools:
        return np.asarray(np.isnan(self._cells(rows)))

    def _leading_words(self, deviation: Deviation, members: Bools) -> list[str]:
        """The words of some rows that have gained most on the basis, of those that may be named."""
        terms = deviation.rows.terms[self._name].take(members)
        hashes, rows = np.unique(_words(terms)[0], return_counts=True)
        before = (self._rows_with(hashes) + 1 / 2) / (len(self._vocabulary.terms) + 1)
        evidence = binomial(rows, np.array(len(terms)), before) * (rows > before * len(terms))
        order = np.argsort(-evidence, kind="stable")[: 2 * _NAMED_WORDS]
        leading = hashes[order[evidence[order] > evidence.max(initial=0) / 4]].tolist()
        names = spelled(deviation.rows.texts[self._name], leading)
        return [names[each] for each in leading if each in names][:_NAMED_WORDS]


class RarestWords(WordMetric):
    """The share of texts in each bucket, into which each one's rarest word is hashed.

    That word says most about a text's subject. So a new topic fills a bucket, as one text does that
    comes many times, such as an error message. The last share is of texts that have no words.
    """

    is_cumulative, size = False, _BUCKETS + 1

    def levels(self, rows: MetricRows) -> Ints:
        terms = rows.terms[self._name]
        hashes, owners = _words(terms)
        keys = np.full(len(terms), np.iinfo(np.int64).max)
        np.minimum.at(keys, owners, self._rows_with(hashes) << 32 | hashes)
        buckets = np.where(np.diff(terms.offsets), (keys >> 1) % _BUCKETS, _BUCKETS)
        return np.where(self._is_missing(rows), -1, buckets)

    def quantity(self, deviation: Deviation) -> str:
        return "texts with no words" if deviation.lead == _BUCKETS else "texts with some rare words"

    def describe(self, deviation: Deviation) -> Change:
        members = self.members(deviation.rows, deviation.lead)
        if not (words := self._leading_words(deviation, members)):
            return super().describe(deviation)
        hashes = Terms.of(pa.array(words)).hashes
        sides = (each.terms[self._name] for each in (deviation.reference, deviation.rows))
        before, now = (terms.having(hashes).sum() / max(len(terms), 1) for terms in sides)
        if now - before < deviation.counted * deviation.gain / 2:  # as with a word too rare to name
            return super().describe(deviation)
        return Change(", ".join(map(quoted, words)), before, now, "share")

    def repeated(self, deviation: Deviation, members: Bools) -> Change | None:
        """The change in one text, if that is most of what the `members` of any share have gained.

        Texts are the same if their words are, so a message may have an id or a time in it.
        """
        terms, texts = deviation.rows.terms[self._name], deviation.rows.texts[self._name]
        # One without words, such as a code, is told from others by its characters.
        bare = pc.replace_substring_regex(texts.fill_null(""), _ID, "").dictionary_encode()
        marks = np.where(np.diff(terms.offsets), terms.fingerprints(), -np.asarray(bare.indices))
        if (mark := mode(marks[members & ~self._is_missing(deviation.rows)])) is None:
            return None
        is_same = marks == mark
        was_same = deviation.reference.terms[self._name].fingerprints() == max(mark, 0)
        if mark <= 0:
            was_same &= self._cells(deviation.reference) == self._cells(deviation.rows)[is_same][0]
        before = was_same.mean() if len(was_same) else 0
        if is_same.sum() < 2 or is_same.mean() - before < deviation.counted * deviation.gain / 2:
            return None
        # At most half of its words, or they would spell a short text out.
        most = len(_words(terms.take(np.flatnonzero(is_same)[:1]))[0]) // 2
        quantity = _naming("one repeated text", self._leading_words(deviation, is_same)[:most])
        return Change(quantity, before, is_same.mean(), "share")


class NewWords(WordMetric):
    """The share of texts most of whose words the basis lacks, as in another language."""

    words, alarming, plainness = "texts mostly of new words", (0,), 1.5

    def levels(self, rows: MetricRows) -> Ints:
        return np.where(self._is_missing(rows), -1, self._is_new(rows.terms[self._name], 0))

    def usual(self, share: Floats, rows: int) -> Floats:
        """New words are due as often as the basis has one only once (Good and Turing)."""
        terms = self._vocabulary.terms
        return share + int(self._is_new(terms, 1).sum()) / max(terms.filled, 1)

    def describe(self, deviation: Deviation) -> Change:
        words = self._leading_words(deviation, self.members(deviation.rows, 0))
        return deviation.change(_naming(self.words, words))

    def _is_new(self, terms: Terms, most_rows: int) -> Bools:
        """Which texts have mostly words that at most so many rows of the basis have."""
        hashes, owners = _words(terms)
        votes = np.where(self._rows_with(hashes) <= most_rows, 1, -1)
        return np.asarray(np.bincount(owners, votes, len(terms)) > 0)


class BrokenOff(WordMetric):
    """The share of texts that end inside a word: in one letter, or a word that the basis lacks."""

    words, plainness = "texts cut short", 2

    def __init__(self, basis: Basis, position: int) -> None:
        super().__init__(basis, position)
        unfinished = without_gaps(basis.values[:, position + MEASURES.index("unfinished")])
        self._unfinished = unfinished.sum() / max(len(unfinished), 1)

    def usual(self, share: Floats, rows: int) -> Floats:
        """A basis does not know its last words. They are taken to be new as often as any is."""
        counts = self._rows[~is_pair(self._known)]
        return np.asarray(share + self._unfinished * np.sum(counts == 1) / max(counts.sum(), 1))

    def levels(self, rows: MetricRows) -> Ints:
        levels = -self._is_missing(rows).astype(int)
        if self._name not in rows.texts:  # as in the basis
            return np.full_like(levels, -1)
        places = np.flatnonzero(self._measure(rows, "unfinished") == 1)
        ends = pc.extract_regex(rows.texts[self._name].take(places), _LAST_WORD).field("word")
        hashes, owners = _words(Terms.of(ends))
        is_letter = np.asarray(pc.utf8_length(ends))[owners] == 1
        levels[places[owners[is_letter | (self._rows_with(hashes) == 0)]]] = 1
        return levels


def _naming(quantity: str, words: list[str]) -> str:
    return f"{quantity} ({', '.join(map(quoted, words))})" if words else quantity


def _words(terms: Terms) -> tuple[Hashes, Ints]:
    """The terms that are single words, and the row of each."""
    is_word = ~is_pair(terms.hashes)
    return terms.hashes[is_word], terms.rows[is_word]
