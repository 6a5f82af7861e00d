"""Giving a monitor another baseline, or its first."""

import logging
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import partial

import pyarrow as pa

from osdre.arrays import Floats
from osdre.checks.source import report_reading
from osdre.engines.engine import Engine
from osdre.errors import (
    BusyError,
    InputError,
    UnstartedError,
)
from osdre.model.bundle import Bundle
from osdre.model.manifest import Manifest
from osdre.model.versions import reading_versions
from osdre.monitors.first_rows import start_from, with_known_types
from osdre.monitors.inherited_columns import with_left_out
from osdre.monitors.intake import Intake
from osdre.monitors.late_labels import LateLabels
from osdre.monitors.rebase import (
    baseline_of_table,
    is_made_of,
    new_baseline,
    rows_to_use,
    unwatched,
)
from osdre.monitors.starting import HeldBatch, Starter, first_baseline
from osdre.monitors.state import UNSTARTED, State
from osdre.monitors.store import catalogue
from osdre.monitors.store.repository import Repository
from osdre.monitors.stream import warnings_for
from osdre.monitors.tolerant_start import start_tolerantly
from osdre.profiles.batch import Batch
from osdre.schemas.columns import ColumnOptions
from osdre.schemas.monitors import (
    Monitor,
    MonitorSettings,
)
from osdre.tables import Schema
from osdre.tables.gaps import marked_as_read_by
from osdre.tables.names import locate
from osdre.tables.nested.marks import without_unsent

logger = logging.getLogger("osdre")


