"""The Python API, over HTTP."""

import os
import uuid
from collections.abc import Iterator, Sequence
from typing import Any, Self
from urllib.parse import quote

import httpx
import numpy as np
import orjson
import pyarrow as pa
import tenacity

from osdre.errors import NotFoundError, OsdreError, UnreachableError
from osdre.model.manifest import Manifest
from osdre.model.scores import PER_ROW, Scores
from osdre.reweighting.weights import Weights
from osdre.schemas.changepoints import ChangePoints
from osdre.schemas.drift import ALPHA, MIN_KL, Drift
from osdre.schemas.monitors import (
    Alarm,
    Ingested,
    Monitor,
    MonitorSettings,
    Window,
    check_monitor_name,
)
from osdre.tables import Schema, TableLike, as_table
from osdre.tables.convert.stacking import stack
from osdre.tables.messages import quoted
from osdre.tables.read.formats.arrow import ARROW, write_arrow

_PASSING = {429, 502, 503, 504}
"""Statuses with which the service, or a proxy before it, asks to be tried again."""
LIMITS = httpx.Limits(max_connections=100, max_keepalive_connections=100)
"""With fewer kept alive, the pool can close a connection that another thread has just taken."""
WAIT_SECONDS = 30
"""A service looks at its folder every 2 s, and then warms a new model before it serves it."""
_POLL_SECONDS = 0.25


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
        key = (api_key or os.environ.get("OSDRE_API_KEY", "")).strip()
        if not key.isprintable():
            raise OsdreError("the API key has a control character; copy it again")
        headers = {b"Authorization": f"Bearer {key}".encode()} if key else {}
        try:
            self._http = httpx.Client(base_url=url, headers=headers, timeout=timeout, limits=LIMITS)
        except httpx.InvalidURL:  # whose words may quote a piece of a password
            raise OsdreError(
                "the service's URL is not valid; give one such as http://localhost:8000"
            ) from None
        if self._http.base_url.scheme not in ("http", "https"):
            raise OsdreError("the service's URL must begin with http:// or https://")
        self._retrying = tenacity.Retrying(
            retry=tenacity.retry_if_exception(_is_passing),
            wait=tenacity.wait_random_exponential(multiplier=0.1, max=5),
            stop=tenacity.stop_after_delay(retry_seconds),
            reraise=True,
        )

    def score(self, model: str, table: TableLike) -> Scores:
        """Each row's log-ratio and, from a reference-only model, its log-density and percentile."""
        fields = self._post(f"{_model(model)}/score", table, _model(model))
        arrays = {name: np.array(fields[name]) for name in PER_ROW if name in fields}
        return Scores(fields["numerator"], fields["denominator"], **arrays)

    def drift(
        self, model: str, table: TableLike, *, alpha: float = ALPHA, min_kl: float = MIN_KL
    ) -> Drift:
        """KL(table ‖ reference). It is `drifted` if p < `alpha` and KL ≥ `min_kl`."""
        query = {"alpha": alpha, "min_kl": min_kl}
        return Drift(**self._post(f"{_model(model)}/drift", table, _model(model), params=query))

    def changepoints(
        self, model: str | None, table: TableLike, *, ordered: bool = False, time: str | None = None
    ) -> ChangePoints:
        """Where a sequence changes. Without a model, its columns are inferred."""
        given = {"model": model, "ordered": ordered, "time": time}
        query = {name: value for name, value in given.items() if value}
        schema = _model(model) if model else None
        return ChangePoints(**self._post("/v1/changepoints", table, schema, params=query))

    def put_monitor(self, name: str, model: str, **settings: float | None) -> Monitor:
        """Make or change a monitor. Settings that are not given take their defaults."""
        body = orjson.dumps({"model": model, **settings}, option=orjson.OPT_SERIALIZE_NUMPY)
        headers = {"Content-Type": "application/json"}
        return Monitor(**self._json("PUT", _monitor(name), content=body, headers=headers))

    def rebase(
        self,
        name: str,
        model: str,
        *,
        version: str | None = None,
        wait_seconds: float = WAIT_SECONDS,
    ) -> Monitor:
        """Move a monitor to a model, with its settings and history. A failure changes nothing.

        It waits for the service to load `version` of the model or, if none is given, any that the
        monitor is not on already.
        """
        waiting = tenacity.Retrying(
            retry=tenacity.retry_if_exception_type(_NotServedError),
            wait=tenacity.wait_fixed(_POLL_SECONDS),
            stop=tenacity.stop_after_delay(wait_seconds),
            reraise=True,
        )
        return waiting(self._rebase, name, model, version)

    def monitor(self, name: str) -> Monitor:
        return Monitor(**self._json("GET", _monitor(name)))

    def monitors(self) -> list[Monitor]:
        return [Monitor(**fields) for fields in self._json("GET", "/v1/monitors")["monitors"]]

    def delete_monitor(self, name: str) -> None:
        self._request("DELETE", _monitor(name))

    def ingest(self, name: str, table: TableLike, *, key: object = None) -> Ingested:
        """Add rows to a monitor. Give a `key` if your own code may send the batch again."""
        headers = {"Idempotency-Key": quote(str(uuid.uuid4() if key is None else key))}
        path = _monitor(name)
        return Ingested(**self._post(f"{path}/rows", table, f"{path}/model", headers=headers))

    def windows(self, name: str, *, after: int = -1) -> list[Window]:
        """Those that start after row `after`, oldest first."""
        return [Window(**fields) for fields in self._pages(name, "windows", after)]

    def alarms(self, name: str, *, after: int = -1) -> list[Alarm]:
        """Those raised after row `after`, oldest first."""
        return [Alarm(**fields) for fields in self._pages(name, "alarms", after)]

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
        self._http.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _rebase(self, name: str, model: str, version: str | None) -> Monitor:
        before = self.monitor(name)
        if (before.model, before.version) == (model, version):
            return before
        served = self._served_version(model, version)
        if (before.model, before.version) == (model, served):
            raise _NotServedError(
                f"the monitor is on {quoted(model)} already, and the service has no other version "
                f"of it than {served}; put the new bundle in the folder that it serves"
            )
        settings = before.model_dump(include=MonitorSettings.model_fields.keys() - {"model"})
        try:
            after = self.put_monitor(name, model, **settings)
        except OsdreError as error:  # from a replica that has not looked at the folder yet
            raise _NotServedError(str(error)) if error.code == "unknown_model" else error from None
        if after.version != served:
            raise _NotServedError(
                f"the monitor is on version {after.version} of {quoted(model)}, not {served}; give "
                "every replica the same bundle, and try again"
            )
        return after

    def _served_version(self, model: str, wanted: str | None) -> str:
        listing = self._json("GET", "/v1/models")
        served = next((each["version"] for each in listing["models"] if each["name"] == model), "")
        broken = next((each["error"] for each in listing["broken"] if each["name"] == model), None)
        if broken and served != wanted:  # waited for too, since it may be half copied
            raise _NotServedError(
                f"the service cannot load {quoted(model)}: {broken}", code="broken_bundle"
            )
        if not served or wanted not in (None, served):
            has = f"version {served} of" if served else "no model"
            instead = f", not {wanted}" if served else ""
            raise _NotServedError(
                f"the service has {has} {quoted(model)}{instead}; put the bundle in the folder "
                "that it serves"
            )
        return str(served)

    def _rows(self, name: str, query: dict[str, Any]) -> pa.Table:
        options = {"params": query, "headers": {"Accept": ARROW}}
        answer = self._request("GET", f"{_monitor(name)}/rows", **options)
        return pa.ipc.open_stream(answer.content).read_all()

    def _pages(self, name: str, kind: str, after: int | None, **query: Any) -> Iterator[Any]:
        while after is not None:
            page = self._json("GET", f"{_monitor(name)}/{kind}", params={"after": after, **query})
            yield from page[kind]
            after = page["next"]

    def _post(self, path: str, table: TableLike, schema: str | None, **options: Any) -> Any:
        """A file, or a table without names, is read with the columns found at `schema`."""
        arrow = None if isinstance(table, str | os.PathLike) else as_table(table)
        if arrow is None or arrow.column_names[:1] in ([], ["x0"], ["0"]):
            arrow = as_table(table, Schema(**self._json("GET", schema)) if schema else None)
        headers = {"Content-Type": ARROW, **options.pop("headers", {})}
        return self._json("POST", path, content=write_arrow(arrow), headers=headers, **options)

    def _json(self, method: str, path: str, **options: Any) -> Any:
        return _parse(self._request(method, path, **options))

    def _request(self, method: str, path: str, **options: Any) -> httpx.Response:
        return self._retrying.copy()(self._attempt, method, path, **options)

    def _attempt(self, method: str, path: str, **options: Any) -> httpx.Response:
        try:
            answer = self._http.request(method, path, **options)
        except httpx.TransportError as error:
            place = self._http.base_url.netloc.decode()
            raise UnreachableError(f"no answer from {place}: {error or 'timed out'}") from error
        if answer.is_success:
            return answer
        problem = _parse(answer)
        raise _failure(answer, problem.get("error"), problem.get("code"))


