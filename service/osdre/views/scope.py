"""What a report compared, when, and what it left out, in words."""

from collections.abc import Mapping
from dataclasses import replace
from datetime import UTC, datetime
from importlib.metadata import version
from pathlib import PurePath

from osdre.schemas.scope import Scope
from osdre.snapshots.brief import Json

_MAX_LEFT_OUT = 50
_BUNDLE = "the bundle "
"""What the command line puts before the path of one."""


def without_folders(scope: Scope) -> Scope:
    """A report is passed on, so it names files by no more of their paths than tells them apart."""
    labels = scope.options.get("labels")
    names = [scope.table, scope.reference, str(labels) if labels else None]
    paths = [name.removeprefix(_BUNDLE) for name in names if name]
    table, reference, labels = (name and _shortened(name, paths) for name in names)
    options = {**scope.options, "labels": labels}
    return replace(scope, table=table, reference=reference, options=options)


def _shortened(name: str, paths: list[str]) -> str:
    """The shortest end of a path that no other has, and that does not begin with a wildcard."""
    path = name.removeprefix(_BUNDLE)
    parts = PurePath(path).parts
    others = {PurePath(each).parts for each in paths} - {parts}
    for count in range(1, len(parts)):
        end = parts[-count:]
        if "*" not in end[0] and all(other[-count:] != end for other in others):
            return name.removesuffix(path) + str(PurePath(*end))
    return name


def subject(scope: Scope) -> str:
    """For the line above the verdict."""
    return " against ".join(filter(None, [scope.table, scope.reference])) if scope.table else ""


def scope_data(scope: Scope, rows: int, has_rows: bool) -> Json:
    """The terms and the values of the card, and the notices under them."""
    left_out = ", ".join(scope.left_out[:_MAX_LEFT_OUT])
    if (more := len(scope.left_out) - _MAX_LEFT_OUT) > 0:
        left_out += f" and {more:,} more"
    facts = {
        "Table": _table(scope.table, rows, scope.period),
        "Reference": _table(scope.reference, scope.reference_rows, scope.reference_period),
        "Options": _options(scope.options),
        "Columns left out": left_out,
        "Withheld": "" if has_rows else "Rows, and values that few rows have",
        "Made": f"{datetime.now(UTC):%Y-%m-%d %H:%M} UTC, by osdre {version('osdre')}",
    }
    return {"facts": [each for each in facts.items() if each[1]], "notices": scope.notices}


def _table(name: str | None, rows: int | None, period: str | None) -> str:
    return ", ".join(filter(None, [name, None if rows is None else f"{rows:,} rows", period]))


def _options(options: Mapping[str, object]) -> str:
    said = []
    for name, value in options.items():
        if isinstance(value, list | tuple):
            value = ", ".join(map(str, value)) or None
        if value is not None:
            said.append(f"{name} = {value}")
    return "; ".join(said)
