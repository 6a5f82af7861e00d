"""The check of each version's own columns, against that version's own past.

Each version is a small stream, with its first rows for a basis and a forecast of its own.
"""

import json
import zlib
from collections.abc import Iterator
from dataclasses import replace
from datetime import datetime
from functools import lru_cache

import numpy as np
from pydantic import BaseModel

from osdre.alerts.tracker import Finding, IncidentState
from osdre.arrays import Bools, chosen
from osdre.checks.check import Blobs, Check, Context
from osdre.checks.events import ClosedWindow
from osdre.checks.forecast.anomalies import Anomalies
from osdre.checks.forecast.causes import Cause
from osdre.checks.forecast.check import ForecastCheck
from osdre.checks.forecast.history import FalseRate
from osdre.checks.forecast.lesson import HORIZON_SECONDS
from osdre.engines.engine import Engine
from osdre.errors import InputError
from osdre.model.bundle import Bundle
from osdre.model.versions import OTHERS, Versions, own_columns
from osdre.preparation.prepare import prepare_baseline
from osdre.profiles.batch import Batch
from osdre.profiles.metrics import Missing, Spikes
from osdre.profiles.profile import Profile
from osdre.profiles.recent import Recent
from osdre.schemas.change import Change
from osdre.schemas.columns import ColumnOptions
from osdre.schemas.drift import MIN_REFERENCE_ROWS, Segment
from osdre.stats.evidence import binomial, bonferroni_threshold
from osdre.tables import Schema

_MAX_WATCHED = 4
_BASIS_ROWS, _LOOK_BACK_ROWS = 5000, 20_000
_LEAST_ROWS = MIN_REFERENCE_ROWS[True]
_GROWTH, _GROWTH_GAIN = 2, 0.05
"""A version is counted in at most twice its usual rows, and what is usual follows slowly.

More rows show more of each day's own swings, which a forecast takes many windows to learn.
"""
_RAMP_WINDOWS = 3
"""A shift that has not stood out in so many is small enough for a forecast to follow."""
_RAMP_EVIDENCE = bonferroni_threshold(100)
"""Routing by chance seldom passes this in a hundred windows."""
_SHARE_OF_PAGES = 0.05
"""The part of a monitor's false pages that one version's few columns may add."""
_BASIS, _INDEX = "basis", "index"


class Watched(BaseModel):
    """One version whose own columns have a basis."""

    columns: list[str]
    usual_rows: float
    excuses: list[int] = []
    """The incidents, as of a broken input, with which its own columns have begun to be off."""
    shares: tuple[float, float]
    """The least and the greatest share of a window that it has served."""
    ramped_at: float = 0
    ramp_windows: int = 0
    """When it last left that range, and for how many more windows that counts."""
    is_rerouted: bool = False
    """Whether its columns have moved with its share, so that it has to learn anew."""

    def note_share(self, rows: Bools, time: float) -> None:
        """Note which `rows` of the latest window are its own."""
        (low, high), share = self.shares, float(rows.mean())
        nearest = float(np.clip(np.clip(share, low, high), 1 / len(rows), 1 - 1 / len(rows)))
        is_beyond = binomial(rows.sum(), np.array(len(rows)), nearest) > _RAMP_EVIDENCE
        self.ramp_windows = max(self.ramp_windows - 1, 0)
        if is_beyond and not low <= share <= high:
            self.ramped_at, self.ramp_windows = time, _RAMP_WINDOWS
            self.shares = min(low, share), max(high, share)


class VersionState(BaseModel):
    """The versions that are watched. Their bases and their histories are in blobs."""

    watched: dict[str, Watched] = {}


