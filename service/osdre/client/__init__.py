"""The Python API, over HTTP."""

import os
import uuid
from collections.abc import Iterator, Mapping, Sequence
from datetime import date, datetime
from typing import Any, Self
from urllib.parse import quote

import numpy as np
import orjson
import pyarrow as pa
from pydantic_core import to_jsonable_python

from osdre.client.moving import WAIT_SECONDS, move
from osdre.connection import Connection
from osdre.errors import InputError
from osdre.model.manifest import Manifest
from osdre.model.scores import PER_ROW, Scores
from osdre.preparation.comparison import with_broken_rules
from osdre.reweighting.weights import Weights
from osdre.rules.files import RulesLike, given_rules
from osdre.rules.rulebook import Rulebook, reading_schema, reading_schema_without_model
from osdre.rules.sources import tally_of
from osdre.schemas.changepoints import ChangePoints
from osdre.schemas.drift import ALPHA, MIN_KL, Drift, Segment
from osdre.schemas.incidents import Incident
from osdre.schemas.monitors import (
    Alarm,
    Ingested,
    Joined,
    Monitor,
    Window,
    check_monitor_name,
)
from osdre.schemas.offsets import Offsets, Progress
from osdre.tables import Schema, TableLike, as_table
from osdre.tables.convert.stacking import stack
from osdre.tables.names import is_among
from osdre.tables.read.formats.arrow import ARROW, write_arrow
from osdre.tables.read.sources import Loaded

Time = datetime | date | str
"""A time, which is UTC unless it names a zone; or a date, which begins in the monitor's zone."""


