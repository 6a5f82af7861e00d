"""How the rows of a window differed in form from what the model reads."""

from pydantic import BaseModel

from osdre.arrays import Ints
from osdre.model.mismatches import extra_columns_warning, few_names
from osdre.tables.convert.coercion import Faults
from osdre.tables.messages import quoted

_KEPT_COLUMNS = 8
"""Those first in the alphabet, so that which they are does not depend on batches."""


class BadCells(BaseModel, frozen=True):
    """The cells of one column that could not be used."""

    rows: int
    example: str
    """The start of the first. It is empty for a time that was missing."""


class SchemaViolations(BaseModel, frozen=True):
    """A few of the columns that a window's rows had too many, lacked, or had bad cells in."""

    extra: list[str] = []
    absent: dict[str, int] = {}
    """With the number of rows that came without each."""
    bad: dict[str, BadCells] = {}

    def __bool__(self) -> bool:
        return bool(self.extra or self.absent or self.bad)

    def adding(self, extra: list[str], faults: Faults, rows: Ints) -> "SchemaViolations":
        """With those of a batch's `rows`, which are given by their places in it as it came."""
        if not len(rows) or not (extra or faults.absent or faults.bad):
            return self
        absent, bad = dict(self.absent), dict(self.bad)
        for name in faults.absent:
            absent[name] = absent.get(name, 0) + len(rows)
        for name, cells in faults.bad.items():
            if len(found := rows[cells.mask[rows]]):
                before = bad.get(name) or BadCells(rows=0, example=cells.text(int(found[0])))
                bad[name] = BadCells(rows=before.rows + len(found), example=before.example)
        return SchemaViolations(
            extra=few_names([*self.extra, *extra]),
            absent={name: absent[name] for name in sorted(absent)[:_KEPT_COLUMNS]},
            bad={name: bad[name] for name in sorted(bad)[:_KEPT_COLUMNS]},
        )

    def warnings(self) -> list[str]:
        absent = [f"{quoted(name)} in {rows:,} rows" for name, rows in self.absent.items()]
        bad = [
            f"{cells.rows:,} in {quoted(name)}, such as {quoted(cells.example)}"
            for name, cells in self.bad.items()
        ]
        return [
            *extra_columns_warning(self.extra),
            *[f"absent columns count as missing: {'; '.join(absent)}"] * bool(absent),
            *[f"bad cells count as missing: {'; '.join(bad)}"] * bool(bad),
        ]
