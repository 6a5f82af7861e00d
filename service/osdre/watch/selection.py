"""Which of a table's columns leave its database."""

from collections.abc import Iterable

import pyarrow as pa

from osdre.schemas.columns import ColumnOptions
from osdre.schemas.monitors import MonitorSettings
from osdre.tables.names import is_among
from osdre.tables.nested.paths import is_within, parents_of


def wanted_columns(names: Iterable[str], settings: MonitorSettings) -> list[str]:
    """All, but for those that `ignore` or `only` leaves out and no rule names."""
    columns = settings.columns or ColumnOptions()
    named = [*columns.named, *(name for rule in settings.rules for name in rule.names)]

    holders = [parent for name in named for parent in parents_of(name)]

    def is_wanted(name: str) -> bool:
        if is_among(name, [*named, *holders]):
            return True
        is_listed = not columns.only or is_within(name, columns.only)
        return is_listed and not is_within(name, columns.ignore)

    return list(filter(is_wanted, names))


def with_ignored(table: pa.Table, settings: MonitorSettings) -> pa.Table:
    """A reference, with an empty column for each that `ignore` names and that was not read."""
    for name in settings.columns.ignore if settings.columns else ():
        if not is_among(name, table.column_names):
            table = table.append_column(name, pa.nulls(len(table)))
    return table