class Client:
    """A connection to `osdre serve`, safe to share between threads.

    It takes the same tables as a loaded model. A request that fails for a passing reason is tried
    again for `retry_seconds`, and no row is counted twice. `api_key` defaults to `OSDRE_API_KEY`.
    """

    def __init__(
        self,
        url: str,
        *,
        api_key: str | None = None,
        timeout: float = 60,
        retry_seconds: float = 30,
    ) -> None:
        self._connection = Connection(url, api_key, timeout, retry_seconds)

    def score(
        self, model: str, table: TableLike, *, explain: bool = False, monitor: str | None = None
    ) -> Scores:
        """Each row's log-ratio and, from a reference-only model, its log-density and percentile.

        With `explain`, `shares` has each column's share of each row's score. With `monitor`, that
        monitor gets the rows too, and its faults never fail the score.
        """
        query = {name: x for name, x in {"explain": explain, "monitor": monitor}.items() if x}
        headers = {"Idempotency-Key": str(uuid.uuid4())} if monitor else {}
        path = _model(model)
        fields = self._post(f"{path}/score", table, path, params=query, headers=headers)
        arrays = {name: np.array(fields[name]) for name in PER_ROW if name in fields}
        shares = {name: np.array(values) for name, values in fields.get("shares", {}).items()}
        return Scores(fields["numerator"], fields["denominator"], **arrays, shares=shares or None)

    def drift(
        self,
        model: str,
        table: TableLike,
        *,
        alpha: float = ALPHA,
        min_kl: float = MIN_KL,
        rules: RulesLike | None = None,
    ) -> Drift:
        """KL(table ‖ reference). It is `drifted` if p < `alpha` and KL ≥ `min_kl`.

        `rules` is a list, or the path of a file of rules or of a contract. They are counted here.
        """
        path, query = _model(model), {"alpha": alpha, "min_kl": min_kl}
        if not (own := given_rules(rules)):
            return Drift(**self._post(f"{path}/drift", table, path, params=query))
        book = Rulebook(own, model_schema(self, model))
        rows = as_table(table, reading_schema(book.schema, own))
        sent = [i for i, name in enumerate(rows.column_names) if not is_among(name, book.others)]
        drift = Drift(**self._post(f"{path}/drift", rows.select(sent), path, params=query))
        return with_broken_rules(drift, book, tally_of(book, rows), Loaded(rows))

    def changepoints(
        self,
        model: str | None,
        table: TableLike,
        *,
        ordered: bool | None = None,
        time: str | None = None,
        ignore: Sequence[str] = (),
        categorical: Sequence[str] = (),
        numeric: Sequence[str] = (),
    ) -> ChangePoints:
        """Where a sequence changes. Without a model, its columns are inferred."""
        given: dict[str, object] = {"model": model, "time": time}
        columns = {"ignore": ignore, "categorical": categorical, "numeric": numeric}
        query = {name: value for name, value in (given | columns).items() if value}
        if ordered is not None:
            query["ordered"] = ordered
        schema = _model(model) if model else None
        return ChangePoints(**self._post("/v1/changepoints", table, schema, params=query))

    def put_monitor(self, name: str, model: str | None = None, **settings: Any) -> Monitor:
        """Make or change a monitor.

        Settings that are not given take their defaults, but `mute` and `timezone` stay as they are.
        `rules` may be the path of a file of rules or of a data contract, which is read here.
        """
        if "rules" in settings:
            settings["rules"] = given_rules(settings["rules"])
        return Monitor(**self._send("PUT", _monitor(name), {"model": model, **settings}))

    def rebase(
        self,
        name: str,
        model: str | None = None,
        *,
        since_row: int | None = None,
        reference: TableLike | None = None,
        version: str | None = None,
        wait_seconds: float = WAIT_SECONDS,
    ) -> Monitor:
        """Give a monitor a new baseline. Its settings and history stay. A failure changes nothing.

        Without a `model`, the service makes one: from the table `reference`, from the retained
        rows since `since_row`, or by default from those since the traffic last changed. With one,
        this waits for the service to load `version` of it or, if none is given, any that the
        monitor is not on already.
        """
        if reference is not None:
            if (model, since_row, version) != (None, None, None):
                raise InputError("give a reference alone, or leave it out", code="bad_parameter")
            path = _monitor(name)
            schema = f"{path}/model" if self.monitor(name).version else None
            return Monitor(**self._post(f"{path}/reference", reference, schema))
        if model is not None and since_row is None:
            return move(self, name, model, version, wait_seconds)
        if model is not None or version is not None:
            raise InputError(
                "a version goes with a model, and since_row with none; give a model to move to, "
                "or leave it out for a baseline of the monitor's own rows",
                code="bad_parameter",
            )
        return Monitor(**self._send("POST", f"{_monitor(name)}/rebase", {"since_row": since_row}))

    def monitor(self, name: str) -> Monitor:
        return Monitor(**self._connection.json("GET", _monitor(name)))

    def monitors(self) -> list[Monitor]:
        return [
            Monitor(**fields) for fields in self._connection.json("GET", "/v1/monitors")["monitors"]
        ]

    def delete_monitor(self, name: str) -> None:
        self._connection.request("DELETE", _monitor(name))

    def ingest(
        self,
        name: str,
        table: TableLike,
        *,
        key: object = None,
        replay: bool = False,
        replace: Time | None = None,
    ) -> Ingested:
        """Add rows to a monitor. Give a `key` if your own code may send the batch again.

        With `replay` they are rows of the past, which warm the monitor and page no one. With
        `replace`, they take the place of all rows of the period that holds that time.
        """
        headers = {"Idempotency-Key": quote(str(uuid.uuid4() if key is None else key))}
        path, query = _monitor(name), {"replay": replay, "replace": _text(replace)}
        options = {"headers": headers, "params": {key: x for key, x in query.items() if x}}
        if isinstance(table, str | os.PathLike):
            table = as_table(table, self._reading_schema(name))
        return Ingested(**self._post(f"{path}/rows", table, f"{path}/model", **options))

    def send_labels(self, name: str, table: TableLike) -> Joined:
        """Give a monitor's rows their labels, from a table that has the model's id and label."""
        return Joined(**self._post(f"{_monitor(name)}/labels", table, None))

    def flush(self, name: str, until: Time | None = None) -> Ingested:
        """Judge every window that has rows waiting, and each period that ends by `until`."""
        return Ingested(**self._send("POST", f"{_monitor(name)}/flush", {"until": _text(until)}))

    def windows(
        self, name: str, *, after: int = -1, changed_after: int | None = None
    ) -> list[Window]:
        """A monitor's windows that start after row `after`, in the order of their first rows.

        With `changed_after`, they are those whose `sequence` is higher, in the order of that.
        """
        key, start = ("after", after) if changed_after is None else ("changed_after", changed_after)
        found = (Window(**fields) for fields in self._pages(name, "windows", start, key))
        return [window for window in found if window.start_row > after]

    def alarms(self, name: str, *, after: int = -1) -> list[Alarm]:
        """Those raised after row `after`, oldest first."""
        return [Alarm(**fields) for fields in self._pages(name, "alarms", after)]

    def incidents(self, name: str, *, open: bool = False, after: int = -1) -> list[Incident]:
        """Those with an id past `after`, oldest first. With `open`, only those that go on."""
        return [Incident(**fields) for fields in self._pages(name, "incidents", after, open=open)]

    def acknowledge(
        self, name: str, id: int, note: str | None = None, expected: bool = False
    ) -> Incident:
        """Mark an incident as seen. If it is `expected` it ends, and the change is normal."""
        path = f"{_monitor(name)}/incidents/{quote(str(id), safe='')}/acknowledge"
        return Incident(**self._send("POST", path, {"note": note, "expected": expected}))

    def mute(
        self,
        name: str,
        *,
        column: str | None = None,
        segment: Segment | Mapping[str, str] | None = None,
        kind: str | None = None,
        until: datetime | str | None = None,
    ) -> Monitor:
        """Let such incidents page no one. The same fields with a past `until` lift that again."""
        fields = {"column": column, "segment": segment, "kind": kind, "until": until}
        return Monitor(**self._send("POST", f"{_monitor(name)}/mute", fields))

    def weights(self, name: str, table: TableLike, *, last_rows: int | None = None) -> Weights:
        """For each row of `table`, a weight that moves the reference toward a monitor's traffic."""
        path, query = _monitor(name), {} if last_rows is None else {"last_rows": last_rows}
        fields = self._post(f"{path}/weights", table, f"{path}/model", params=query)
        known: dict[str, Any] = {field: fields[field] for field in Weights.__dataclass_fields__}
        known["weights"] = np.array(known["weights"])
        return Weights(**known)

    def rows(self, name: str, numbers: Sequence[int] | None = None) -> pa.Table:
        """The retained rows, oldest first, or those with some `numbers`, such as `blamed_rows`."""
        if numbers is not None:
            query = {"row": list(map(int, numbers)), "limit": 1}
            return self._rows(name, query).replace_schema_metadata()[: len(numbers)]
        return rows_after(self, name, -1)[0]

    def close(self) -> None:
        self._connection.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _reading_schema(self, name: str) -> Schema | None:
        """That by which a monitor would read a file of text."""
        monitor = self.monitor(name)
        if not monitor.version:
            return reading_schema_without_model(monitor.rules, monitor.columns)
        return reading_schema(monitor_schema(self, name), monitor.rules)

    def _rows(self, name: str, query: dict[str, Any]) -> pa.Table:
        options = {"params": query, "headers": {"Accept": ARROW}}
        answer = self._connection.request("GET", f"{_monitor(name)}/rows", **options)
        return pa.ipc.open_stream(answer.content).read_all()

    def _pages(
        self, name: str, kind: str, after: int | None, key: str = "after", **query: Any
    ) -> Iterator[Any]:
        while after is not None:
            page = self._connection.json(
                "GET", f"{_monitor(name)}/{kind}", params={key: after, **query}
            )
            yield from page[kind]
            after = page["next"]

    def _send(self, method: str, path: str, fields: dict[str, Any]) -> Any:
        body = orjson.dumps(fields, to_jsonable_python, option=orjson.OPT_SERIALIZE_NUMPY)
        return self._connection.json(
            method, path, content=body, headers={"Content-Type": "application/json"}
        )

    def _post(self, path: str, table: TableLike, schema: str | None, **options: Any) -> Any:
        """A file, or a table without names, is read with the columns found at `schema`."""
        arrow = None if isinstance(table, str | os.PathLike) else as_table(table)
        if arrow is None or arrow.column_names[:1] in ([], ["x0"], ["0"]):
            arrow = as_table(
                table, Schema(**self._connection.json("GET", schema)) if schema else None
            )
        headers = {"Content-Type": ARROW, **options.pop("headers", {})}
        return self._connection.json(
            "POST", path, content=write_arrow(arrow), headers=headers, **options
        )