class Baselines(LateLabels):
    """The calls that move a monitor to a new baseline, which is fitted outside its lock."""

    def rebase(self, name: str, since_row: int | None = None) -> Monitor:
        """Move a monitor to a baseline of its retained rows. Batches go on while it is fitted."""

        def read(repository: Repository) -> tuple[State, Manifest, range, list[Batch], Floats]:
            model = self._engine(name, repository).manifest
            rows = rows_to_use(repository.state, model, since_row)
            if not (batches := list(repository.parts(rows.start, rows.stop))):
                raise InputError("none of those rows is retained; send more", code="too_few_rows")
            return repository.state, model, rows, batches, repository.labels.of(batches, model)

        before, model, rows, batches, labels = self.read(name, read)
        if is_made_of(before, model, rows, labels):
            return self.record(name, before)
        return self._move(name, before, new_baseline(model, rows, batches, labels), rows.start)

    def set_reference(self, name: str, read: Callable[[Schema | None], pa.Table]) -> Monitor:
        """Move a monitor to a baseline of a table, which `read` gives from its columns."""
        before = self.read(name, lambda repository: repository.state)
        if before.settings.model is None:
            return self._start_anew(name, before, read, before.settings.columns or ColumnOptions())
        engine = self.engine(name)
        table, own = read(engine.manifest), before.versions.added(engine.manifest)
        baseline = baseline_of_table(engine.manifest, table, own)
        if baseline.version == before.version:
            return self.record(name, before)
        after = self._move(name, before, baseline, None)
        after.warnings.extend(unwatched(engine.manifest, table, own))
        return after

    def _start_anew(
        self,
        name: str,
        before: State,
        read: Callable[[Schema | None], pa.Table],
        columns: ColumnOptions,
    ) -> Monitor:
        """Give a monitor that has no model a baseline of a table, by those column options."""
        schema = None if before.version == UNSTARTED else self.engine(name).manifest
        table = without_unsent(read(schema or reading_versions(columns.model_version)))
        if schema:
            columns = with_known_types(columns, schema, table.column_names)
        start = start_tolerantly if before.settings.on_bad_rows == "keep" else start_from
        baseline, notices = start(table, columns)
        after = self._move(name, before, baseline, None)
        after.warnings.extend(notices)
        return after

    def _apply_columns(self, name: str) -> Monitor:
        """Make a baseline of the retained rows by other column options, if those rows will do."""

        def read(repository: Repository) -> tuple[State, Manifest, pa.Table]:
            state, model = repository.state, self._engine(name, repository).manifest
            table = repository.rows(state.retained_row, state.rows_seen).table
            return state, model, marked_as_read_by(table, model)

        before, model, retained = self.read(name, read)
        table, left_out = with_left_out(retained, model)
        columns, old = before.settings.columns or ColumnOptions(), before.baseline_columns
        try:
            wanted = [*columns.only, *{*(old.ignore if old else ())}.difference(columns.ignore)]
            locate(wanted, retained.column_names)
            columns = replace(columns, ignore=[*columns.ignore, *left_out])
            return self._start_anew(name, before, lambda _: table, columns)
        except InputError as error:
            monitor = self.record(name, before)
            monitor.warnings.append(
                f"the retained rows cannot make a baseline with these `columns` ({error}); post "
                "a table to the monitor's `reference` for them to hold"
            )
            return monitor

    def _start_if_ready(self, name: str, batch: HeldBatch | None, until: float | None) -> None:
        """Make a first baseline of the held rows and a new batch, if together they are enough."""

        def read(repository: Repository) -> tuple[State, list[Batch], pa.Table | None]:
            if repository.state.version != UNSTARTED:
                return repository.state, [], None
            starter = Starter(repository.state, repository, time.time())
            batches = starter.first_batches(batch, until)
            return repository.state, batches, starter.labels() if batches else None

        before, batches, labels = self.read(name, read)
        if not batches:
            return
        try:
            baseline = first_baseline(batches, labels, before.settings.columns or ColumnOptions())
        except InputError as error:
            error.table, error.code = "the rows of its first baseline", UnstartedError.code
            self._write(name, partial(self._report_failed_start, name))
            raise
        with suppress(BusyError):  # another replica has started it
            self._move(name, before, baseline, None)

    def _report_failed_start(self, name: str, repository: Repository) -> None:
        """The sender's error may quote a cell, and an incident's words must not."""
        if repository.state.version == UNSTARTED:
            starter = Starter(repository.state, repository, time.time())
            problem = (
                "its first rows make no baseline, so batches are refused with the cause; correct "
                "its `columns`, or post a table to its `reference`"
            )
            report_reading(starter.tracker, repository.state.rows_seen, problem)
            self._save(name, repository, starter)

    def _start(
        self, name: str, repository: Repository, settings: MonitorSettings, engine: Engine
    ) -> None:
        """Give a monitor its first model, and replay the rows that it has held."""
        state, starter = repository.state, Starter(repository.state, repository, time.time())
        labels, held, rows_seen = starter.labels(), starter.release(), state.rows_seen
        report_reading(starter.tracker, rows_seen, None)
        catalogue.keep_bundle(repository.connection, engine.bundle)
        state.begin(settings, engine.bundle.version, engine.manifest.timezone)
        state.warnings = warnings_for(state.settings, engine, state.is_zone_assumed)
        self._save(name, repository, starter)
        # Nothing that was once accepted may be refused now.
        lenient = state.settings.model_copy(update={"on_bad_rows": "keep"})
        for table, sent_at in held:
            stream = self._stream(name, repository)
            intake = Intake.of(table, engine.manifest, lenient, state.day_first, sent_at)
            stream.ingest(intake, is_live=False)
            self._save(name, repository, stream)
        state.rows_seen = rows_seen  # which counts rows that were replaced meanwhile
        self._save(name, repository, self._stream(name, repository))
        self._join_held(name, repository, labels, engine.manifest)
        catalogue.drop_unused_bundles(repository.connection)

    def _fitted(self, baseline: Bundle) -> Engine:
        engine = self._engines.open(baseline)
        engine.warm_up_for_streams()
        return self._engines.keep(engine)  # which is larger now

    def _move(self, name: str, before: State, baseline: Bundle, since_row: int | None) -> Monitor:
        engine = self._fitted(baseline)

        def write(repository: Repository) -> Monitor:
            state = repository.state
            if (state.created_at, state.version) != (before.created_at, before.version):
                raise BusyError("the monitor has just changed its model; try again")
            replaced = state.replaced_versions or [state.version]
            if served := self._models.models.get(state.settings.model or ""):
                replaced = list(dict.fromkeys([*replaced, served.bundle.version]))
            if since_row is None:
                state.baseline_columns = before.settings.columns
            self._configure(name, repository, state.settings, engine, (since_row, replaced))
            return self.record(name, state)

        monitor = self._write(name, write)
        fields = {"monitor": name, "since_row": since_row, "version": monitor.version}
        logger.info('monitor "%s" has a new baseline', name, extra={"fields": fields})
        return monitor

    def _configure(
        self,
        name: str,
        repository: Repository,
        settings: MonitorSettings,
        engine: Engine,
        origin: tuple[int | None, list[str]] | None = None,
    ) -> None:
        """The `origin` of a monitor's own baseline is its first row, and what it stands in for."""
        state, connection = repository.state, repository.connection
        if state.version == UNSTARTED:
            self._start(name, repository, settings, engine)
            return
        stream, basis = self._stream(name, repository), self._engines.of(connection, state.basis)
        if engine.bundle.version != state.version:
            basis = self._engines.open(stream.basis_for(engine.bundle))
        for bundle in engine.bundle, basis.bundle:
            catalogue.keep_bundle(connection, bundle)
        stream.configure(settings, engine, basis)
        if origin:
            state.rebased_since_row, state.replaced_versions = origin
        self._save(name, repository, stream)
        catalogue.drop_unused_bundles(connection)
