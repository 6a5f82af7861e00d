"""Where a table's periods go: to monitors in this process, or to those of a service."""

from collections.abc import Callable
from typing import Any, Protocol
from urllib.parse import quote

import pyarrow as pa
from pydantic import BaseModel

from osdre.connection import Connection
from osdre.schemas.incidents import Incidents
from osdre.schemas.monitors import IncidentPage, Ingested, Monitor, MonitorSettings
from osdre.schemas.sources import (
    READING,
    Advance,
    CountingPlan,
    Failure,
    PeriodReading,
    SourceStanding,
)
from osdre.tables import Schema
from osdre.tables.read.formats.arrow import ARROW, write_arrow

_TIMEOUT_SECONDS, _RETRY_SECONDS = 300, 30


class Target(Protocol):
    """The calls of `Monitors` that watching a table needs."""

    def put(self, name: str, settings: MonitorSettings) -> Monitor: ...

    def set_reference(self, name: str, read: Callable[[Schema | None], pa.Table]) -> Monitor: ...

    def source_standing(self, name: str) -> SourceStanding: ...

    def counting_plan(self, name: str) -> CountingPlan: ...

    def take_period(self, name: str, sample: pa.Table, reading: PeriodReading) -> Ingested: ...

    def advance(self, name: str, advance: Advance) -> Ingested: ...

    def report_source(self, name: str, failure: Failure) -> Ingested: ...

    def incidents(self, name: str, page: IncidentPage) -> Incidents: ...


class Service:
    """The same calls over HTTP. Each can be repeated, and is when it fails for a passing reason."""

    def __init__(self, url: str) -> None:
        self._connection = Connection(url, None, _TIMEOUT_SECONDS, _RETRY_SECONDS)

    def put(self, name: str, settings: MonitorSettings) -> Monitor:
        return Monitor(**self._send("PUT", name, "", settings))

    def set_reference(self, name: str, read: Callable[[Schema | None], pa.Table]) -> Monitor:
        return Monitor(**self._post(name, "/reference", read(None)))

    def source_standing(self, name: str) -> SourceStanding:
        return SourceStanding(**self._call("GET", name, "/source"))

    def counting_plan(self, name: str) -> CountingPlan:
        return CountingPlan(**self._call("GET", name, "/source/plan"))

    def take_period(self, name: str, sample: pa.Table, reading: PeriodReading) -> Ingested:
        table = sample.replace_schema_metadata({READING: reading.model_dump_json()})
        return Ingested(**self._post(name, "/source/period", table))

    def advance(self, name: str, advance: Advance) -> Ingested:
        return Ingested(**self._send("POST", name, "/source/advance", advance))

    def report_source(self, name: str, failure: Failure) -> Ingested:
        return Ingested(**self._send("POST", name, "/source/failure", failure))

    def incidents(self, name: str, page: IncidentPage) -> Incidents:
        query = page.model_dump(exclude_none=True)
        return Incidents(**self._call("GET", name, "/incidents", params=query))

    def _send(self, method: str, name: str, path: str, body: BaseModel) -> Any:
        content, headers = body.model_dump_json(exclude_unset=True), _typed("application/json")
        return self._call(method, name, path, content=content, headers=headers)

    def _post(self, name: str, path: str, table: pa.Table) -> Any:
        return self._call("POST", name, path, content=write_arrow(table), headers=_typed(ARROW))

    def _call(self, method: str, name: str, path: str, **options: Any) -> Any:
        address = f"/v1/monitors/{quote(name, safe='')}{path}"
        return self._connection.json(method, address, **options)


def _typed(media_type: str) -> dict[str, str]:
    return {"Content-Type": media_type}
