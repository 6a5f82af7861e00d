"""The terms of a text column, each numbered by its place among the reference's."""

from copy import copy
from typing import Self

import numpy as np

from osdre.arrays import Ints
from osdre.tables.convert.text.vocabulary import Vocabulary
from osdre.tables.convert.text.words import Terms, tallied

_NEW_TERMS = 4096
"""So many of the terms that the reference lacks are counted: those that most rows have."""


class TermPlaces:
    """Gives terms their places, so that counting them is one `bincount` of a fixed size.

    A new term has its place only among the rows that were encoded with it.
    """

    def __init__(self, vocabulary: Vocabulary, column: int) -> None:
        self.vocabulary, self.column = vocabulary, column
        """The `column` is the first of the text's shape."""
        self._known, places, self._rows = tallied(vocabulary.terms.hashes)
        self.reference = Terms(places, vocabulary.terms.offsets)
        self.fingerprints = vocabulary.terms.fingerprints()
        self.size = len(self._known) + _NEW_TERMS + 1
        """The last place is for all other new terms, and tells nothing."""

    def __call__(self, terms: Terms) -> Terms:
        """The same rows, with places for hashes."""
        distinct, inverse, rows = tallied(terms.hashes)
        places = self._known.searchsorted(distinct)
        new = np.flatnonzero(np.append(self._known, np.uint32(0))[places] != distinct)
        ranked = new[np.argsort(-rows[new], kind="stable")]
        places[ranked] = len(self._known) + np.arange(len(new)).clip(max=_NEW_TERMS)
        return Terms(places.astype(np.uint32)[inverse], terms.offsets)

    def common(self, least_rows: int) -> Self:
        """With places for only those of the reference's terms that so many of its rows have."""
        fewer, is_common = copy(self), self._rows >= least_rows
        fewer._known, fewer._rows = self._known[is_common], self._rows[is_common]
        fewer.size = len(fewer._known) + _NEW_TERMS + 1
        places = np.where(is_common, is_common.cumsum() - 1, fewer.size - 1).astype(np.uint32)
        terms, offsets = self.reference.hashes, self.reference.offsets
        is_kept = is_common[terms]
        is_kept[offsets[:-1][np.diff(offsets) > 0]] = True  # so that no row seems to have no words
        fewer.reference = Terms(places[terms[is_kept]], np.r_[0, is_kept.cumsum()][offsets])
        return fewer

    def count(self, placed: Terms) -> Ints:
        """The rows that have each term and, in the last place, those that have any."""
        counts = np.bincount(placed.hashes, minlength=self.size)
        counts[-1] = placed.filled
        return counts
