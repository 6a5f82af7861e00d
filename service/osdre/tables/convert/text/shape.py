"""The shape of a text: a few numbers in which broken text shows, whatever it says."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from osdre.arrays import Floats, Ints
from osdre.tables.convert.text.characters import SCRIPTS, Characters, Kind, pieces
from osdre.tables.schema import Column

MEASURES = ("length", "digits", "capitals", "script", "markup", "garbled", "unfinished", "cut_at")
"""The columns of `shapes`, in order. Bundles store them, so a change needs a new format.

- `length` is in characters.
- `digits` is their share of the characters, and `capitals` their share of the letters, to 1%.
- `script` is that of most letters, as a place in `SCRIPTS`.
- `markup` is 1 for a text with tags or entities of HTML, or the like.
- `garbled` is 1 for a text with wrongly decoded bytes.
- `unfinished` is 1 for a text that ends with no closing mark, or with an ellipsis.
- `cut_at` is the length of an unfinished text, and 0 for any other. A limit shows as a spike.
"""

_MARKUP = "|".join(
    [
        r"</[a-zA-Z][\w:-]*>|<[a-zA-Z][\w:-]*(?:\s+[\w:-]+=[^<>]*)?\s*/?>|<[!?][-a-zA-Z]",
        r"&(?:[a-z]{2,8}|#\d{1,7}|#x[0-9a-fA-F]{1,6});",
        r"\[/[a-z]+\]|\]\([^\s()]+\)|\*\*[^\s*][^*]*\*\*|```",  # BBCode and Markdown
        r'\{\{[^{}]+\}\}|\{\s*"[^"]+"\s*:',  # a template that was not filled in, and JSON
    ]
)
_TRAIL = r"[\x{80}-\x{BF}" + bytes(range(0x80, 0xA0)).decode("cp1252", "ignore") + "]"
"""A byte that continues a character of UTF-8, as Latin-1 or Windows-1252 shows it."""
_GARBLED = "|".join(
    [
        r"[\x{FFFD}\x00-\x08\x0E-\x1A\x{80}-\x{84}\x{86}-\x{9F}]",
        rf"[\x{{C2}}-\x{{C5}}\x{{CE}}-\x{{D1}}\x{{D7}}-\x{{D9}}]{_TRAIL}",
        # After "é", French may well have a no-break space and a closing quotation mark.
        rf"[\x{{E0}}-\x{{E8}}\x{{EA}}-\x{{F0}}]{_TRAIL}{_TRAIL}",
        r"\x{201A}\x{C4}|\x{221A}[\x{A0}-\x{FF}]",  # UTF-8 as Mac Roman shows it
        r"""\\x[89a-f][0-9a-f]|\\u[0-9a-fA-F]{4}|^b'.*'$|^b".*"$""",  # escapes, and Python's bytes
    ]
)
_UNFINISHED = r"(?:\.\.\.|…|[,-])$"


def text_columns(name: str) -> list[Column]:
    """The columns of a schema that stand for one column of text."""
    return [
        Column(name=f"{name}[{measure}]", kind="numeric", part_of=name, measure=measure)
        for measure in MEASURES
    ]


def shapes(texts: pa.Array) -> Floats:
    """(rows, `MEASURES`), with NaN throughout for a missing text. `texts` are from `read_texts`."""
    found = np.empty((len(texts), len(MEASURES)))
    for rows, characters in pieces(texts):
        measured = _measured(texts[rows], characters)
        found[rows] = np.column_stack([measured[measure] for measure in MEASURES])
    found[np.asarray(texts.is_null())] = np.nan
    return found


def _measured(texts: pa.Array, characters: Characters) -> dict[str, Floats | Ints]:
    def has(pattern: str) -> Ints:
        return np.asarray(pc.match_substring_regex(texts, pattern).fill_null(False), int)

    def share(kind: Kind, among: Ints) -> Floats:
        return np.round(characters.count(characters.are(kind)) / among.clip(1), 2)

    ends = characters.ends
    length, letters = ends - characters.starts, characters.count(characters.are(Kind.LETTER))
    is_unfinished = characters.are(Kind.LETTER | Kind.DIGIT)[ends - 1] | has(_UNFINISHED)
    return {
        "length": length,
        "digits": share(Kind.DIGIT, length),
        "capitals": share(Kind.CAPITAL, letters),
        "script": _main_scripts(characters),
        "markup": has(_MARKUP),
        "garbled": has(_GARBLED),
        "unfinished": is_unfinished,
        "cut_at": is_unfinished * length,
    }


def _main_scripts(characters: Characters) -> Ints:
    scripts = characters.scripts()
    counts = np.zeros((len(SCRIPTS), len(characters.starts)), int)
    for code in range(1, scripts.max() + 1):
        counts[code] = characters.count(scripts == code)
    return np.asarray(counts.argmax(axis=0))
