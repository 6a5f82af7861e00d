"""Which destinations get a monitor's events, by its setting `notify`."""

import logging
from collections.abc import Collection, Sequence

from osdre.errors import InputError
from osdre.monitors.notifications.destination import Destination
from osdre.schemas.events import Event, Recipient
from osdre.tables.messages import quoted

logger = logging.getLogger("osdre")


class Routing:
    """Chooses among this process's destinations. Its messages have names, and never an address."""

    def __init__(self, destinations: Sequence[Destination]) -> None:
        self._destinations = destinations
        self._by_name = {name: to for to in destinations for name in to.names}

    def check(self, notify: Sequence[str] | None, stored: Collection[str] | None) -> None:
        """Refuse a name that no destination has.

        One that the monitor has `stored` passes, so that a job which repeats its PUT goes on.
        """
        for name in self._unknown(notify):
            if name in (stored or ()):
                continue
            choices = f"choose from {', '.join(map(quoted, self._by_name))}"
            if not self._by_name:
                choices = "the service has none with a name"
            raise InputError(
                f'"notify": {quoted(name)} is not a destination; {choices}. The operator adds one '
                "with `osdre serve --notify NAME=URL`",
                code="unknown_destination",
            )

    def warnings(self, notify: Sequence[str] | None) -> list[str]:
        """For each name in `notify` that the service no longer has, where its events go."""
        instead = "every destination"
        if not self._destinations:
            instead = "no one"
        elif self._unnamed():
            instead = "the destinations that have no name"
        return [
            f"the service has no destination {quoted(name)}, so events that are meant for it go to "
            f"{instead}; start it with `--notify {name}=URL`, or change the monitor's `notify`"
            for name in self._unknown(notify)
        ]

    def addressed(
        self, event: Event, notify: Sequence[str] | None, notified: dict[str, list[Recipient]]
    ) -> Event:
        """An event with its recipients.

        `notified` has those of the monitor's open incidents and alarm, by their subjects. An
        opening is added to it, and a resolution is taken from it.
        """
        if event.resolved:
            recipients = self._of_resolution(notify, notified.pop(event.subject, None))
        else:
            recipients = notified[event.subject] = self._chosen(notify)
            for warning in self.warnings(notify):
                fields = {"monitor": event.monitor}
                logger.warning('monitor "%s": %s', event.monitor, warning, extra={"fields": fields})
        return event.model_copy(update={"recipients": recipients})

    def everyone(self) -> list[Recipient]:
        return [_recipient(to) for to in self._destinations]

    def _chosen(self, notify: Sequence[str] | None) -> list[Recipient]:
        if notify is None:
            return self.everyone()
        chosen: dict[Destination, Recipient] = {}
        for name in notify:
            if to := self._by_name.get(name):
                chosen.setdefault(to, Recipient(to.key, name))
        if self._unknown(notify):  # a page to the wrong team is better than none
            for to in self._unnamed() or self._destinations:
                chosen.setdefault(to, _recipient(to))
        return list(chosen.values())

    def _of_resolution(
        self, notify: Sequence[str] | None, opened_at: list[Recipient] | None
    ) -> list[Recipient]:
        """A resolution goes where its opening went, whatever `notify` has become."""
        if opened_at is None:  # it opened before recipients were recorded, and so went to all
            return self.everyone()
        reached = [self._find(recipient) for recipient in opened_at]
        if None not in reached:
            return opened_at
        # An address that has gone may be here under another spelling, as with a new password.
        others = [each for each in self._chosen(notify) if self._find(each) not in reached]
        return [*opened_at, *others]

    def _find(self, recipient: Recipient) -> Destination | None:
        by_address = (to for to in self._destinations if to.key == recipient.key)
        return next(by_address, self._by_name.get(recipient.name or ""))

    def _unknown(self, notify: Sequence[str] | None) -> list[str]:
        return [name for name in notify or () if name not in self._by_name]

    def _unnamed(self) -> list[Destination]:
        return [to for to in self._destinations if not to.names]


def _recipient(to: Destination) -> Recipient:
    return Recipient(to.key, next(iter(to.names), None))