def model_schema(client: Client, name: str) -> Manifest:
    return Manifest(**client._connection.json("GET", _model(name)))


def monitor_schema(client: Client, name: str) -> Manifest:
    return Manifest(**client._connection.json("GET", f"{_monitor(name)}/model"))


def monitor_offsets(client: Client, name: str, topic: str) -> Offsets:
    query = {"topic": topic}
    return Offsets(**client._connection.json("GET", f"{_monitor(name)}/offsets", params=query))


def send_messages(client: Client, name: str, table: pa.Table, progress: Progress) -> None:
    """It needs no key to be repeated safely: the monitor's offsets would have moved."""
    headers = {"Content-Type": ARROW, "Osdre-Progress": progress.model_dump_json(ensure_ascii=True)}
    path = f"{_monitor(name)}/rows"
    client._connection.request("POST", path, content=write_arrow(table), headers=headers)


def rows_after(client: Client, name: str, after: int | None) -> tuple[pa.Table, range]:
    """Retained rows, and the span of their numbers. A busy monitor may drop some between pages."""
    pages, span = [], range(0)
    while after is not None:
        page = client._rows(name, {"after": after})
        first, after = (orjson.loads(page.schema.metadata[key]) for key in (b"first_row", b"next"))
        pages.append(page.replace_schema_metadata())
        if len(page):
            numbers = orjson.loads(page.schema.metadata.get(b"numbers", b"[]"))
            end = numbers[-1] + 1 if numbers else first + len(page)
            span = range(span.start if span else first, end)
    return stack(pages), span


def rows_before(client: Client, name: str, row: int, count: int) -> pa.Table:
    """Up to `count` retained rows, the latest first."""
    return client._rows(name, {"after": row, "order": "desc", "limit": count})


def windows_before(client: Client, name: str, row: int) -> Iterator[Window]:
    """The latest first, and fetched only as far as they are read."""
    return (Window(**w) for w in client._pages(name, "windows", row, order="desc", limit=100))


def _text(time: Time | None) -> str | None:
    if isinstance(time, date):
        return time.isoformat()
    return None if time is None else str(time)


def _model(name: str) -> str:
    return f"/v1/models/{quote(name, safe='')}"


def _monitor(name: str) -> str:
    check_monitor_name(name)
    return f"/v1/monitors/{quote(name, safe='')}"
