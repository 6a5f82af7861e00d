"""The terms of a text column, each numbered by its place among the reference's."""

import numpy as np

from osdre.arrays import Ints
from osdre.tables.convert.text.vocabulary import Vocabulary
from osdre.tables.convert.text.words import Terms

_NEW_TERMS = 4096
"""So many of the terms that the reference lacks are counted: those that most rows have."""


class TermPlaces:
    """Gives terms their places, so that counting them is one `bincount` of a fixed size.

    A new term has its place only among the rows that were encoded with it.
    """

    def __init__(self, vocabulary: Vocabulary, column: int) -> None:
        self.vocabulary, self.column = vocabulary, column
        """The `column` is the first of the text's shape."""
        self._known, places = np.unique(vocabulary.terms.hashes, return_inverse=True)
        self.reference = Terms(places.astype(np.uint32), vocabulary.terms.offsets)
        self.fingerprints = vocabulary.terms.fingerprints()
        self.size = len(self._known) + _NEW_TERMS + 1
        """The last place is for all other new terms, and tells nothing."""

    def __call__(self, terms: Terms) -> Terms:
        """The same rows, with places for hashes."""
        distinct, inverse, rows = np.unique(terms.hashes, return_inverse=True, return_counts=True)
        places = self._known.searchsorted(distinct)
        new = np.flatnonzero(np.append(self._known, -1)[places] != distinct)
        ranked = new[np.argsort(-rows[new], kind="stable")]
        places[ranked] = len(self._known) + np.arange(len(new)).clip(max=_NEW_TERMS)
        return Terms(places.astype(np.uint32)[inverse], terms.offsets)

    def count(self, placed: Terms) -> Ints:
        """The rows that have each term and, in the last place, those that have any."""
        counts = np.bincount(placed.hashes, minlength=self.size)
        counts[-1] = placed.filled
        return counts
