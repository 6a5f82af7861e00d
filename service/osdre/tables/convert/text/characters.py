"""A column of text as one array of characters, so that no Python loop runs over them."""

import sys
import unicodedata
from collections.abc import Iterator
from dataclasses import dataclass
from enum import IntFlag
from typing import Any, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from osdre.arrays import Bools, Ints
from osdre.tables.convert.cells import TEXT, simplify, without_gaps

SCRIPTS = {
    "no": (),
    "Latin": ("LATIN",),
    "Cyrillic": ("CYRILLIC",),
    "Greek": ("GREEK",),
    "Arabic": ("ARABIC",),
    "Hebrew": ("HEBREW",),
    "Devanagari": ("DEVANAGARI",),
    "Thai": ("THAI",),
    "Chinese or Japanese": ("CJK", "IDEOGRAPHIC", "HIRAGANA", "KATAKANA"),
    "Korean": ("HANGUL",),
    "another": (),
}
"""Each script, and how Unicode's names of its letters begin. Bundles store places in this table."""
_UNSPACED = (*SCRIPTS["Chinese or Japanese"], "THAI", "LAO", "KHMER", "MYANMAR", "TIBETAN")
_PIECE_BYTES = 2**19
"""So much text is read at once, since each character then takes dozens of bytes."""


class Kind(IntFlag):
    """What a character is. Punctuation is none of these."""

    LETTER = 1
    """Or a mark on one."""
    CAPITAL = 2
    DIGIT = 4
    SPACE = 8
    UNSPACED = 16
    """A letter of a script that is written without spaces between its words."""


# What is known of each code point. It is looked up when a text first has it.
_IS_KNOWN = np.zeros(sys.maxunicode + 1, bool)
_KINDS, _SCRIPT_CODES = np.zeros((2, sys.maxunicode + 1), np.uint8)
_LOWER_CASE = np.zeros(sys.maxunicode + 1, np.uint32)


def read_texts(name: str, column: pa.ChunkedArray) -> pa.Array:
    """A column's cells as trimmed text. One that is empty, or only a word for a gap, is null."""
    return without_gaps(simplify(name, column).cast(TEXT))


@dataclass(frozen=True)
class Characters:
    """Some texts end to end, each followed by a line break. A missing text has only that."""

    points: NDArray[np.uint32]
    """Unicode's code points."""
    kinds: NDArray[np.uint8]
    starts: Ints
    """Of each text."""

    @classmethod
    def of(cls, texts: pa.Array) -> Self:
        filled = texts.cast(TEXT).fill_null("")
        joined = "\n".join([*filled.to_pylist(), ""])
        points = np.frombuffer(joined.encode("utf-32-le"), "<u4")
        for point in np.unique(points[~_IS_KNOWN.take(points)]).tolist():
            _look_up(point)
        sizes = np.asarray(pc.utf8_length(filled)) + 1
        return cls(points, _KINDS.take(points), sizes.cumsum() - sizes)

    @property
    def ends(self) -> Ints:
        """The place of the line break after each text."""
        return np.append(self.starts[1:] - 1, len(self.points) - 1)

    def are(self, kind: Kind) -> Bools:
        """Which characters are of any of these kinds."""
        return (self.kinds & np.uint8(kind)).astype(bool)

    def among(self, characters: str) -> Bools:
        found = np.zeros(len(self.points), bool)
        for character in characters:
            found |= self.points == ord(character)
        return found

    def scripts(self) -> NDArray[np.uint8]:
        """For each character, its script's place in `SCRIPTS`. Only letters have one."""
        return _SCRIPT_CODES.take(self.points)

    def lower_case(self) -> NDArray[np.uint32]:
        return _LOWER_CASE.take(self.points)

    def count(self, flags: NDArray[Any]) -> Ints:
        """How many of each text's characters are flagged."""
        return np.asarray(np.add.reduceat(flags, self.starts, dtype=np.int32))


def pieces(texts: pa.Array) -> Iterator[tuple[slice, Characters]]:
    """The rows and the characters of a column, in pieces of a bounded size."""
    ends = np.cumsum(np.asarray(pc.binary_length(texts).fill_null(0)) + 1)
    start = 0
    while start < len(texts):
        stop = max(int(ends.searchsorted(ends[start] + _PIECE_BYTES)), start + 1)
        yield slice(start, stop), Characters.of(texts[start:stop])
        start = stop


def _look_up(point: int) -> None:
    character = chr(point)
    category = unicodedata.category(character)
    name = unicodedata.name(unicodedata.normalize("NFKC", character)[0], "")
    kind, script = Kind(0), 0
    if category[0] == "L" or (category[0] == "M" and not name.startswith("VARIATION")):
        kind = Kind.LETTER
        if character.isupper():
            kind |= Kind.CAPITAL
        if name.startswith(_UNSPACED):
            kind |= Kind.UNSPACED
        if not name.startswith(("COMBINING", "MODIFIER")):
            known = (i for i, starts in enumerate(SCRIPTS.values()) if name.startswith(starts))
            script = next(known, len(SCRIPTS) - 1)
    elif category[0] == "N":
        kind = Kind.DIGIT
    elif character.isspace():
        kind = Kind.SPACE
    _KINDS[point], _SCRIPT_CODES[point] = kind, script
    _LOWER_CASE[point] = ord("'" if character == "’" else character.lower()[0])
    _IS_KNOWN[point] = True  # last, since other threads read these too
