"""What a table has and its model lacks: whole columns, and categories."""

from collections import Counter
from collections.abc import Mapping, Sequence

import numpy as np
import pyarrow as pa

from osdre.arrays import Bools
from osdre.tables import UNSEEN, Rows, Schema
from osdre.tables.convert.cells import SPELLED
from osdre.tables.messages import listed, quoted
from osdre.tables.names import fold
from osdre.tables.nested.marks import is_key
from osdre.tables.nested.paths import N_KEYS, Paths, is_within

_NAMED_COLUMNS = 5
_KEPT_NAMES, _NAME_LETTERS = 8, 80


def extra_columns(header: Sequence[str], schema: Schema) -> list[str]:
    """Those that the reference never had. Its time and outcomes are among the columns left out."""
    if not (others := set(header).difference(schema.groups, schema.left_out)):
        return []
    known = set(map(fold, [*schema.groups, *schema.names, *schema.left_out]))
    known |= Paths.of(schema).below.keys()
    # Nothing is new within what is left out, or within a map.
    maps = [x.removesuffix(f".{N_KEYS}") for x in schema.groups if x.endswith(f".{N_KEYS}")]
    others = {x for x in others if "." not in x or not is_within(x, [*schema.left_out, *maps])}
    # A column without a name is a data frame's index.
    return [name for name in header if name in others and name.strip() and fold(name) not in known]


def optional_keys(table: pa.Table, extra: Sequence[str]) -> dict[str, Bools]:
    """Those extra columns that are keys of records, each with the rows that have a value in it."""
    names, found = set(extra), {}
    for i, field in enumerate(table.schema if names else ()):
        if field.name in names and is_key(field):
            cells = table.column(i)
            cells = cells.combine_chunks().field(0) if cells.type == SPELLED else cells
            found[field.name] = np.asarray(cells.is_valid(), bool)
    return found


def few_names(names: Sequence[str]) -> list[str]:
    """Few and short enough to keep in a monitor's state, whatever its senders add."""
    return sorted({name[:_NAME_LETTERS] for name in names})[:_KEPT_NAMES]


def commonest_keys(*counts: Mapping[str, int]) -> dict[str, int]:
    """The sum of some counts by name, of which as few and as short are kept."""
    total = Counter[str]()
    for name, count in (item for each in counts for item in each.items() if item[1]):
        total[name[:_NAME_LETTERS]] += count
    return dict(sorted(total.items(), key=lambda item: (-item[1], item[0]))[:_KEPT_NAMES])


def extra_columns_warning(names: Sequence[str]) -> list[str]:
    if not names:
        return []
    return [f"columns that the reference lacks are not compared: {listed(names)}"]


class UnseenCategories:
    """Counts the rows whose categories a model never saw, over all the pieces of a table."""

    def __init__(self, schema: Schema) -> None:
        self._schema = schema
        self._rows = self._affected = 0
        self._counts: Counter[str] = Counter()
        self._examples: dict[str, str] = {}

    def add(self, rows: Rows) -> None:
        self._rows += len(rows)
        if not rows.unseen:
            return
        groups = self._schema.groups
        is_unseen = rows.values[:, [groups[name][0] for name in rows.unseen]] == UNSEEN
        self._affected += int(is_unseen.any(axis=1).sum())
        self._counts.update(dict(zip(rows.unseen, is_unseen.sum(axis=0).tolist(), strict=True)))
        self._examples = {name: labels[0] for name, labels in rows.unseen.items()} | self._examples

    def notices(self) -> list[str]:
        """One, or none if every category was known."""
        if not self._affected:
            return []
        parts = [
            f"{count:,} in {quoted(name)}, such as {quoted(self._examples[name])}"
            for name, count in self._counts.most_common(_NAMED_COLUMNS)
        ]
        if rest := len(self._counts) - len(parts):
            parts.append(f"and some in {rest:,} more columns")
        return [
            f"categories that the model never saw are in {self._affected:,} of {self._rows:,} "
            f"rows: {'; '.join(parts)}"
        ]
