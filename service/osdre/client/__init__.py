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

    It takes the same tables as a loaded bundle. Its `model` arguments name served bundles.

    Args:
        url: The service's address.
        api_key: By default `OSDRE_API_KEY`.
        timeout: The seconds to wait for an answer.
        retry_seconds: For so long, a request that fails for a passing reason is tried again. No
            row is counted twice.

    Example:
        >>> with osdre.Client(url) as client:
        ...     drift = client.drift("example", today)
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
        """Each row's scores, as a loaded bundle's `score` gives them.

        Args:
            model: A served bundle that has been trained.
            table: The rows to score.
            explain: Also give `shares`, each column's part in each row's score.
            monitor: A monitor that gets the rows too. Its faults never fail the score.

        Example:
            >>> unusual = client.score("example", today).percentile < 1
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
        """How far a table has drifted from a served bundle's reference.

        Args:
            model: The bundle.
            table: The rows to judge.
            alpha: The result is `drifted` only if its p-value is under this.
            min_kl: And only if its KL is at least this, in nats.
            rules: A list of rules, or the path of a file of them or of a data contract.
                They are counted here, and not in the service.

        Example:
            >>> client.drift("example", today).drifted
            True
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
        """The rows at which a table's distribution changed.

        Args:
            model: A served bundle whose columns to read, or None to infer them.
            table: The whole sequence.
            time: A column to sort by. It implies `ordered`.
            ordered: True for a time series, in which trends and cycles are normal. False for
                independent rows. By default the rows decide.
            ignore: Columns to leave out.
            categorical: Columns to read as categories, whatever they look like.
            numeric: Columns to read as numbers.

        Example:
            >>> points = client.changepoints(None, today).to_pandas()
        """
        given: dict[str, object] = {"model": model, "time": time}
        columns = {"ignore": ignore, "categorical": categorical, "numeric": numeric}
        query = {name: value for name, value in (given | columns).items() if value}
        if ordered is not None:
            query["ordered"] = ordered
        schema = _model(model) if model else None
        return ChangePoints(**self._post("/v1/changepoints", table, schema, params=query))

    def put_monitor(self, name: str, model: str | None = None, **settings: Any) -> Monitor:
        """Make or change a monitor.

        Args:
            name: Up to 128 printable characters, with no slash.
            model: A served bundle. Without one, the monitor makes a baseline of its first rows.
            **settings: Such as `window_seconds`, `false_page_days`, `holidays`, `rules` (a list, or
                the path of a file), or `columns` (the arguments of `osdre.baseline`). Those that
                are not given take their defaults, but `mute` and `timezone` stay as they are.

        Example:
            >>> rules = [{"column": "amount", "max": 100}]
            >>> monitor = client.put_monitor("shop", "example", window_rows=250, rules=rules)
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

        By default it is made of the retained rows since the traffic last changed.

        Args:
            name: The monitor.
            model: Move to this served bundle instead.
            since_row: Make it of the retained rows from this one on.
            reference: Make it of this table, such as a new training set.
            version: The version of `model` to wait for. By default, any that the monitor is not on.
            wait_seconds: How long to wait for that.

        Example:
            >>> monitor = client.rebase("shop", reference=today)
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
        """A monitor's settings and present state.

        Args:
            name: The monitor.

        Example:
            >>> client.monitor("shop").learning
            True
        """
        return Monitor(**self._connection.json("GET", _monitor(name)))

    def monitors(self) -> list[Monitor]:
        """Every monitor of the service.

        Example:
            >>> drifting = [each.name for each in client.monitors() if each.open_alarm]
        """
        return [
            Monitor(**fields) for fields in self._connection.json("GET", "/v1/monitors")["monitors"]
        ]

    def delete_monitor(self, name: str) -> None:
        """Delete a monitor, with its rows and its history.

        Args:
            name: The monitor.

        Example:
            >>> monitor = client.put_monitor("trial")
            >>> client.delete_monitor("trial")
        """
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
        """Add a batch of rows to a monitor.

        Args:
            name: The monitor.
            table: The rows, of any number.
            key: Names the batch, so that it counts once if your own code sends it again.
            replay: They are rows of the past, which the monitor learns from. They page no one.
            replace: They take the place of all rows of the period that holds this time.

        Returns:
            The `windows` that the batch closed, its `alarms`, and the `incidents` that are open or
            were in those windows.

        Example:
            >>> [incident.kind for incident in client.ingest("shop", today).incidents][:1]
            ['rule']
        """
        headers = {"Idempotency-Key": quote(str(uuid.uuid4() if key is None else key))}
        path, query = _monitor(name), {"replay": replay, "replace": _text(replace)}
        options = {"headers": headers, "params": {key: x for key, x in query.items() if x}}
        if isinstance(table, str | os.PathLike):
            table = as_table(table, self._reading_schema(name))
        return Ingested(**self._post(f"{path}/rows", table, f"{path}/model", **options))

    def send_labels(self, name: str, table: TableLike) -> Joined:
        """Give a monitor's rows their labels. It is safe to repeat.

        Args:
            name: The monitor.
            table: The columns that the baseline knows as its `id` and its `label`.

        Example:
            >>> roles = {"id": "id", "label": "defaulted", "prediction": ["risk"]}
            >>> monitor = client.put_monitor("loans", columns=roles)
            >>> client.send_labels("loans", [{"id": 7, "defaulted": "no"}]).unmatched
            1
        """
        return Joined(**self._post(f"{_monitor(name)}/labels", table, None))

    def flush(self, name: str, until: Time | None = None) -> Ingested:
        """Have a monitor judge every window that has rows waiting, as at the end of a job.

        Args:
            name: The monitor.
            until: Also judge each period that ends by this time, even an empty one.

        Example:
            >>> incidents = client.flush("shop").incidents
        """
        return Ingested(**self._send("POST", f"{_monitor(name)}/flush", {"until": _text(until)}))

    def windows(
        self, name: str, *, after: int = -1, changed_after: int | None = None
    ) -> list[Window]:
        """A monitor's judged windows, in the order of their first rows.

        Args:
            name: The monitor.
            after: Only those that start after this row.
            changed_after: Only those whose `sequence` is higher, in the order of that. Poll with
                it to miss no revision.

        Example:
            >>> [window.drifted for window in client.windows("shop")]
            [True, True]
        """
        key, start = ("after", after) if changed_after is None else ("changed_after", changed_after)
        found = (Window(**fields) for fields in self._pages(name, "windows", start, key))
        return [window for window in found if window.start_row > after]

    def alarms(self, name: str, *, after: int = -1) -> list[Alarm]:
        """A monitor's alarms, oldest first.

        Args:
            name: The monitor.
            after: Only those raised after this row.

        Example:
            >>> began = [alarm.change_time for alarm in client.alarms("shop")]
        """
        return [Alarm(**fields) for fields in self._pages(name, "alarms", after)]

    def incidents(self, name: str, *, open: bool = False, after: int = -1) -> list[Incident]:
        """A monitor's incidents, oldest first.

        Args:
            name: The monitor.
            open: Only those that go on.
            after: Only those with a higher id.

        Example:
            >>> causes = [incident.change for incident in client.incidents("shop", open=True)]
        """
        return [Incident(**fields) for fields in self._pages(name, "incidents", after, open=open)]

    def acknowledge(
        self,
        name: str,
        id: int,
        note: str | None = None,
        expected: bool = False,
        *,
        by: str | None = None,
    ) -> Incident:
        """Mark an incident as seen.

        Args:
            name: The monitor.
            id: The incident.
            note: What others should know.
            expected: The change was intended. The incident ends, and the new values are normal.
            by: Who has it, for others to see.

        Example:
            >>> client.acknowledge("shop", 1, "Asked payments").acknowledged
            True
        """
        path = f"{_monitor(name)}/incidents/{quote(str(id), safe='')}/acknowledge"
        said = {"note": note, "expected": expected} | ({"by": by} if by else {})
        return Incident(**self._send("POST", path, said))

    def mute(
        self,
        name: str,
        *,
        column: str | None = None,
        segment: Segment | Mapping[str, str] | None = None,
        kind: str | None = None,
        until: datetime | str | None = None,
    ) -> Monitor:
        """Let the incidents that match page no one. A field that is left out matches anything.

        Args:
            name: The monitor.
            column: The incidents' column.
            segment: Their segment, such as `{"column": "country", "value": "DE"}`.
            kind: Their kind, such as "missing".
            until: When the mute ends. A past time lifts the mute that has the same fields.

        Example:
            >>> monitor = client.mute("shop", column="amount", kind="missing")
        """
        fields = {"column": column, "segment": segment, "kind": kind, "until": until}
        return Monitor(**self._send("POST", f"{_monitor(name)}/mute", fields))

    def weights(self, name: str, table: TableLike, *, last_rows: int | None = None) -> Weights:
        """Sample weights that make rows like the reference stand for a monitor's traffic.

        Args:
            name: The monitor.
            table: The rows to weight, such as a training set.
            last_rows: Take so many of the latest rows as the traffic, and not those since it
                changed.

        Example:
            >>> sample_weight = client.weights("shop", past).weights
        """
        path, query = _monitor(name), {} if last_rows is None else {"last_rows": last_rows}
        fields = self._post(f"{path}/weights", table, f"{path}/model", params=query)
        known: dict[str, Any] = {field: fields[field] for field in Weights.__dataclass_fields__}
        known["weights"] = np.array(known["weights"])
        return Weights(**known)

    def rows(self, name: str, numbers: Sequence[int] | None = None) -> pa.Table:
        """The rows that a monitor has retained, oldest first.

        Args:
            name: The monitor.
            numbers: Only these, such as a window's `blamed_rows`.

        Example:
            >>> blamed = client.rows("shop", client.windows("shop")[-1].blamed_rows)
        """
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
