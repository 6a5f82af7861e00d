"""Shorthands for feeding a monitor in process, and for comparing what comes of it."""

import pytest

from osdre import OsdreError
from osdre.monitors.notifications.outbox import Outbox
from osdre.schemas.monitors import IncidentPage, MonitorSettings, Page

EVERYTHING = Page(limit=10_000)


def put(monitors, name="m", model="example", **settings):
    return monitors.put(name, MonitorSettings(model=model, **settings))


def feed(monitors, table, size=None, name="m", receipt=None, replay=False):
    """The answer to the last batch."""
    size = size or max(len(table), 1)
    for start in range(0, max(len(table), 1), size):
        answer = monitors.ingest(
            name, lambda _, start=start: table.slice(start, size), receipt, is_replay=replay
        )
    return answer


def history(monitors, name="m"):
    return monitors.windows(name, EVERYTHING).windows, monitors.alarms(name, EVERYTHING).alarms


def incidents(monitors, name="m", **page):
    return monitors.incidents(name, IncidentPage(limit=10_000, **page)).incidents


def timeless(windows, alarms, incidents=()):
    """Without the times of arrival, in which two runs must differ."""
    times = {"start_time", "end_time", "time", "change_time", "resolved_time"}
    nested = dict.fromkeys(times, True) | {"incidents": {"__all__": times}}
    return [record.model_dump(exclude=nested) for record in (*windows, *alarms, *incidents)]


def refusal(code):
    return pytest.raises(OsdreError, check=lambda error: error.code == code)


class Told(Outbox):
    """An outbox that also lists what it is given."""

    def __init__(self):
        super().__init__()
        self.events = []

    def add(self, connection, events):
        super().add(connection, events)
        self.events += events

    def of_incidents(self):
        return [(e.event.split(".")[1], e.incident.id) for e in self.events if e.incident]
