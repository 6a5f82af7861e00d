"""A monitor as schemas 1 to 5 stored it → the same monitor in schema 6.

Its history gets the keys of its metrics, its incidents go to their checks, and the open window of
a monitor with windows of time becomes a profile.
"""

import json
from datetime import datetime
from typing import Any

import numpy as np
import sqlalchemy as sql

from osdre.checks.forecast.history import CORE, LAYOUT
from osdre.checks.forecast.smoothing import Forecast
from osdre.checks.forecast.surprises import Surprises
from osdre.checks.freshness.attendance import Attendance, Visit
from osdre.checks.freshness.check import ATTENDANCE
from osdre.checks.freshness.gaps import KEPT_DAYS
from osdre.engines.engine import Engine
from osdre.monitors.state import RowWindowState, State
from osdre.monitors.store import catalogue
from osdre.monitors.store.repository import as_row
from osdre.monitors.store.retained import RetainedRows
from osdre.monitors.windows.book import Period
from osdre.profiles.batch import Batch
from osdre.profiles.counts import Layout, MetricSet
from osdre.profiles.periods import Periods
from osdre.profiles.profile import Extent, Profile
from osdre.tables.convert.calendar import DAY
from osdre.tables.packing import pack, unpack

Json = dict[str, Any]

_OF_ROWS = "Volume", "Repeats", "Strays"
_OF_COLUMNS = "Missing", "Quantiles", "WholeNumbers", "Spikes", "NewCategories", "Categories"
"""The metrics of schema 5, in their order, after which came those of relations."""
_MAX_PERIODS = 50_000


def upgrade_monitor(connection: sql.Connection, id: int) -> None:
    query = sql.text("SELECT state, revision FROM monitors WHERE id = :id")
    text, revision = connection.execute(query, {"id": id}).one()
    old = json.loads(text)
    state = State.model_validate_json(json.dumps(_state(old)))
    engine = Engine(catalogue.read_bundle(connection, state.version))
    _name_history(connection, id, engine)
    if state.settings.has_windows_of_time:
        _convert_windows(connection, id, state, engine)
    _update(connection, "monitors", as_row(state, revision + 1) | {"due": 0}, id=id)


def _state(old: Json) -> Json:
    book, pulse, coverage = (old.get(name, {}) for name in ("casebook", "pulse", "coverage"))
    cases = [*book.get("open", []), *book.get("settled", [])]
    rows_seen = old.get("rows_seen", 0)
    window_row = rows_seen - old.get("window", {}).get("rows", 0)
    violations = old.get("trouble", old.get("extra_columns", {}))
    is_after_break = pulse.get("break_row") is not None and pulse["break_row"] >= window_row
    checks = {
        "source": {"lost_at": old.get("lost_at", 0)},
        "schema": {
            "incidents": _by_id(cases, "troubles", lambda case: _violated(case, old, window_row)),
            "closed_row": window_row,
            **_some(old, "refused_row", "is_refusing_again"),
        },
        "freshness": {
            "cadence": pulse,
            "is_interrupted": pulse.get("break_row") == rows_seen,
            "last_break": [pulse["break_row"], old.get("last_time") or 0]
            if is_after_break
            else None,
            "was_replayed": 0 < old.get("replayed_row", 0) == rows_seen,
            "is_first_window": window_row <= coverage.get("resumed_row", 0),
            "shared": coverage,
        },
        "forecast": {"causes": _by_id(cases, "cause", _cause)},
        "performance": {
            "losses": _by_id(cases, "loss", _loss),
            "repaired": [_loss(case) for case in book.get("repaired", [])],
        },
        # The detector's means are left out, since its features have changed between releases.
        "drift": {"hysteresis": old.get("watch", {}), **_some(old, "quiet_row", "cusum")},
    }
    return old | {
        "basis": old["version"],
        "sequence": rows_seen,
        "checks": {name: json.dumps(state) for name, state in checks.items()},
        "alerts": {
            "open": list(map(_incident_state, book.get("open", []))),
            "settled": list(map(_incident_state, book.get("settled", []))),
            "totals": book.get("totals", {}),
            "alarm": old.get("open_alarm"),
            **_some(old, "is_alarm_announced", "alarms_total", "normal_row"),
        },
        "by_rows": {
            "violations": {"extra": violations} if isinstance(violations, list) else violations,
            **_some(old, "window", "last_time", "due"),
        },
    }


