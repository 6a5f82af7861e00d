"""Where a batch leaves its events."""

import time
import uuid
from collections.abc import Callable, Sequence
from urllib.parse import urlencode

from sqlalchemy import Connection

from osdre.monitors.notifications.destination import Destination
from osdre.monitors.notifications.routing import Routing
from osdre.monitors.store.database import after_commit
from osdre.monitors.store.tables import notifications
from osdre.schemas.events import Event, Notification


class Outbox:
    """Keeps each event in the store, once for each recipient, until a dispatcher delivers it."""

    def __init__(self, destinations: Sequence[Destination] = (), public_url: str = "") -> None:
        self.destinations, self.routing = destinations, Routing(destinations)
        self.public_url = public_url.rstrip("/")
        self.listeners: list[Callable[[], None]] = []
        """Each is called, on the writer's thread, when new events have been committed."""

    def add(self, connection: Connection, events: Sequence[Event]) -> None:
        """Call it in the transaction that causes the events, with them in their order."""
        now, rows = time.time(), []
        for event in events:
            recipients = self.routing.everyone() if event.recipients is None else event.recipients
            row = {
                "monitor": event.monitor,
                "subject": event.subject,
                "record": self._notification(event).model_dump_json(),
                "created": now,
                "due": now,
                "attempts": 0,
            }
            rows += [{"destination": to.key, "name": to.name, **row} for to in recipients]
        if not rows:
            return
        connection.execute(notifications.insert(), rows)
        for listener in self.listeners:
            after_commit(connection, listener)

    def _notification(self, event: Event) -> Notification:
        # The dashboard's address.js reads these.
        shown = {"incident": event.incident.id} if event.incident else {"blame": event.subject}
        link = f"{self.public_url}/#{urlencode({'monitor': event.monitor, **shown})}"
        return Notification(event_id=str(uuid.uuid4()), link=link, **dict(event))