class VersionCheck(Check[VersionState]):
    """Runs a forecast for each version that is serving."""

    name, state_type = "versions", VersionState

    def __init__(self, context: Context) -> None:
        super().__init__(context)
        self._forecasts: dict[str, _VersionForecast] = {}

    def on_window(self, closed: ClosedWindow) -> None:
        book, schema = self.monitor.versions, self.context.engine.manifest
        if not schema.model_version:
            return
        versions = Versions.of(closed.profile.sample.table, schema)
        if closed.is_latest:
            book.note_window(versions.counts())
        for value, rows in versions:
            if value != OTHERS and book.is_serving(value):
                self._judge(value, rows, closed)
        for value in self.state.watched:
            for state in [] if book.is_serving(value) else self._incidents(value):
                self.tracker.end(state, closed.window.start_time)

    def on_new_model(self) -> None:
        self.monitor.versions.note_reference(self.context.engine.manifest)
        if not self.context.engine.manifest.model_version:
            self.on_new_windows()

    def on_new_windows(self) -> None:
        for value in list(self.state.watched):
            self._forget(value)

    def save(self) -> None:
        for forecast in self._forecasts.values():
            forecast.save()
        if self.state.watched or self.name in self.monitor.checks:
            super().save()

    def _judge(self, value: str, rows: Bools, closed: ClosedWindow) -> None:
        columns = self._own_columns(value)
        if (watched := self.state.watched.get(value)) and not closed.is_late:
            is_excused = any(each.id in watched.excuses for each in self.tracker.alerts.settled)
            has_more = not set(columns).issubset(watched.columns)
            if (watched.is_rerouted or is_excused or has_more) and not self._incidents(value):
                self._forget(value)
        is_known = value in self.state.watched
        if not is_known and (closed.is_late or not self._start(value, rows, columns, closed)):
            return
        watched = self.state.watched[value]
        if not (forecast := self._forecast(value)):
            return
        if not closed.is_late:
            watched.note_share(rows, closed.window.start_time.timestamp())
        places = np.flatnonzero(rows)
        places = places[chosen(len(places), round(_GROWTH * max(watched.usual_rows, _LEAST_ROWS)))]
        watched.usual_rows += _GROWTH_GAIN * (len(places) - watched.usual_rows)
        extent = closed.profile.extent.model_copy(update={"rows": len(places)})
        own = replace(
            closed,
            profile=Profile(extent, closed.profile.sample.take(places)),
            is_stray=closed.is_stray[places],
            unknown_columns=[None, *(name for name in watched.columns if name not in columns)],
        )
        forecast.on_window(own)
        closed.is_undecided |= own.is_undecided

    def _own_columns(self, value: str) -> list[str]:
        """Those that the monitor's other checks leave to this version."""
        book, model = self.monitor.versions, self.context.engine.manifest
        sent = book.known[value].columns
        return sorted({*own_columns(model).intersection(sent), *book.adds(value, model)})

    def _start(self, value: str, rows: Bools, columns: list[str], closed: ClosedWindow) -> bool:
        """Give a version a basis of its latest rows, if it has enough and there is room."""
        book, watched = self.monitor.versions, self.state.watched
        retired = [each for each in watched if not book.is_serving(each)]
        is_full = len(watched) >= _MAX_WATCHED
        if not columns or book.known[value].rows < _LEAST_ROWS or (is_full and not retired):
            return False
        first, row = closed.profile.sample.where(rows), closed.window.start_row
        if len(first) < _LEAST_ROWS:
            earlier = self._recent(value).whole(max(row - _LOOK_BACK_ROWS, 0), row)
            first = Batch.join([earlier[len(first) - _LEAST_ROWS :], first])
        kept = [name for name in columns if name in first.table.column_names]
        if len(first) < _LEAST_ROWS or not kept:
            return False
        if is_full:
            self._forget(retired[0])
        first = first.take(chosen(len(first), _BASIS_ROWS))
        self._blobs(value)[_BASIS] = replace(first, table=first.table.select(kept)).pack()
        share = float(rows.mean())
        watched[value] = Watched(columns=columns, usual_rows=int(rows.sum()), shares=(share, share))
        return True

    def _forecast(self, value: str) -> "_VersionForecast | None":
        if value not in self._forecasts:
            blobs, schema = self._blobs(value), self.context.engine.manifest
            if not (engine := _basis(blobs[_BASIS] or b"", schema.answers)):
                return None
            context = replace(
                self.context,
                monitor=self.monitor.model_copy(),  # whose `learning` is the version's own
                engine=engine,
                metrics=engine.metrics,
                blobs=blobs,
                recent=self._recent(value),
            )
            version = Segment(column=str(schema.model_version), value=value)
            self._forecasts[value] = _VersionForecast(context, version, self.state.watched[value])
        return self._forecasts[value]

    def _forget(self, value: str) -> None:
        alerts, name = self.tracker.alerts, _check_name(value)
        own = [each for each in [*alerts.open, *alerts.settled] if each.check == name]
        self.tracker.dismiss(own, "new_baseline")
        self._blobs(value).clear()
        self._forecasts.pop(value, None)
        self.monitor.checks.pop(name, None)
        del self.state.watched[value]

    def _incidents(self, value: str) -> list[IncidentState]:
        return [each for each in self.tracker.alerts.open if each.check == _check_name(value)]

    def _blobs(self, value: str) -> Blobs:
        return _OwnBlobs(self.context.blobs, f"version {zlib.crc32(value.encode())} ")

    def _recent(self, value: str) -> Recent:
        """The stream's latest rows, as far as they are of one version."""
        recent, schema = self.context.recent, self.context.engine.manifest

        def parts(start: int, end: int) -> Iterator[Batch]:
            yield _of_version(recent.whole(start, end), value, schema)

        return Recent(parts, first_new=np.iinfo(int).max)


