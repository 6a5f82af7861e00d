"""Each request with its response, whichever comes first, and through whichever replica."""

import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from http import HTTPStatus
from typing import Self

from osdre.errors import NotFoundError, OsdreError
from osdre.http.backlog import Backlog, Entry
from osdre.http.events.columns import ColumnMap
from osdre.http.events.envelopes import Event
from osdre.http.events.payloads import Payload, payload_of, read_document, read_payload
from osdre.monitors.parcels import Outcome, Parcel, deliver
from osdre.monitors.service import Monitors
from osdre.monitors.store.halves import WAIT_SECONDS
from osdre.monitors.store.repository import Repository


@dataclass(kw_only=True)
class Arrival(Entry):
    """An event that is yet to be stored."""

    source, linger = "events", 0

    event: Event

    @classmethod
    def store(cls, monitors: Monitors, name: str, entries: Sequence[Self]) -> None:
        halves = [entry for entry in entries if entry.event.kind != "feedback"]
        columns, outcomes = monitors.read(name, partial(_join, monitors, name, halves))
        for entry, outcome in zip(halves, outcomes, strict=True):
            entry.outcome = outcome
        deliver(monitors, name, [entry for entry in halves if entry.outcome is None])
        for entry in entries:
            entry.outcome = entry.outcome or _add_labels(monitors, name, columns, entry.event)


def _join(
    monitors: Monitors, name: str, arrivals: Sequence[Arrival], repository: Repository
) -> tuple[ColumnMap, list[Outcome | None]]:
    """Store the events that must wait. Those that make rows get them, and no outcome yet."""
    columns = ColumnMap(monitors.setup(name, repository))
    # In this order, a pair that another process is just taking is found in one or the other.
    stored = repository.halves.find({each.event.pair for each in arrivals})
    seen = repository.receipts.seen({each.event.inference for each in arrivals})
    waiting = {key: Event.unpack(content) for key, content in stored.items()}
    new: dict[int, bytes] = {}

    def join(arrival: Arrival) -> Outcome | None:
        event, key = arrival.event, arrival.event.pair
        other = waiting.get(key)
        if event.inference in seen or (other and other.kind == event.kind):
            return "repeated" if event.kind == "request" or other else "passed_over"
        if other:
            request, response = (event, other) if event.kind == "request" else (other, event)
            _fill(arrival, columns, request, response)
            return None
        fault = None
        try:
            if event.kind == "request" and not columns.needs_response(read_payload(event.data)):
                _fill(arrival, columns, event, None)
                arrival.may_page = True
                return None
        except OsdreError as error:  # it is kept, to page if the model has answered it
            fault = error
        waiting[key], new[key] = event, event.pack()
        return fault or "waiting"

    outcomes = list(map(join, arrivals))
    repository.halves.add(new)
    return columns, outcomes


def _fill(parcel: Parcel, columns: ColumnMap, request: Event, response: Event | None) -> None:
    """A request that the model did not answer may be any caller's mistake, and pages no one."""
    parcel.receipt, parcel.half = request.inference, request.pair
    parcel.may_page = response is not None
    try:
        answer = read_payload(response.data) if response else Payload()
        parcel.may_page = bool(answer.columns)
        parcel.table = columns.table(request, read_payload(request.data), answer)
    except OsdreError as error:
        parcel.table = error


def _add_labels(monitors: Monitors, name: str, columns: ColumnMap, event: Event) -> Outcome:
    """Seldon's feedback names its inference in the response that it quotes, or by its own id."""
    try:
        match feedback := read_document(event.data)[0]:
            case {"truth": dict(), "response": {"meta": {"puid": str(id)}}} if id:
                pass
            case {"truth": dict()}:
                id = event.id
            case _:
                return "passed_over"
        table = columns.labels(id, payload_of(feedback["truth"]))
        monitors.add_labels(name, lambda _: table)
    except OsdreError as error:
        if error.status >= HTTPStatus.INTERNAL_SERVER_ERROR:
            raise
        return error
    return "taken"


def release_overdue(monitors: Monitors, backlog: Backlog) -> None:
    before = time.time() - WAIT_SECONDS
    for name in monitors.with_overdue_halves(before):
        with suppress(NotFoundError):
            release(monitors, backlog, name, before)


def release(monitors: Monitors, backlog: Backlog, name: str, before: float) -> None:
    """End the wait of the events from `before` a time. A request counts without predictions."""
    while keys := _release_some(monitors, backlog, name, before):
        monitors.read(name, lambda repository: repository.halves.remove(keys))


def _release_some(monitors: Monitors, backlog: Backlog, name: str, before: float) -> list[int]:
    """It gives the keys of those that are done with."""

    def read(repository: Repository) -> tuple[list[Event], set[int], ColumnMap]:
        events = list(map(Event.unpack, repository.halves.overdue(before).values()))
        seen = repository.receipts.seen({event.inference for event in events})
        return events, seen, ColumnMap(monitors.setup(name, repository))

    events, seen, columns = monitors.read(name, read)
    parcels = []
    for event in (each for each in events if each.inference not in seen):
        if event.kind == "request":
            _fill(parcel := Parcel(), columns, event, None)
            parcels.append(parcel)
        else:
            backlog.count(name, Arrival.source, "no_request")
    deliver(monitors, name, parcels)
    for parcel in parcels:
        if isinstance(parcel.outcome, OsdreError):
            backlog.report(name, Arrival.source, parcel.outcome)
        elif parcel.outcome == "taken":
            backlog.count(name, Arrival.source, "no_response")
    return [event.pair for event in events]
