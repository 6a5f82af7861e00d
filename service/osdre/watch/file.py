"""The file of `osdre watch`: for each monitor, where its table lies, and its settings."""

import os
import re
from dataclasses import dataclass
from difflib import get_close_matches
from pathlib import Path
from typing import Annotated, Any

from pydantic import BaseModel, Field

from osdre.errors import InputError
from osdre.rules.files import read_rules
from osdre.schemas.monitors import MonitorSettings, check_monitor_name
from osdre.schemas.rules import Name
from osdre.schemas.sources import MAX_SOURCE_LENGTH
from osdre.sql.addresses import Address
from osdre.tables.convert.calendar import DAY
from osdre.tables.messages import quoted
from osdre.yaml_files import Location, YamlFile

_VARIABLE = re.compile(r"\$\{(\w+)\}")
_LOOKS_A_PERIOD, _LEAST_POLL_SECONDS, _MOST_POLL_SECONDS = 24, 60, 3600
_DEFAULTS = {"window_seconds": DAY, "on_bad_rows": "keep"}
"""A table's bad cell cannot be refused, since no sender would send it again."""

Seconds = Annotated[float, Field(gt=0, le=7 * DAY)]


class Reading(BaseModel, frozen=True, allow_inf_nan=False):
    """The keys of a monitor that say how its table is read. They never reach the service."""

    source: str = Field(min_length=1)
    table: Name | Annotated[list[Name], Field(min_length=1, max_length=3)] | None = None
    query: str | None = None
    history_days: float = Field(default=400, ge=0, le=36_600)
    """How far back from the latest row the first run reads."""
    poll_seconds: Seconds | None = None
    timeout_seconds: Seconds = 300
    """Of each query."""


@dataclass(frozen=True)
class WatchedTable:
    """One monitor of the file."""

    monitor: str
    address: Address
    reading: Reading
    settings: MonitorSettings

    @property
    def name(self) -> list[str]:
        """The table's, after those of its catalog and its schema where they are given."""
        table = self.reading.table
        return table.split(".", 2) if isinstance(table, str) else table or []

    @property
    def in_words(self) -> str:
        """What is read, with nothing of an address that could hold a secret."""
        if self.name:
            words = f"the table {'.'.join(self.name)}"
        elif self.query:
            words = "a query"
        else:
            words = "files in a bucket" if self.address.scheme else Path(self.address.text).name
        return words[:MAX_SOURCE_LENGTH]

    @property
    def query(self) -> str | None:
        return self.reading.query and self.reading.query.strip().removesuffix(";")

    @property
    def poll_seconds(self) -> float:
        period = self.settings.window_seconds or DAY
        usual = min(max(period / _LOOKS_A_PERIOD, _LEAST_POLL_SECONDS), _MOST_POLL_SECONDS)
        return self.reading.poll_seconds or usual


def read_watch_file(path: Path) -> tuple[list[WatchedTable], list[str]]:
    """Its monitors, and warnings of what their contracts ask for and osdre does not check."""
    file = YamlFile.read(path)
    monitors = file.data.get("monitors") if isinstance(file.data, dict) else None
    if not monitors or not isinstance(monitors, dict):
        problem = "it needs `monitors:`, with a name under that for each table; see `osdre init`"
        raise file.error(["monitors"], problem)
    for key in file.data:
        if key != "monitors" and not key.startswith("x-"):  # which may hold anchors
            raise file.error([key], f"{quoted(key)} is not known; put it under a monitor's name")
    warnings: list[str] = []
    return [_watched(file, name, given, warnings) for name, given in monitors.items()], warnings


def _watched(file: YamlFile, name: str, given: Any, warnings: list[str]) -> WatchedTable:
    place, folder = ("monitors", name), Path(file.name).parent
    try:
        check_monitor_name(name)
    except InputError as error:
        raise file.error(place, str(error)) from None
    _check_keys(file, place, given)
    reading = file.validated(Reading, given, place)
    if reading.table and reading.query:
        raise file.error([*place, "query"], "give `table` or `query`, not both")

    others = {key: value for key, value in given.items() if key not in Reading.model_fields}
    if isinstance(rules := others.get("rules"), str):
        table = reading.table[-1] if isinstance(reading.table, list) else reading.table or name
        try:
            others["rules"], unchecked = read_rules(folder / rules, table.rpartition(".")[2])
        except InputError as error:
            raise file.error([*place, "rules"], str(error)) from None
        warnings += unchecked
    settings = file.validated(MonitorSettings, _DEFAULTS | others, place)
    _check_periods(file, place, settings)
    address = Address(_expanded(file, [*place, "source"], reading.source))
    if not address.scheme:
        address = Address(str(folder / Path(address.text).expanduser()))
    elif not (reading.table or reading.query or address.is_in_bucket):
        raise file.error(place, "a database needs `table` or `query`; give one")
    return WatchedTable(name, address, reading, settings)


def _check_keys(file: YamlFile, place: Location, given: Any) -> None:
    if not isinstance(given, dict):
        raise file.error(place, "a monitor needs keys under its name, such as `source`")
    known = [*Reading.model_fields, *MonitorSettings.model_fields]
    for key in given:
        if key not in known:
            choices = ", ".join(get_close_matches(key, known, 2) or known)
            raise file.error([*place, key], f"a monitor has no {quoted(key)}; try {choices}")


def _check_periods(file: YamlFile, place: Location, settings: MonitorSettings) -> None:
    if not settings.has_windows_of_time:
        problem = "a table is read by periods; give `window_seconds`, and no `window_rows`"
        raise file.error([*place, "window_rows"], problem)
    if (settings.window_seconds or 0) % 1:
        raise file.error([*place, "window_seconds"], "give a whole number of seconds")
    if settings.model is None and not (settings.columns and settings.columns.time):
        problem = "it needs the column that dates its rows, as in `columns: {time: created_at}`"
        raise file.error([*place, "columns"], problem)


def _expanded(file: YamlFile, place: Location, text: str) -> str:
    def value(variable: re.Match[str]) -> str:
        if not (found := os.environ.get(variable[1], "").strip()):
            raise file.error(place, f"the environment has no {variable[1]}; set it")
        return found

    return _VARIABLE.sub(value, text)
