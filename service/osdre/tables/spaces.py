"""Characters that look like a space, or like nothing. Spreadsheets and web pages add them."""

ODD_SPACES = "\u00a0\u202f\u205f\u3000" + "".join(map(chr, range(0x2000, 0x200B)))
"""No-break, narrow, thin and wide spaces."""
INVISIBLE = "\u00ad\u200b\u200e\u200f\u2060\ufeff"
"""The soft hyphen, zero-width spaces and direction marks. Joiners, which change a word, are not."""

_ORDINARY = str.maketrans(ODD_SPACES, " " * len(ODD_SPACES), INVISIBLE)


def as_seen(text: str) -> str:
    """The text that a reader sees: trimmed, with ordinary spaces and nothing invisible."""
    return (text if text.isascii() else text.translate(_ORDINARY)).strip()