def _some(fields: Json, *names: str) -> Json:
    return {name: fields[name] for name in names if name in fields}


def _by_id(cases: list[Json], field: str, convert: Any) -> dict[int, Json]:
    return {case["incident"]["id"]: convert(case) for case in cases if case.get(field)}


def _incident_state(case: Json) -> Json:
    by_field = {"cause": "forecast", "troubles": "schema", "loss": "performance"}
    by_kind = "source" if case["incident"]["kind"] == "source" else "freshness"
    troubles = case.get("troubles", [])
    return case | {
        "check": next((check for field, check in by_field.items() if case.get(field)), by_kind),
        "severity": case["strength"],
        "is_refusal": any(what == "refused" for what, _ in troubles),
        "gaps": [name for what, name in troubles if what in ("absent", "bad")],
    }


def _violated(case: Json, old: Json, window_row: int) -> Json:
    seen = old.get("trouble", {})
    is_in_window = any(name in seen.get(what, ()) for what, name in case["troubles"])
    return {
        "violations": case["troubles"],
        "end_row": old["rows_seen"] if is_in_window else window_row,
    }


def _cause(case: Json) -> Json:
    cause: Json = case["cause"]
    return cause | {
        "correlated": cause["echoes"],
        "cusum": cause["doubt"],
        "watched": case.get("watched"),
        "shown_at": datetime.fromisoformat(case["incident"]["start_time"]).timestamp(),
    }


def _loss(case: Json) -> Json:
    loss: Json = case["loss"]
    return loss | {"segment": case["incident"]["segment"]}


def _name_history(connection: sql.Connection, id: int, engine: Engine) -> None:
    """Store what the history's places stand for. The first window then moves it by those keys."""
    query = sql.text("SELECT content FROM histories WHERE monitor = :id AND key = :key")
    if not (core := unpack(connection.scalar(query, {"id": id, "key": CORE}))):
        return
    (strata, shares), metrics = core.pop("shape").tolist(), len(core["burstiness"])
    layout = _layout_of_5(engine.metrics)
    if (len(layout.strata), len(layout.metrics), sum(layout.sizes)) != (strata, metrics, shares):
        layout = Layout(
            ["?"] * strata, ["?"] * metrics, [shares - metrics + 1] + [1] * (metrics - 1)
        )
    core["waits"] = np.zeros((strata, metrics), np.int8)
    core["held_since"] = np.full(metrics, np.nan)
    added = Forecast.LAYERS * strata * shares - len(core["forecast"])
    core |= Surprises.fresh() | {"forecast": np.pad(core["forecast"], (0, added))}
    _update(connection, "histories", {"content": pack(core)}, monitor=id, key=CORE)
    _insert(connection, "histories", monitor=id, key=LAYOUT, content=json.dumps(layout).encode())


def _layout_of_5(metric_set: MetricSet) -> Layout:
    columns, places = list(metric_set.schema.groups), {}
    for number, metric in enumerate(metric_set.metrics):
        kind = type(metric).__name__
        if kind in _OF_ROWS:
            places[number] = -1, _OF_ROWS.index(kind)
        elif kind in _OF_COLUMNS:
            places[number] = columns.index(str(metric.column)), _OF_COLUMNS.index(kind)
        elif kind == "AtOdds":
            places[number] = len(columns), 0
    order, (strata, keys, sizes) = sorted(places, key=places.__getitem__), metric_set.layout
    return Layout(strata, [keys[i] for i in order], [sizes[i] for i in order])


