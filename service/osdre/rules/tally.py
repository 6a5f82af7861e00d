"""What rules have counted in some rows. The tallies of parts add up to that of the whole."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np
from pydantic import BaseModel

from osdre.arrays import Arrays
from osdre.rules.keys import Keys
from osdre.rules.records import Record, small_record
from osdre.schemas.rules import Breach, Constraint

MAX_KEYS = 50_000_000
"""400 MB. At so many hashes, their repeats are counted and they are forgotten."""
_PREFIX = "rules/"
_HEADER = f"{_PREFIX}header"


class _Header(BaseModel):
    breaches: dict[str, Breach]
    absent: dict[str, int]
    unsent: dict[str, int] = {}
    is_cut: bool
    keyed: list[str]


@dataclass(frozen=True)
class Tally:
    """The rows that fail each constraint, by its key. One that no row fails is left out."""

    breaches: dict[str, Breach] = field(default_factory=dict)
    absent: dict[str, int] = field(default_factory=dict)
    """By column, the rows that came without it."""
    keys: dict[str, Keys] = field(default_factory=dict)
    """Those of each `unique` constraint, until their repeats are counted by `settled`."""
    is_cut: bool = False
    """Whether the keys were too many to hold, so that repeats far apart are not counted."""
    unsent: dict[str, int] = field(default_factory=dict)
    """By key, the records that came in tables where none had it. In them it is missing."""

    @classmethod
    def total(cls, parts: Iterable["Tally"]) -> "Tally":
        found: dict[str, list[Breach]] = defaultdict(list)
        keys: dict[str, list[Keys]] = defaultdict(list)
        absent, unsent, is_cut = Counter[str](), Counter[str](), False
        for part in parts:
            for key, breach in part.breaches.items():
                found[key].append(breach)
            for key, own in part.keys.items():
                keys[key].append(own)
            absent.update(part.absent)
            unsent.update(part.unsent)
            is_cut |= part.is_cut
        joined = {k: Keys(tuple(run for x in own for run in x.runs)) for k, own in keys.items()}
        total = cls(
            {key: _sum(own) for key, own in found.items()},
            dict(absent),
            joined,
            is_cut,
            dict(unsent),
        )
        if total.key_count > MAX_KEYS:
            return replace(total.settled(), is_cut=True)
        return total

    @property
    def key_count(self) -> int:
        return sum(map(len, self.keys.values()))

    def __bool__(self) -> bool:
        return bool(self.breaches or self.absent or self.keys or self.is_cut or self.unsent)

    def settled(self, constraints: Iterable[Constraint] = ()) -> "Tally":
        """With the repeats among its keys counted, and the keys forgotten.

        The example of a repeat is only its key, and that only if it is one whole number, in a
        column that one of the `constraints` names.
        """
        columns = {each.key: each.column for each in constraints if each.test == "unique"}
        repeated = {}
        for key, own in self.keys.items():
            if found := own.repeats():
                example = {columns[key]: found.hash} if key in columns and found.hash >= 0 else None
                repeated[key] = Breach(rows=found.rows, example=example, row=found.row)
        return Tally.total([replace(self, keys={}), Tally(repeated)])

    def with_examples(self, keys: Iterable[str], find: Callable[[int], Record | None]) -> "Tally":
        """With the whole record, where `find` has it by its number, in the breaches of `keys`."""
        breaches = dict(self.breaches)
        for key in keys:
            breach = breaches.get(key)
            if breach and breach.row is not None and (record := find(breach.row)):
                breaches[key] = breach.model_copy(update={"example": record})
        return replace(self, breaches=breaches)

    def with_breaches(self, counted: Mapping[str, Breach]) -> "Tally":
        """With counts that were made elsewhere, in place of its own of those constraints."""
        breaches = {key: own for key, own in self.breaches.items() if key not in counted}
        for key, breach in counted.items():
            if breach.rows:
                example = small_record(breach.example) if breach.example else None
                breaches[key] = breach.model_copy(update={"example": example})
        keys = {key: own for key, own in self.keys.items() if key not in counted}
        return replace(self, breaches=breaches, keys=keys)

    def shifted(self, rows: int) -> "Tally":
        """The same, of rows whose numbers are so many higher."""
        breaches = {
            key: each if each.row is None else each.model_copy(update={"row": each.row + rows})
            for key, each in self.breaches.items()
        }
        keys = {key: own.shifted(rows) for key, own in self.keys.items()}
        return replace(self, breaches=breaches, keys=keys)

    def unnumbered(self) -> "Tally":
        """The same, of rows that are about to get other numbers."""
        breaches = self.settled().breaches
        nameless = {key: each.model_copy(update={"row": None}) for key, each in breaches.items()}
        return replace(self, breaches=nameless, keys={})

    def arrays(self) -> Arrays:
        """To be packed beside others. An empty tally has none."""
        if not self:
            return {}
        header = _Header(
            breaches=self.breaches,
            absent=self.absent,
            unsent=self.unsent,
            is_cut=self.is_cut,
            keyed=list(self.keys),
        )
        arrays: Arrays = {_HEADER: np.frombuffer(header.model_dump_json().encode(), np.uint8)}
        for key, own in self.keys.items():
            arrays |= dict(zip(_names(key), own.pack(), strict=True))
        return arrays

    @classmethod
    def taken_from(cls, arrays: Arrays) -> Self:
        """The tally whose arrays are among some others. They are removed."""
        if _HEADER not in arrays:
            return cls()
        header = _Header.model_validate_json(arrays.pop(_HEADER).tobytes())
        keys = {key: Keys.unpack([arrays.pop(x) for x in _names(key)]) for key in header.keyed}
        return cls(header.breaches, header.absent, keys, header.is_cut, header.unsent)


def _names(key: str) -> list[str]:
    return [f"{_PREFIX}{key}/{part}" for part in ("hashes", "starts", "numbers")]


def _sum(breaches: list[Breach]) -> Breach:
    """The example is the earliest row's, in whatever order the parts come."""
    first = min(breaches, key=lambda each: np.inf if each.row is None else each.row)
    return first.model_copy(update={"rows": sum(each.rows for each in breaches)})
