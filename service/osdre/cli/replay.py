"""The command that sends a file to a monitor."""

import logging
from typing import Annotated

import numpy as np
import pyarrow as pa
from typer import Option

from osdre.cli.options import Decimal, Encoding, TableFile
from osdre.cli.terminal import printable
from osdre.client import Client, monitor_schema
from osdre.errors import OsdreError
from osdre.monitors.batch import Batch
from osdre.records import Alarm
from osdre.tables import Schema, bind, read_file

logger = logging.getLogger("osdre")


def replay(
    file: TableFile,
    url: Annotated[str, Option(metavar="URL", help="The service, such as http://localhost:8000.")],
    monitor: Annotated[str, Option(metavar="NAME", help="The monitor to send the rows to.")],
    model: Annotated[
        str | None, Option(metavar="NAME", help="Make the monitor on this model, if there is none.")
    ] = None,
    batch_rows: Annotated[int, Option(min=1, help="Rows in one request.")] = 1000,
    encoding: Encoding = "utf-8",
    decimal: Decimal = None,
) -> None:
    """Send a file's rows to a monitor, oldest first, and print the alarms that they raise."""
    with Client(url, retry_seconds=0) as first:  # a mistyped URL should fail at once
        _ensure_monitor(first, monitor, model)
    with Client(url) as client:
        schema, timed = monitor_schema(client, monitor), client.monitor(monitor).window_seconds
        table = read_file(file, schema, encoding=encoding, decimal=decimal)
        table, windows, alarms = _checked(table, schema, bool(timed)), [], 0
        for start in range(0, len(table), batch_rows):
            try:
                answer = client.ingest(monitor, table.slice(start, batch_rows))
            except OsdreError as error:
                raise OsdreError(f"{error} (the first {start:,} rows were taken)") from error
            windows += [window.drifted for window in answer.windows]
            alarms += len(answer.alarms)
            for alarm in answer.alarms:
                print(_describe(alarm), flush=True)
        print(
            f"Rows sent: {len(table):,}. Windows closed: {len(windows):,}, drifted: "
            f"{sum(windows):,}. Alarms: {alarms:,}. The monitor is {client.monitor(monitor).state}."
        )


def _ensure_monitor(client: Client, name: str, model: str | None) -> None:
    found = next((monitor for monitor in client.monitors() if monitor.name == name), None)
    if found is None and model:
        found = client.put_monitor(name, model)
    if found is None:
        raise OsdreError(f'there is no monitor "{name}"; add --model to make it')
    if model not in (None, found.model):
        raise OsdreError(f'the monitor "{name}" is on the model "{found.model}"; leave out --model')
    for warning in found.warnings:
        logger.warning("%s", warning)


def _checked(table: pa.Table, schema: Schema, timed: bool) -> pa.Table:
    """The whole file is read first, so that a bad row stops it before any is sent."""
    batch = Batch.of(table, bind(table, schema), schema, now=0, timed=timed)
    return batch.table.take(np.argsort(batch.times, kind="stable"))


def _describe(alarm: Alarm) -> str:
    columns = ", ".join(printable(column.name) for column in alarm.columns)
    return f"Alarm at row {alarm.row:,}: changed from row {alarm.change_row:,}, in {columns}"
