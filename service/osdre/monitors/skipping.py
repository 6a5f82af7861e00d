"""Leaving the bad records out of a batch, for senders that cannot correct them and send again.

Bad cells are found for all records at once. What fails a whole read is found by halving.
"""

import json
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from osdre.arrays import Bools
from osdre.errors import InputError, OsdreError, TooLargeError, UnsupportedFormatError
from osdre.model.manifest import Manifest
from osdre.monitors import held_labels
from osdre.monitors.access import MonitorAccess
from osdre.monitors.intake import Intake
from osdre.monitors.starting import HeldBatch, Sending
from osdre.monitors.state import UNSTARTED
from osdre.rules.rulebook import reading_schema, reading_schema_without_model
from osdre.schemas.columns import ColumnOptions
from osdre.schemas.monitors import MonitorSettings
from osdre.tables import Schema, read_body
from osdre.tables.convert.labels import (
    labels_schema,
    optional_column,
    read_late_labels,
    usable_labels,
)
from osdre.tables.limits import MAX_BODY_ROWS, check_body
from osdre.tables.messages import cause_of, without_row
from osdre.tables.names import fold
from osdre.tables.read.formats.json import parse_message

_JSON_LINES = "application/x-ndjson", "application/jsonl"
_MAX_READS = 500
"""Halving stops here, after a few seconds. It is enough for a batch of 250 bad records."""


@dataclass(frozen=True)
class Sifted:
    """The records of a batch that a monitor will take, and what is said of the others."""

    content: bytes
    skipped: tuple[int, OsdreError] | None = None
    """How many were left out, and the fault of one."""

    def read(self, schema: Schema | None) -> pa.Table:
        return read_body(self.content or b"\n", _JSON_LINES[0], schema)

    @property
    def headers(self) -> dict[str, str]:
        """What the answer says of those that were left out."""
        if self.skipped is None:
            return {}
        count, error = self.skipped
        return {"Osdre-Skipped": json.dumps({"rows": count, "error": cause_of(without_row(error))})}


def sift_rows(monitors: MonitorAccess, name: str, content: bytes, content_type: str) -> Sifted:
    state = monitors.read(name, lambda repository: repository.state)
    settings, lines = state.settings, _lines(content, content_type)
    if state.version == UNSTARTED:
        sending = Sending(is_replay=False, replace=None, progress=None)
        sieve = _Sieve(
            reading_schema_without_model(settings.rules),
            lambda table: HeldBatch.of(table, settings, sending, time.time()),
        )
        return sieve.sift(lines)
    model = monitors.engine(name).manifest
    sieve = _Sieve(
        reading_schema(model, settings.rules),
        lambda table: Intake.of(table, model, settings),
        lambda table: _with_bad_cells(table, model, settings),
    )
    return sieve.sift(sieve.without_strangers(lines, model))


def sift_labels(monitors: MonitorAccess, name: str, content: bytes, content_type: str) -> Sifted:
    state = monitors.read(name, lambda repository: repository.state)
    if state.version == UNSTARTED:
        columns = state.settings.columns or ColumnOptions()
        held = _Sieve(
            held_labels.reading_schema(columns), lambda x: held_labels.spelled(x, columns)
        )
        return held.sift(_lines(content, content_type))
    model = monitors.engine(name).manifest

    def with_bad_label(table: pa.Table) -> Bools:
        cells = optional_column(table, model.label, model)
        return np.ones(len(table), bool) if cells is None else usable_labels(cells, model)[1]

    sieve = _Sieve(labels_schema(model), lambda x: read_late_labels(x, model), with_bad_label)
    sieve.check(Sifted(b"").read(sieve.schema))  # a model may take no labels at all
    return sieve.sift(_lines(content, content_type))


@dataclass
class _Sieve:
    """Finds the lines that `check` refuses. `suspects` marks many of them in one pass."""

    schema: Schema | None
    check: Callable[[pa.Table], object]
    suspects: Callable[[pa.Table], Bools] | None = None
    _first_error: OsdreError | None = None
    _count: int = 0
    _reads: int = 0

    def sift(self, lines: list[bytes]) -> Sifted:
        kept = self._usable(lines)
        skipped = (self._count, self._first_error) if self._first_error else None
        return Sifted(b"\n".join(kept), skipped)

    def without_strangers(self, lines: list[bytes], model: Manifest) -> list[bytes]:
        """A record with none of a model's columns is of another kind, and no row of gaps."""
        names = {*model.groups, *(name.partition(".")[0] for name in model.groups)}
        folded, kept = set(map(fold, names)), []
        for line in lines:
            try:
                record = parse_message(line)
            except (ValueError, OsdreError):
                record = None
            if not isinstance(record, dict):
                self._skip(1, InputError("a line is not a JSON object", code="not_a_record"))
            elif names.isdisjoint(record) and folded.isdisjoint(map(fold, record)):
                problem = "a record has none of the model's columns"
                self._skip(1, InputError(problem, code="no_columns"))
            else:
                kept.append(line)
        return kept

    def _usable(self, lines: list[bytes]) -> list[bytes]:
        if not lines or (error := self._refusal(lines)) is None:
            return lines
        if len(lines) == 1 or error.code == "missing_column":
            self._skip(len(lines), error)
            return []
        if (bad := self._suspected(lines)).any():
            self._skip(int(bad.sum()), error)
            return self._usable([lines[place] for place in np.flatnonzero(~bad)])
        half = len(lines) // 2
        return self._usable(lines[:half]) + self._usable(lines[half:])

    def _refusal(self, lines: list[bytes]) -> OsdreError | None:
        self._reads += 1
        if self._reads > _MAX_READS:
            raise TooLargeError("too many of these records cannot be read; send fewer at a time")
        try:
            self.check(self._read(lines))
        except OsdreError as error:
            return error.with_traceback(None)
        return None

    def _suspected(self, lines: list[bytes]) -> Bools:
        if self.suspects:
            with suppress(OsdreError):
                return self.suspects(self._read(lines))
        return np.zeros(len(lines), bool)

    def _read(self, lines: list[bytes]) -> pa.Table:
        return read_body(b"\n".join(lines), _JSON_LINES[0], self.schema)

    def _skip(self, count: int, error: OsdreError) -> None:
        self._count += count
        self._first_error = self._first_error or error


def _with_bad_cells(table: pa.Table, model: Manifest, settings: MonitorSettings) -> Bools:
    bad = np.zeros(len(table), bool)
    if settings.on_bad_rows == "refuse":
        lenient = settings.model_copy(update={"on_bad_rows": "keep"})
        for column in Intake.of(table, model, lenient).faults.bad.values():
            bad |= column.mask
    return bad


def _lines(content: bytes, content_type: str) -> list[bytes]:
    if content_type.partition(";")[0].strip().lower() not in _JSON_LINES:
        raise UnsupportedFormatError(f"skip_bad is for JSON Lines; send {_JSON_LINES[0]}")
    check_body(content.count(b"\n") + content.count(b"\r"), MAX_BODY_ROWS, "lines")
    return [line for line in content.splitlines() if line.strip()]
