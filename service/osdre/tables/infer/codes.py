"""Tell codes that are mostly digits, such as 85123A, from measurements with a wrong cell."""

import numpy as np
import pyarrow.compute as pc

from osdre.arrays import Bools
from osdre.tables.convert.numeric import SPACED
from osdre.tables.convert.spellings import Spellings
from osdre.tables.names import words

_DIGITS = r"\d+(?:\.0)?"
_MEASURED = r"[+-][\d.,]+|[+-]?\d*[.,][\d.,]+(?:[eE][+-]?\d+)?|\d[eE][+-]?\d+"
"""A sign, a fraction or an exponent, none of which a code has."""
_CODE = r"(?i)[\w/.-]*(?:[a-z][_/.-]?\d|\d[_/-]?[a-z])[\w/.-]*|\d{4,}(?:[_/-]\d+)+"
"""Letters against digits, or a long number with a part added, such as 12345-6789."""
_QUANTITY = (
    r"[\d.]+(?:[KMkmglshdxy]|(?i:[kmµ]g|lbs?|oz|[ckm]m|ft|in|mi|ml|ms|secs?|mins?|hrs?|days?|yrs?"
    r"|years?|[kmgt]b|kwh?|mph|pcs|bn|usd|eur|gbp|st|nd|rd|th))|(?i:usd|eur|gbp|chf|rs\.?)[\d.]+"
)
"""A number with its unit has letters against digits too."""

_CODE_WORDS = {"code", "sku", "zip", "zipcode", "postcode", "ean", "upc", "isbn", "id", "ref"}
_ARTICLE_WORDS = {"code", "sku", "product", "item", "part", "article", "stock"}
_SERIAL_WORDS = {"invoice", "order", "receipt", "ticket", "transaction"}
_MIN_LETTERED = 3
"""Rows. One or two may be slips of the finger."""
_MIN_KINDS = 5
"""So many different lettered cells are a scheme, even where the numbers differ in length."""
_MIN_WIDTH = 3
"""Ages and percentages, too, nearly all have two digits."""
_NEARLY_ALL = 0.9
_MANY_SERIALS = 100
"""Under a neutral name, fewer codes in rising order may be a table sorted by its category."""


def example_code(name: str, cells: Spellings) -> str | None:
    """If a column of mostly numbers holds codes, its commonest cell that is no number."""
    digits = cells.matching(_DIGITS)
    numbers = digits | cells.matching(_MEASURED)
    lettered = cells.matching(_CODE) & ~numbers
    if (numbers | cells.matching(SPACED)).all() or 2 * cells.matching(
        _QUANTITY
    ).sum() > lettered.sum():
        return None
    if not _CODE_WORDS.isdisjoint(words(name)[-1:]):
        is_code = lettered.any() or (digits == numbers).all()
    else:
        is_code = (
            (digits == numbers).all()
            and cells.counts[lettered].sum() >= _MIN_LETTERED
            and (lettered.sum() >= _MIN_KINDS or _have_one_width(cells, digits))
        )
    shown = lettered if lettered.any() else ~numbers
    return str(cells.text[int((cells.counts * shown).argmax())]) if is_code else None


def are_serial(name: str, cells: Spellings) -> bool:
    """Whether each new code is the next in line, as invoices' are: then later ones are all new."""
    numbers = np.asarray(cells.text.filter(cells.matching(_DIGITS)).cast("float64"))
    named = set(words(name))
    enough = _MIN_KINDS if named & _SERIAL_WORDS else _MANY_SERIALS
    if len(numbers) <= enough or named & _ARTICLE_WORDS:
        return False
    return bool(np.mean(np.diff(numbers) > 0) > _NEARLY_ALL)


def _have_one_width(cells: Spellings, digits: Bools) -> bool:
    rows = np.bincount(np.asarray(pc.utf8_length(cells.text)), cells.counts * digits)
    return bool(rows.argmax() >= _MIN_WIDTH and rows.max() > _NEARLY_ALL * rows.sum())
