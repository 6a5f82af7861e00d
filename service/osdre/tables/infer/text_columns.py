"""Recognise a column of sentences, as against one of names, codes, addresses or a few phrases."""

import numpy as np
import pyarrow.compute as pc

from osdre.arrays import chosen
from osdre.tables.convert.spellings import Spellings
from osdre.tables.convert.text.words import WordCounts

_TRIED_TEXTS = 1_000
_MIN_ROWS = 10
_MANY_SENTENCES = 100
"""More than the answers that a form offers."""
_PHRASE_WORDS, _SENTENCE_WORDS, _LONGEST_NAME = 3, 6, 8
"""Means over the rows. Names and addresses have few words, and those begin with capitals."""
_NEARLY_ALL, _MOST = 0.8, 0.6


def holds_sentences(cells: Spellings, mostly_new: bool) -> bool:
    """Whether it is free text. In a column that is `mostly_new`, few rows repeat another."""
    if cells.rows < _MIN_ROWS or not (mostly_new or len(cells.counts) > _MANY_SENTENCES):
        return False
    tried = chosen(len(cells.counts), _TRIED_TEXTS)
    texts, rows = cells.text.take(tried), cells.counts[tried]
    words, in_lower_case = np.average(WordCounts.of(texts), axis=1, weights=rows)
    if not mostly_new and words < _SENTENCE_WORDS:
        return False
    has_number = np.average(np.asarray(pc.match_substring_regex(texts, r"\d")), weights=rows)
    if has_number > _NEARLY_ALL:  # as addresses and user agents do, however long they are
        return bool(words >= _LONGEST_NAME * _NEARLY_ALL and in_lower_case > words * _MOST)
    return bool(words >= _LONGEST_NAME or in_lower_case >= _PHRASE_WORDS)
