"""What `/docs` fills in. Without an example, it makes one up from each field's lowest value.

People send these as they are, so each must work with the example model, and must not delete
anything or silence a page.
"""

import csv
import io
from copy import deepcopy
from typing import Any

import numpy as np
from fastapi.openapi.models import Example

from osdre import example
from osdre.http.bodies import TABLE_SPEC
from osdre.schemas.drift import MIN_REFERENCE_ROWS, MIN_WINDOW_ROWS


def _only(summary: str, value: Any) -> dict[str, Example]:
    return {"example": Example(summary=summary, value=value)}


def _table_spec(records: list[dict[str, Any]], description: str) -> dict[str, Any]:
    """What OpenAPI says of a table body, with these records as its example."""
    text = io.StringIO()
    writer = csv.DictWriter(text, records[0], lineterminator="\n")
    writer.writeheader()
    writer.writerows(records)
    spec = deepcopy(TABLE_SPEC)
    body = spec["requestBody"]
    body["description"] = description
    body["content"]["application/json"]["examples"] = {"records": {"value": records}}
    body["content"]["text/csv"]["example"] = text.getvalue()
    return spec


MODEL = _only("The example model", "example")
MONITOR = _only("A monitor to try things on", "docs-example")
TOPIC = _only("A topic", "orders")
INCIDENT = _only("A monitor's first incident", 1)

SETTINGS = _only("The example model, with the default settings", {"model": "example"}) | {
    "hourly": Example(
        summary="Hourly windows on New York's clock, with its holidays and two false pages a year",
        value={
            "model": "example",
            "window_seconds": 3600,
            "timezone": "America/New_York",
            "holidays": "US-NY",
            "false_page_days": 180,
        },
    )
}
EVENT = _only(
    "A request to a model, as one structured CloudEvent",
    {
        "specversion": "1.0",
        "type": "org.kubeflow.serving.inference.request",
        "source": "docs-example",
        "id": "docs-example",
        "data": {"instances": [example.ROW]},
    },
)
REBASE = _only("The rows since the traffic last changed", {})
FLUSH = _only("The windows that have rows waiting", {})
ACKNOWLEDGEMENT = _only("Seen, and still open", {"note": "Looking into it."})
MUTE = _only(
    "A mute that has run out. Give a later time to put it in force.",
    {"column": "amount", "kind": "stuck", "until": "2020-01-01T00:00:00Z"},
)

WINDOW_SPEC = _table_spec(
    example.orders(MIN_WINDOW_ROWS, np.random.default_rng(0)).to_pylist(),
    "A table. The example fits the model `example`, which `osdre demo` serves.",
)
REFERENCE_SPEC = _table_spec(
    example.orders(MIN_REFERENCE_ROWS[False], np.random.default_rng(0)).to_pylist(),
    "A table. The example fits a monitor on the model `example`.",
)
LABELS_SPEC = _table_spec(
    [{"order_id": "docs-example", "returned": "no"}],
    "A table. The example fits a model made with `--id order_id --label returned`.",
)
