"""A batch as a monitor sees it that knows which columns each version of its model sends."""

from dataclasses import replace

import numpy as np
import pyarrow as pa

from osdre.arrays import Bools
from osdre.checks.versions.book import VersionBook
from osdre.model.manifest import Manifest
from osdre.model.versions import Versions
from osdre.monitors.intake import Intake
from osdre.monitors.state import State
from osdre.profiles.profile import Profile
from osdre.tables.names import locate


def admitted(intake: Intake, state: State) -> tuple[Intake, VersionBook]:
    """A batch whose columns are judged by its versions', and the book that has noted it.

    A column is absent only if one of those versions sends it, and extra only if it is not theirs.
    """
    schema, versions = intake.schema, intake.versions
    if versions is None or not len(intake):
        return intake, state.versions
    cells = {name: intake.beside[name] for name in intake.extra if name in intake.beside}
    for name, own in schema.groups.items():
        cells[name] = pa.array(intake.rows.values[:, own[0]], from_pandas=True)
    book = _noted(state, schema, versions, cells)

    lacks = {value: set(book.lacks(value, schema)) for value in versions.values}
    absent = [x for x in intake.faults.absent if not all(x in each for each in lacks.values())]
    if absent and state.settings.on_bad_rows == "refuse":
        locate(
            absent, [name for name in intake.table.column_names if name not in intake.faults.absent]
        )
    added, unshared = book.added(schema), book.unshared(schema)
    strange = _strange(intake.extra, cells, versions, book, schema)
    as_sent = np.argsort(intake.places)
    keys = {x: has & strange[x][as_sent] for x, has in intake.faults.keys.items() if x in strange}
    admitted = replace(
        intake,
        faults=replace(intake.faults, absent=absent, keys=keys),
        extra=list(strange),
        beside={k: x for k, x in intake.beside.items() if k in added or k not in intake.extra},
        is_unwatched=versions.rows_of([value for value in lacks if lacks[value] - unshared]),
    )
    return admitted, book


def admitted_profile(profile: Profile, state: State, schema: Manifest) -> Profile:
    """The same for rows that were profiled elsewhere, by their sample. The state notes them."""
    table, violations = profile.sample.table, profile.violations
    if not schema.model_version or not len(table):
        return profile
    versions = Versions.of(table, schema)
    cells = {
        x: table[x] for x in table.column_names if x in schema.groups or x not in schema.left_out
    }
    state.versions = book = _noted(state, schema, versions, cells)
    lacked = {name for value in versions.values for name in book.lacks(value, schema)}
    strange = _strange([*violations.extra, *violations.keys], cells, versions, book, schema)
    update = {
        "extra": [name for name in violations.extra if name in strange],
        "keys": {name: rows for name, rows in violations.keys.items() if name in strange},
        "absent": {name: rows for name, rows in violations.absent.items() if name not in lacked},
    }
    return replace(profile, violations=violations.model_copy(update=update))


def _noted(
    state: State, schema: Manifest, versions: Versions, cells: dict[str, pa.Array]
) -> VersionBook:
    """A copy, since a batch that is refused leaves the state as it was."""
    book = state.versions.model_copy(deep=True)
    if not book.known:
        book.note_reference(schema)
    book.note_rows(versions, cells, schema, state.rows_seen)
    return book


def _strange(
    extra: list[str],
    cells: dict[str, pa.Array],
    versions: Versions,
    book: VersionBook,
    schema: Manifest,
) -> dict[str, Bools]:
    """The extra columns that some version sends though they are not its own, with its rows."""
    adds = {value: book.adds(value, schema) for value in versions.values}
    found = {}
    for name in extra:
        strangers = versions.rows_of([value for value in adds if name not in adds[value]])
        if name not in cells or np.any(strangers & np.asarray(cells[name].is_valid())):
            found[name] = strangers
    return found
