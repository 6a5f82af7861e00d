"""The words of texts, and their pairs, as hashes. Both are called terms.

A word is a run of letters, in lower case. In a script that is written without spaces it is one
letter, so that its pairs include the bigrams by which search engines index such text. A pair is two
words that stand near each other, in either order: a topic is often only a new mix of old words.

Whatever looks like an address, a number or a key is passed over whole. No piece of it becomes a
term, so none can be stored or named.
"""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from osdre.arrays import Bools, Ints
from osdre.tables.convert.text.characters import Characters, Kind, pieces
from osdre.tables.limits import MAX_WORDED_CHARACTERS

MIN_NAMED_WORD_ROWS = 20
"""A word that fewer rows have may tell of one person."""
_REACH, _OPENING_WORDS = 5, 32
"""Among a text's opening words, those up to so far apart are pairs. Later only neighbours are."""
_LONGEST_WORD = 32
"""A longer run of letters is a key."""
_SHORTEST_HEX_KEY = 8
_FEW = 16
_JOINERS = "_/\\=:.+#%&~|"
"""Between two letters, these make a path, a host's name or the like."""
_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)
"""2^64 over the golden ratio (Knuth's multiplicative hashing). Bundles store these hashes."""
_POWERS = np.cumprod(np.full(_LONGEST_WORD + 1, _MULTIPLIER))

Hashes = NDArray[np.uint32]


@dataclass(frozen=True)
class Terms:
    """The distinct terms of each of some rows, as the rows of a sparse matrix."""

    hashes: Hashes
    """Odd for a pair, and even for a word. Each row's are sorted."""
    offsets: Ints
    """Row i has those from `offsets[i]` up to `offsets[i + 1]`."""

    @classmethod
    def of(cls, texts: pa.Array) -> Self:
        """`texts` are from `read_texts`. A missing one has no terms."""
        hashes, counts = [np.zeros(0, np.uint32)], [np.zeros(1, int)]
        for _, characters in pieces(_beginnings(texts)):
            found = _spans(characters)
            keys = _distinct(found.rows[found.first] << 32 | found.hashes)
            hashes.append(keys.astype(np.uint32))
            counts.append(np.diff(keys.searchsorted(np.arange(len(characters.starts) + 1) << 32)))
        return cls(np.concatenate(hashes), np.concatenate(counts).cumsum())

    def __len__(self) -> int:
        return len(self.offsets) - 1

    @property
    def rows(self) -> Ints:
        """The row of each hash."""
        return np.arange(len(self)).repeat(np.diff(self.offsets))

    @property
    def filled(self) -> int:
        """How many rows have any term."""
        return int(np.count_nonzero(np.diff(self.offsets)))

    def fingerprints(self) -> Hashes:
        """A hash of each row, or 0. Texts that differ only in numbers or the like have the same."""
        sums = np.zeros(len(self.hashes) + 1, np.uint32)
        np.cumsum(self.hashes, out=sums[1:])
        return np.diff(sums[self.offsets])

    def copies(self) -> tuple[Hashes, Ints]:
        """The distinct fingerprints of the rows that have terms, and how many have each."""
        return np.unique(self.fingerprints()[np.diff(self.offsets) > 0], return_counts=True)

    def having(self, hashes: Iterable[int]) -> Bools:
        """The rows that have any of these terms."""
        places = np.flatnonzero(_among(self.hashes, np.fromiter(hashes, np.uint32)))
        found = np.zeros(len(self), bool)
        found[self.offsets.searchsorted(places, "right") - 1] = True
        return found

    def only(self, kept: Bools) -> "Terms":
        """The same rows, with no terms in those that are not `kept`."""
        sizes = np.diff(self.offsets)
        return Terms(self.hashes[kept.repeat(sizes)], np.r_[0, np.cumsum(sizes * kept)])

    def take(self, rows: Ints | Bools | slice) -> "Terms":
        starts, sizes = self.offsets[:-1][rows], np.diff(self.offsets)[rows]
        offsets = np.r_[0, sizes.cumsum()]
        places = np.arange(offsets[-1]) + (starts - offsets[:-1]).repeat(sizes)
        return Terms(self.hashes.take(places), offsets)

    def counts(self) -> tuple[Hashes, Ints]:
        """The distinct terms, sorted, and how many rows have each."""
        return np.unique(self.hashes, return_counts=True)


def tallied(hashes: Hashes) -> tuple[Hashes, Hashes, Ints]:
    """What `np.unique` gives with the inverse and the counts, by one sort of values, not places."""
    keys = np.sort(hashes.astype(np.uint64) << np.uint64(32) | np.arange(len(hashes), dtype="u8"))
    ordered, is_first = (keys >> np.uint64(32)).astype(np.uint32), np.ones(len(keys), bool)
    is_first[1:] = ordered[1:] != ordered[:-1]
    firsts, inverse = np.flatnonzero(is_first), np.empty(len(keys), np.uint32)
    inverse[keys.astype(np.uint32)] = is_first.cumsum(dtype=np.uint32) - 1
    return ordered[firsts], inverse, np.diff(firsts, append=len(keys))