class _NotServedError(NotFoundError):
    """The service has not loaded a bundle, or not yet."""

    code = "unknown_model"


def model_schema(client: Client, name: str) -> Manifest:
    return Manifest(**client._json("GET", _model(name)))


def monitor_schema(client: Client, name: str) -> Manifest:
    return Manifest(**client._json("GET", f"{_monitor(name)}/model"))


def rows_after(client: Client, name: str, after: int | None) -> tuple[pa.Table, range]:
    """Retained rows, and the span of their numbers. A busy monitor may drop some between pages."""
    pages, span = [], range(0)
    while after is not None:
        page = client._rows(name, {"after": after})
        first, after = (orjson.loads(page.schema.metadata[key]) for key in (b"first_row", b"next"))
        pages.append(page.replace_schema_metadata())
        if len(page):
            span = range(span.start if span else first, first + len(page))
    return stack(pages), span


def rows_before(client: Client, name: str, row: int, count: int) -> pa.Table:
    """Up to `count` retained rows, the latest first."""
    return client._rows(name, {"after": row, "order": "desc", "limit": count})


def windows_before(client: Client, name: str, row: int) -> Iterator[Window]:
    """The latest first, and fetched only as far as they are read."""
    return (Window(**w) for w in client._pages(name, "windows", row, order="desc", limit=100))


def _parse(answer: httpx.Response) -> Any:
    try:
        return dict(orjson.loads(answer.content))
    except (TypeError, ValueError) as error:
        raise _failure(answer) from error


def _failure(
    answer: httpx.Response, sentence: str | None = None, code: str | None = None
) -> OsdreError:
    foreign = f"{answer.url.path} answered {answer.status_code}, and not as osdre does"
    error = OsdreError(sentence or foreign, code=code or "bad_answer")
    error.status = answer.status_code
    return error


def _is_passing(error: BaseException) -> bool:
    return (
        isinstance(error, OsdreError) and error.status in _PASSING and error.code != "broken_bundle"
    )


def _model(name: str) -> str:
    return f"/v1/models/{quote(name, safe='')}"


def _monitor(name: str) -> str:
    check_monitor_name(name)
    return f"/v1/monitors/{quote(name, safe='')}"