def _convert_windows(connection: sql.Connection, id: int, state: State, engine: Engine) -> None:
    """The open window goes on. Those before it have no profile, and so take no late rows."""
    old, own = state.by_rows, state.by_time
    periods = Periods(state.settings.window_seconds or DAY, state.settings.timezone)
    if old.window.is_first and not old.window.rows:
        return
    number, start = old.window.period, periods.bounds(old.window.period)[0]
    rows_of = _rows_of_periods(connection, id, periods, start)
    own.clock.period, own.clock.time, own.is_punctual = number, start, not engine.manifest.time
    own.clock.sizes = own.clock.ties = [rows for _, rows in sorted(rows_of.items())][-7:]
    own.clock.moved_at = (
        state.last_row_at.timestamp() if own.is_punctual and state.last_row_at else None
    )
    own.frontier = number + (not old.window.rows)
    own.shelf.sealed_until = number

    if old.window.rows:
        parts = RetainedRows(connection, id).parts(state.open_row, state.rows_seen)
        rows = Batch.join(list(parts))
        times = rows.times.clip(start, np.nextafter(periods.bounds(number)[1], start))
        extent = Extent(
            rows=len(rows),
            first_row=state.open_row,
            end_row=state.rows_seen,
            earliest=times.min(),
            latest=times.max(),
        )
        profile = Profile(extent, Batch(rows.table, times, rows.numbers), violations=old.violations)
        _insert(
            connection, "profiles", monitor=id, period=number, position=0, content=profile.pack()
        )
        live_rows = min(state.rows_seen - state.replayed_row, len(rows))
        own.waiting[number] = Period(
            extent=extent,
            is_timely=True,
            kept_rows=len(rows),
            new_rows=len(rows),
            live_rows=live_rows,
        )
        own.clock.time = extent.latest if own.is_punctual else start
    if number in rows_of:  # a part of the period has a window already, so the rest is not all of it
        own.begins = state.closed_until
        freshness = json.loads(state.checks["freshness"])
        state.checks["freshness"] = json.dumps(freshness | {"periods": {"cut": [start]}})
    state.by_rows = RowWindowState()
    content = _attendance(rows_of, periods, number).model_dump_json().encode()
    _insert(connection, "histories", monitor=id, key=ATTENDANCE, content=content)


def _rows_of_periods(
    connection: sql.Connection, id: int, periods: Periods, until: float
) -> dict[float, int]:
    """The rows of each period of the last weeks."""
    since = until - min(KEPT_DAYS * DAY, _MAX_PERIODS * periods.seconds) - periods.seconds
    query = sql.text("SELECT record FROM windows WHERE monitor = :id AND end_time > :since")
    found: dict[float, int] = {}
    for window in map(json.loads, connection.scalars(query, {"id": id, "since": since})):
        if since <= (start := datetime.fromisoformat(window["start_time"]).timestamp()):
            number = periods.number(start)
            found[number] = found.get(number, 0) + window["rows"]
    return found


def _attendance(rows_of: dict[float, int], periods: Periods, until: float) -> Attendance:
    attendance, absent = Attendance(), 0
    for number in np.arange(min(rows_of, default=until), until).tolist():
        absent = 0 if number in rows_of else absent + 1
        visit = Visit(periods.slot(number), rows_of.get(number, 0), absent)
        attendance.note(*periods.bounds(number), visit)
    return attendance


def _insert(connection: sql.Connection, table: str, **fields: object) -> None:
    connection.execute(sql.table(table, *map(sql.column, fields)).insert().values(fields))


def _update(
    connection: sql.Connection, table: str, fields: dict[str, object], **key: object
) -> None:
    rows = sql.table(table, *map(sql.column, [*fields, *key]))
    own = (rows.c[name] == value for name, value in key.items())
    connection.execute(rows.update().where(*own).values(fields))