def is_pair(hashes: Hashes) -> Bools:
    return (hashes & 1).astype(bool)


def spelled(
    texts: pa.Array, hashes: Iterable[int], elsewhere: Mapping[int, int] | None = None
) -> dict[int, str]:
    """The spelling of each of those terms that may be named, since enough rows have it.

    It is the only way from a hash back to a word. The rows are those of the `texts`, and for some
    terms so many more `elsewhere`. A pair reads "top up", or "link … card" if it is mostly apart.
    """
    wanted = np.unique(np.fromiter(hashes, np.uint32))
    rows = np.array([(elsewhere or {}).get(term, 0) for term in wanted.tolist()], int)
    times, spellings = np.zeros((len(wanted), 2), int), dict[tuple[int, int], str]()
    for _, characters in pieces(_beginnings(texts)):
        found, lower = _spans(characters), characters.lower_case().astype("<u4")
        spans = np.flatnonzero(_among(found.hashes, wanted))
        terms, first, last = wanted.searchsorted(found.hashes[spans]), *found.words(spans)
        once_a_row = _distinct(found.rows[first] * len(wanted) + terms)
        rows += np.bincount(once_a_row % max(len(wanted), 1), minlength=len(wanted))
        is_apart = ~found.are_joined(first, last)
        forms, examples, counts = np.unique(2 * terms + is_apart, True, return_counts=True)
        is_new = times.ravel()[forms] == 0
        times.ravel()[forms] += counts
        for form, i in zip(forms[is_new].tolist(), examples[is_new].tolist(), strict=True):
            parts = (
                [(first[i], first[i]), (last[i], last[i])] if form % 2 else [(first[i], last[i])]
            )
            letters = (lower[found.starts[a] : found.ends[b]].tobytes() for a, b in parts)
            spellings[divmod(form, 2)] = " … ".join(each.decode("utf-32-le") for each in letters)
    named = np.flatnonzero((rows >= MIN_NAMED_WORD_ROWS) & times.any(axis=1)).tolist()
    return {int(wanted[i]): spellings[i, int(times[i].argmax())] for i in named}


class WordCounts(NamedTuple):
    """How many words each text has. Without spaces, two letters are taken for one word."""

    words: NDArray[np.float64]
    in_lower_case: NDArray[np.float64]
    """Those that begin with no capital, as most do in a sentence and few in a name."""

    @classmethod
    def of(cls, texts: pa.Array) -> Self:
        counts = np.zeros((2, len(texts)))
        for rows, characters in pieces(_beginnings(texts)):
            weights = np.zeros(len(characters.points))
            starts = _words(characters)[0]
            weights[starts] = np.where(characters.are(Kind.UNSPACED)[starts], 0.5, 1)
            sides = [weights, weights * ~characters.are(Kind.CAPITAL)]
            counts[:, rows] = np.add.reduceat(sides, characters.starts, axis=1)
        return cls(*counts)


class _Spans(NamedTuple):
    """Each place among some characters where a term is written."""

    hashes: Hashes
    first: Ints
    """The place of its first word among the words, as `last` is of its last."""
    last: Ints
    rows: Ints
    """Of each word, as are the rest."""
    starts: Ints
    ends: Ints
    is_followed: Bools
    """Whether at most one plain space lies between it and the next."""

    def words(self, spans: Ints) -> tuple[Ints, Ints]:
        return self.first[spans], self.last[spans]

    def are_joined(self, first: Ints, last: Ints) -> Bools:
        """Whether nothing else is written between these words, so that they can be quoted whole."""
        return np.asarray((first == last) | ((last == first + 1) & self.is_followed[first]))


def _beginnings(texts: pa.Array) -> pa.Array:
    """The part of each text whose words are read."""
    is_long = pc.greater(pc.utf8_length(texts), MAX_WORDED_CHARACTERS)
    if not pc.any(is_long).as_py():
        return texts
    cut = pc.utf8_slice_codeunits(texts, 0, MAX_WORDED_CHARACTERS)
    # What the cut runs through may be an address.
    return pc.if_else(is_long, pc.replace_substring_regex(cut, r"[!-~\p{Latin}]+$", ""), texts)


