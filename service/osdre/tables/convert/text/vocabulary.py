"""What a reference keeps of a text column's words."""

from dataclasses import dataclass
from typing import Any, ClassVar, Self

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from osdre.arrays import Ints
from osdre.tables.convert.text.words import MIN_NAMED_WORD_ROWS, Hashes, Terms, is_pair, spelled


@dataclass(frozen=True)
class Vocabulary:
    """Each row's terms as hashes, and the spelling of only the words that may be named."""

    PARTS: ClassVar = ("hashes", "offsets", "named", "names")
    """The names of its arrays in a bundle."""

    terms: Terms
    names: dict[int, str]

    @classmethod
    def of(cls, texts: pa.Array) -> Self:
        terms = Terms.of(texts)
        hashes, rows = terms.counts()
        # Pairs are far more, and one that vanishes is told well enough by its words.
        return cls(terms, spelled(texts, hashes[(rows >= MIN_NAMED_WORD_ROWS) & ~is_pair(hashes)]))

    @classmethod
    def from_arrays(
        cls, hashes: Hashes, offsets: Ints, named: Hashes, names: NDArray[np.str_]
    ) -> Self:
        return cls(Terms(hashes, offsets), dict(zip(named.tolist(), names.tolist(), strict=True)))

    def take(self, rows: Ints | slice) -> "Vocabulary":
        return Vocabulary(self.terms.take(rows), self.names)

    def arrays(self) -> tuple[NDArray[Any], ...]:
        named, names = np.array([*self.names], np.uint32), np.array([*self.names.values()], str)
        return self.terms.hashes, self.terms.offsets, named, names
