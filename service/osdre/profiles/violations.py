"""How the rows of a window differed in form from what the model reads."""

from collections import Counter

from pydantic import BaseModel

from osdre.arrays import Ints
from osdre.model.mismatches import commonest_keys, extra_columns_warning, few_names
from osdre.model.versions import COUNTED_VERSIONS, commonest
from osdre.tables.convert.coercion import Faults
from osdre.tables.messages import quoted

_KEPT_COLUMNS = 8
"""Those first in the alphabet, so that which they are does not depend on batches."""


class BadCells(BaseModel, frozen=True):
    """The cells of one column that could not be used."""

    rows: int
    example: str | None
    """The start of the first. It is empty for a time that was missing, and None for a text."""


class SchemaViolations(BaseModel, frozen=True):
    """A few of the columns that a window's rows had too many, lacked, or had bad cells in."""

    extra: list[str] = []
    absent: dict[str, int] = {}
    """With the number of rows that came without each."""
    bad: dict[str, BadCells] = {}
    keys: dict[str, int] = {}
    """Keys that the model lacks, with the rows that had each. A record may have some of its own."""
    versions: dict[str, int] = {}
    """The rows of each version of the watched model, whose form may be its own."""

    def __bool__(self) -> bool:
        return bool(self.extra or self.absent or self.bad or self.keys)

    @classmethod
    def of(
        cls, extra: list[str], faults: Faults, rows: Ints, versions: dict[str, int] | None = None
    ) -> "SchemaViolations":
        """Those of some of a batch's `rows`, which are given by their places in it as it came."""
        if not len(rows) or not (extra or faults.absent or faults.bad or versions):
            return _NONE
        bad = {}
        for name, cells in faults.bad.items():
            if len(found := rows[cells.mask[rows]]):
                example = None if cells.is_free_text else cells.text(int(found[0]))
                bad[name] = BadCells(rows=len(found), example=example)
        keys = {name: int(has[rows].sum()) for name, has in faults.keys.items() if name in extra}
        extra, absent = [x for x in extra if x not in keys], dict.fromkeys(faults.absent, len(rows))
        return _NONE + cls(extra=extra, absent=absent, bad=bad, keys=keys, versions=versions or {})

    def __add__(self, other: "SchemaViolations") -> "SchemaViolations":
        if not (other or other.versions):
            return self
        absent, bad = Counter(self.absent) + Counter(other.absent), dict(self.bad)
        for name, cells in other.bad.items():
            first = bad.get(name, BadCells(rows=0, example=cells.example))
            bad[name] = BadCells(rows=first.rows + cells.rows, example=first.example)
        return SchemaViolations(
            extra=few_names([*self.extra, *other.extra]),
            absent={name: absent[name] for name in sorted(absent)[:_KEPT_COLUMNS]},
            bad={name: bad[name] for name in sorted(bad)[:_KEPT_COLUMNS]},
            keys=commonest_keys(self.keys, other.keys),
            versions=commonest(Counter(self.versions) + Counter(other.versions), COUNTED_VERSIONS),
        )

    def warnings(self) -> list[str]:
        absent = [f"{quoted(name)} in {rows:,} rows" for name, rows in self.absent.items()]
        bad = [
            f"{cells.rows:,} in {quoted(name)}"
            + ("" if cells.example is None else f", such as {quoted(cells.example)}")
            for name, cells in self.bad.items()
        ]
        return [
            *extra_columns_warning([*self.extra, *self.keys]),
            *[f"absent columns count as missing: {'; '.join(absent)}"] * bool(absent),
            *[f"bad cells count as missing: {'; '.join(bad)}"] * bool(bad),
        ]


_NONE = SchemaViolations()
