"""What the service tells an operator's destinations."""

from typing import Literal, NamedTuple, Self

from pydantic import BaseModel, Field, model_validator

from osdre.schemas.incidents import Incident
from osdre.schemas.monitors import Alarm

EventName = Literal["incident.opened", "incident.resolved", "alarm.opened", "alarm.resolved"]
Occurrence = tuple[EventName, Incident | Alarm]
"""An event of a monitor that is understood."""


class Recipient(NamedTuple):
    """A destination, as the store knows it. Any replica with its address or its name delivers."""

    key: str
    """The hash of its address."""
    name: str | None


class Event(BaseModel, frozen=True):
    """An incident or an alarm of a monitor has opened, or has been resolved."""

    event: EventName
    monitor: str
    incident: Incident | None = Field(default=None, exclude_if=lambda value: value is None)
    alarm: Alarm | None = Field(default=None, exclude_if=lambda value: value is None)
    timezone: str = Field(
        default="UTC",
        description="The monitor's, in which a message gives its times. UTC is left out.",
        exclude_if=lambda zone: zone == "UTC",
    )
    recipients: list[Recipient] | None = Field(default=None, exclude=True)
    """Where it is to go, which is not sent with it. With None, every destination gets it."""

    @classmethod
    def of(cls, monitor: str, occurrence: Occurrence, timezone: str = "UTC") -> Self:
        name, subject = occurrence
        return cls.model_validate(
            {"event": name, "monitor": monitor, name.split(".")[0]: subject, "timezone": timezone}
        )

    @model_validator(mode="after")
    def _has_its_subject(self) -> Self:
        kind = self.event.partition(".")[0]
        if [name for name in ("incident", "alarm") if getattr(self, name)] != [kind]:
            raise ValueError(f"{self.event} takes an {kind}, and nothing beside it")
        return self

    @property
    def resolved(self) -> bool:
        return self.event.endswith(".resolved")

    @property
    def subject(self) -> str:
        """What an opening and its resolution share, and no other event of the monitor."""
        if self.incident:
            return f"incident-{self.incident.id}"
        assert self.alarm
        return f"alarm-{self.alarm.row}"


class Notification(Event, frozen=True):
    """An event as it is sent."""

    event_id: str = Field(description="The same in each repeat, and at each destination.")
    link: str = Field(description="To the incident or the alarm on the dashboard.")


class StoreIncident(Incident, frozen=True):
    """The service's store takes no writes. No monitor has this incident, and no route gives it."""

    id: int = Field(description="The second in which it began, since 1970.")
    kind: Literal["store"]  # type: ignore[assignment]


class StoreNotification(Notification, frozen=True):
    """The store's incident, in the shape on which receivers already page. `monitor` is empty."""

    incident: StoreIncident
