"""Events to send, and a secret to look for."""

from datetime import UTC, datetime

from osdre.schemas.events import Event, Notification
from osdre.schemas.incidents import Incident
from osdre.schemas.monitors import Alarm

SECRET = "hunter2s3cret"
TIME = datetime(2024, 5, 1, 3, tzinfo=UTC)


def incident(number=1, what="opened", monitor="flights", change="distance: median 1,010 → 1,625"):
    found = Incident(
        id=number,
        kind="values",
        column="distance",
        segment=None,
        change=change,
        start_row=2000,
        start_time=TIME,
        **({"end_time": TIME, "ending": "recovered"} if what == "resolved" else {}),
    )
    return Event(event=f"incident.{what}", monitor=monitor, incident=found)


def alarm(monitor="flights"):
    columns = [{"name": "distance", "kl": 0.5}]
    found = Alarm(
        row=70, time=TIME, change_row=50, change_time=TIME, columns=columns, resolved_row=None
    )
    return Event(event="alarm.opened", monitor=monitor, alarm=found)


def notification(event):
    return Notification(event_id="1", link="https://osdre.example/#monitor=m", **dict(event))
