"""What a bundle keeps of its reference, and under which keys."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any, Self

from osdre.arrays import Arrays, Bools, Floats
from osdre.tables.convert.text.vocabulary import Vocabulary
from osdre.tables.schema import Rows

_KEYS = {name: f"reference/{name}" for name in ("values", "seen", "outcomes", "labels", "times")}
"""The key in `arrays.npz` of each field. Saved bundles have these, so none may change."""
_WORDS = "reference/words"


@dataclass(frozen=True)
class ReferenceRows:
    """The rows that drift is measured from. Nothing here is fitted, so it outlives any method."""

    values: Floats
    """(rows, columns), coded as `Rows` are: in their order if that matters, or else shuffled."""
    seen: Bools
    """(categorical columns, codes): whether the whole reference, kept or not, has that category."""
    outcomes: Floats | None = None
    """(rows, the manifest's outcomes), with NaN where one is unknown."""
    labels: Floats | None = None
    times: Floats | None = None
    """If the context has a part of the calendar."""
    words: Mapping[str, Vocabulary] = field(default_factory=dict)
    """Of each text column, in the schema's order. The texts themselves are not kept."""

    @property
    def rows(self) -> Rows:
        return Rows(self.values, times=self.times)

    @classmethod
    def read(cls, array_at: Callable[[str], Any], texts: Iterable[str] = ()) -> Self:
        """`array_at` gives the array under a key, or None. `texts` are the schema's."""
        words = {}
        for i, name in enumerate(texts):
            parts = [array_at(f"{_WORDS}/{i}/{part}") for part in Vocabulary.PARTS]
            if parts[0] is not None:
                words[name] = Vocabulary.from_arrays(*parts)
        return cls(**{name: array_at(key) for name, key in _KEYS.items()}, words=words)

    def arrays(self) -> Arrays:
        arrays = {key: getattr(self, name) for name, key in _KEYS.items()}
        for i, words in enumerate(self.words.values()):
            for part, array in zip(Vocabulary.PARTS, words.arrays(), strict=True):
                arrays[f"{_WORDS}/{i}/{part}"] = array
        return {key: array for key, array in arrays.items() if array is not None}
