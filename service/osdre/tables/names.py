"""Find columns by name, whatever their case and the spaces around them."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Sequence

from osdre.errors import InputError
from osdre.tables.messages import listed, quoted
from osdre.tables.schema import Schema
from osdre.tables.spaces import as_seen


def fold(name: str) -> str:
    if name.isascii():
        return name.strip().lower()
    return unicodedata.normalize("NFKC", as_seen(name)).strip().casefold()


def words(name: str) -> list[str]:
    """The words of `user_id`, `userId` or `UserID`."""
    return [word.lower() for word in re.findall(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])", name)]


def is_among(name: str, header: Sequence[str]) -> bool:
    return fold(name) in map(fold, header)


def find(
    wanted: Sequence[str], header: Sequence[str], *, known: Sequence[str] = ()
) -> list[int | None]:
    """The position in `header` of each wanted name, if it is there.

    Case matters only between names that `wanted` and `known` themselves tell apart by it.
    """
    exact = {*wanted, *known}
    spelled, folded = defaultdict(list), defaultdict(list)
    for position, name in enumerate(map(str.strip, header)):
        if name in exact:
            spelled[name].append(position)
        else:
            folded[fold(name)].append(position)

    found: list[int | None] = []
    for name in wanted:
        matches = spelled[name] + (folded.pop(fold(name), []) if folded else [])
        if len(matches) > 1:
            raise InputError(
                f"the columns {listed([header[i] for i in sorted(matches)])} could each be "
                f"{quoted(name)}; rename or remove all but one",
                code="duplicate_column",
                column=name,
            )
        found.append(matches[0] if matches else None)
    return found


def locate(wanted: Sequence[str], header: Sequence[str], *, known: Sequence[str] = ()) -> list[int]:
    """`find`, for names that must all be there."""
    found = find(wanted, header, known=known)
    if absent := [name for name, place in zip(wanted, found, strict=True) if place is None]:
        raise InputError(
            f"the table has no column {listed(absent)} (its columns are {listed(header)}); "
            "add or rename what is needed",
            code="missing_column",
            column=absent[0],
        )
    return [place for place in found if place is not None]


def locate_one(name: str, header: Sequence[str]) -> int:
    """The position of a column that the user has named. Its exact spelling wins."""
    name, header = name.strip(), [each.strip() for each in header]
    return locate([name], header, known=header if name in header else ())[0]


def by_position(count: int, schema: Schema | None) -> list[str]:
    """Names for columns that came without any."""
    if schema is None:
        return [f"x{i}" for i in range(count)]
    # A schema that is only for reading has the columns of rules too, marked as left out.
    names = [name for name in schema.names if name not in schema.left_out]
    groups = [name for name in schema.groups if name not in schema.left_out]
    if count != len(names):
        if count == len(groups):
            return groups
        raise InputError(
            f"the table has {count:,} unnamed columns and the model has {len(names):,}; "
            f"name the columns, or send {listed(names)} in that order"
        )
    return names