class _VersionForecast(ForecastCheck):
    """The forecast of one version's own columns. Its incidents name that version."""

    def __init__(self, context: Context, version: Segment, watched: Watched) -> None:
        self.name = _check_name(version.value)  # type: ignore[misc]
        super().__init__(context)
        self._version, self._watched = version, watched

    @property
    def _rate(self) -> FalseRate:
        return FalseRate(*(apart / _SHARE_OF_PAGES for apart in super()._rate))

    def _open(self, cause: Cause, found: Anomalies, closed: ClosedWindow) -> IncidentState | None:
        if self._is_explained(closed):
            return None
        if self._may_be_rerouted(cause, found, closed):
            self._watched.is_rerouted = True
            return None
        return super()._open(cause, found, closed)

    def _may_be_rerouted(self, cause: Cause, found: Anomalies, closed: ClosedWindow) -> bool:
        """A version whose share has just changed may get other traffic, and answer otherwise.

        No traffic explains gaps, or one value in most rows.
        """
        metric, watched = found.metric(cause.lead), self._watched
        is_stuck = isinstance(metric, Spikes) and found.window.error(*cause.lead.cell) > 1 / 2
        age = closed.window.start_time.timestamp() - watched.ramped_at
        is_recent = watched.ramp_windows > 0 or (found.is_pooled and age < 2 * HORIZON_SECONDS)
        return is_recent and not (is_stuck or isinstance(metric, Missing))

    def _is_explained(self, closed: ClosedWindow) -> bool:
        """A broken input breaks the predictions too, and that is one incident."""
        others = [each for each in self.tracker.alerts.open if each.check != self.name]
        faults = [x for x in others if x.gaps or x.check.startswith(ForecastCheck.name)]
        self._watched.excuses = [
            each.id
            for each in faults
            if each.id in self._watched.excuses
            or each.incident.start_row >= closed.window.start_row
        ]
        return bool(self._watched.excuses)

    def open(self, finding: Finding, row: int, time: datetime) -> IncidentState | None:
        version, change = self._version, finding.change
        if isinstance(change, Change):
            change = change._replace(subject=f"{change.subject}, {version.column} {version.value}")
        values = [version, *(finding.slice or ())][:2]
        return super().open(finding._replace(change=change, slice=values), row, time)


class _OwnBlobs(Blobs):
    """Those of a monitor's blobs whose names have a prefix. It lists them, to clear them."""

    def __init__(self, blobs: Blobs, prefix: str) -> None:
        self._blobs, self._prefix = blobs, prefix

    def __getitem__(self, name: str) -> bytes | None:
        return self._blobs[self._prefix + name]

    def __setitem__(self, name: str, content: bytes | None) -> None:
        names = self._names()
        if (name in names) == (content is None):
            self._blobs[self._prefix + _INDEX] = json.dumps(sorted(names ^ {name})).encode()
        self._blobs[self._prefix + name] = content

    def clear(self) -> None:
        for name in [*self._names(), _INDEX]:
            self._blobs[self._prefix + name] = None

    def _names(self) -> set[str]:
        return set(json.loads(self[_INDEX] or "[]"))


def _check_name(value: str) -> str:
    return f"{ForecastCheck.name} {value}"


def _of_version(batch: Batch, value: str, schema: Schema) -> Batch:
    return batch.where(Versions.of(batch.table, schema).rows_of([value]))


@lru_cache(maxsize=64)
def _basis(first_rows: bytes, predictions: tuple[str, ...]) -> Engine | None:
    """A baseline of a version's first rows. None if no column of theirs can be watched."""
    table = Batch.unpack(first_rows).table
    numeric = [name for name in predictions if name in table.column_names]
    try:
        prepared = prepare_baseline(table, ColumnOptions(numeric=numeric, ordered=False), seed=0)
    except InputError:
        return None
    return Engine(Bundle.build(prepared.manifest, b"", prepared.reference.arrays()))