def _spans(characters: Characters) -> _Spans:
    starts, ends = _words(characters)
    sizes = ends - starts
    firsts = sizes.cumsum() - sizes
    within = np.arange(sizes.sum()) - firsts.repeat(sizes)
    letters = characters.lower_case()[starts.repeat(sizes) + within]
    words = _mixed(np.add.reduceat(letters * _POWERS[within], firsts))
    openings = starts.searchsorted(characters.starts)
    rows = np.arange(len(openings)).repeat(np.diff(openings, append=len(words)))

    firsts, lasts = [np.arange(len(words))], [np.arange(len(words))]
    is_opening = np.arange(len(words)) - openings[rows] < _OPENING_WORDS
    for step in range(1, _REACH + 1):
        is_near = (rows[step:] == rows[:-step]) & (is_opening[step:] | (step == 1))
        firsts.append(np.flatnonzero(is_near))
        lasts.append(firsts[-1] + step)
    first, last = np.concatenate(firsts), np.concatenate(lasts)
    sums = _mixed(words[first] + words[last])
    hashes = (sums >> np.uint64(33) << np.uint64(1)).astype(np.uint32)
    hashes[len(words) :] |= 1

    gaps = np.append(starts[1:], -1) - ends
    is_followed = (gaps == 0) | ((gaps == 1) & (characters.points[ends] == ord(" ")))
    return _Spans(hashes, first, last, rows, starts, ends, is_followed)


def _among(hashes: Hashes, wanted: Hashes) -> Bools:
    """What `np.isin` gives. That sorts them all, unless only a few are wanted."""
    if len(wanted) <= _FEW:
        return np.isin(hashes, wanted, kind="sort")
    return np.asarray(pc.is_in(pa.array(hashes), pa.array(wanted)))


def _distinct(keys: Ints) -> Ints:
    """What `np.unique` gives. That hashes, which takes ten times as long as to sort."""
    keys = np.sort(keys)
    return np.asarray(keys[np.diff(keys, append=-1) != 0])


def _mixed(hashes: NDArray[np.uint64]) -> NDArray[np.uint64]:
    hashes = (hashes ^ hashes >> np.uint64(29)) * _MULTIPLIER
    return hashes ^ hashes >> np.uint64(32)


def _words(characters: Characters) -> tuple[Ints, Ints]:
    """Where each word begins and ends, but for those that are passed over."""
    is_letter, is_alone = characters.are(Kind.LETTER), characters.are(Kind.UNSPACED)
    is_letter |= _between(characters.among("'’"), is_letter & ~is_alone)
    goes_on = is_letter & ~is_alone & np.roll(is_letter & ~is_alone, 1)
    starts = np.flatnonzero(is_letter & ~goes_on)
    ends = np.flatnonzero(is_letter & ~np.roll(goes_on, -1)) + 1

    lower = characters.lower_case()
    is_not_hex = is_letter & ((lower < ord("a")) | (lower > ord("f")))
    is_hex = ~np.logical_or.reduceat(is_not_hex, starts) & (ends - starts >= _SHORTEST_HEX_KEY)
    is_kept = ~_is_private(characters, starts) & ~is_hex & (ends - starts <= _LONGEST_WORD)
    return starts[is_kept], ends[is_kept]


def _is_private(characters: Characters, places: Ints) -> Bools:
    """Whether the characters at these places are part of an address, a number or a key."""
    is_space, is_alone = characters.are(Kind.SPACE), characters.are(Kind.UNSPACED)
    is_letter = characters.are(Kind.LETTER) & ~is_alone
    is_capital, is_slash = characters.are(Kind.CAPITAL), characters.among("/")

    def in_run(signs: Bools, borders: Bools, at_least: int = 1) -> Bools:
        """For each place, whether so many signs lie between the borders on both sides of it."""
        edges = np.flatnonzero(borders)
        runs, counts = np.unique(edges.searchsorted(np.flatnonzero(signs)), return_counts=True)
        runs, inside = runs[counts >= at_least], np.zeros(len(places) + 1, int)
        np.add.at(inside, places.searchsorted(np.r_[0, edges][runs]), 1)
        np.add.at(inside, places.searchsorted(edges[runs]), -1)
        return inside.cumsum()[:-1] > 0

    # An address may be in any script, so only a space ends it.
    of_address = characters.among("@＠") | (is_slash & np.roll(is_slash, 1))
    of_code = characters.are(Kind.DIGIT) | _between(characters.among(_JOINERS), is_letter)
    # One hyphen or inner capital is ordinary, as in "top-up" and "iPhone".
    of_key = _between(characters.among("-"), is_letter)
    of_key |= is_capital & np.roll(is_letter & ~is_capital, 1)
    borders = is_space | is_alone
    is_code = in_run(of_code, borders) | in_run(of_key, borders, at_least=2)
    return in_run(of_address, is_space) | (is_code & ~is_alone[places])


def _between(flags: Bools, neighbours: Bools) -> Bools:
    """The flagged characters that have such a neighbour on both sides."""
    return flags & np.roll(neighbours, 1) & np.roll(neighbours, -1)
