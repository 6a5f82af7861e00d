"""An HTTP request → its CloudEvents, in the binary, the structured or the batched mode."""

import base64
import json
import time
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import astuple, dataclass
from datetime import UTC, datetime
from typing import Any, Literal, Self

from osdre.errors import InputError, TooLargeError
from osdre.monitors.store.receipts import key_of
from osdre.tables.read.formats.json import parse_body

MAX_EVENT_BYTES = 16 * 2**20
MAX_BATCHED_EVENTS = 1000

Kind = Literal["request", "response", "feedback"]
_KINDS: dict[str, Kind] = {
    "org.kubeflow.serving.inference.request": "request",
    "org.kubeflow.serving.inference.response": "response",
    "io.seldon.serving.inference.request": "request",
    "io.seldon.serving.inference.response": "response",
    "io.seldon.serving.feedback": "feedback",
}
_NO_EVENT = (
    "this is no CloudEvent: it needs a type and an id, as the headers Ce-Type and Ce-Id or as "
    "fields of its JSON; a plain table goes to the monitor's /rows"
)


@dataclass(frozen=True)
class Event:
    """What osdre reads of one CloudEvent."""

    kind: Kind | None
    """None for a type that osdre has no use for."""
    id: str
    """That of the inference: Seldon's `requestid`, or the `id` that KServe gives both halves."""
    service: str
    endpoint: str
    """Seldon's predictor, or `default` or `canary`."""
    component: str
    """KServe's `predictor`, `transformer` or `explainer`."""
    node: str
    """The `modelid` of a step in Seldon's graph."""
    time: float
    data: bytes

    @classmethod
    def of(cls, attributes: Mapping[str, Any], data: bytes) -> Self:
        def text(name: str) -> str:
            return str(attributes.get(name) or "")

        if not (text("type") and (text("requestid") or text("id"))):
            raise InputError(_NO_EVENT, code="bad_event")
        return cls(
            _KINDS.get(text("type")),
            text("requestid") or text("id"),
            f"{text('namespace')}/{text('inferenceservicename')}",
            text("endpoint"),
            text("component"),
            text("modelid"),
            _seconds(text("time")),
            data,
        )

    def is_from(self, component: str | None) -> bool:
        """Whether it is of the component or the node that is watched: by default, the predictor."""
        if component is None:
            return self.component in ("", "predictor")
        return component in (self.component, self.node)

    @property
    def pair(self) -> int:
        """What a request shares with its response."""
        return key_of(self.id, self.service, self.endpoint, self.component, self.node)

    @property
    def inference(self) -> int:
        """What all the steps of one inference share, which counts once."""
        return key_of(self.id, self.service, self.endpoint)

    def pack(self) -> bytes:
        return json.dumps(astuple(self)[:-1]).encode() + b"\n" + self.data

    @classmethod
    def unpack(cls, content: bytes) -> Self:
        head, _, data = content.partition(b"\n")
        return cls(*json.loads(head), data=data)  # type: ignore[misc]


def read_events(headers: Mapping[str, str], body: bytes) -> list[Event]:
    if len(body) > MAX_EVENT_BYTES:
        raise TooLargeError(f"the event is over {MAX_EVENT_BYTES >> 20} MiB; send smaller requests")
    if "ce-type" in headers:
        own = {name[3:]: value for name, value in headers.items() if name.startswith("ce-")}
        return [Event.of(own, body)]
    try:
        document = parse_body(body)
        events = document if isinstance(document, list) else [document]
        if len(events) > MAX_BATCHED_EVENTS and "specversion" in events[0]:
            raise TooLargeError(f"a batch may have {MAX_BATCHED_EVENTS:,} events; send fewer")
        return [Event.of(each, _data(each)) for each in events]
    except (AttributeError, TypeError, ValueError):
        raise InputError(_NO_EVENT, code="bad_event") from None


def _data(structured: dict[str, Any]) -> bytes:
    if "data_base64" in structured:
        return base64.b64decode(structured["data_base64"], validate=True)
    if (data := structured.get("data")) is None:
        return b""
    return (data if isinstance(data, str) else json.dumps(data)).encode()


def _seconds(text: str) -> float:
    """An event that has no usable time has that of its arrival."""
    with suppress(ValueError):
        moment = datetime.fromisoformat(text)
        if moment.year > 1:  # Go writes a time that was never set as the year 1
            return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()
    return time.time()
