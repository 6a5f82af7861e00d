"""The answer to "has something just broken?"."""

from datetime import UTC, datetime
from typing import Literal

from pydantic import BaseModel, Field, field_validator

from osdre.schemas.drift import Segment

Kind = Literal[
    "values",
    "missing",
    "stuck",
    "categories",
    "relation",
    "volume",
    "schema",
    "silence",
    "performance",
]
MAX_NOTE_LENGTH = 2000


class Incident(BaseModel, frozen=True):
    """One cause of windows that are unlike what the stream's own past predicts."""

    id: int = Field(description="It counts up from 1 in each monitor.")
    kind: Kind
    column: str | None = Field(description="Null if it is about whole rows.")
    segment: Segment | None = Field(description="Null if it is not confined to one.")
    change: str = Field(description="What was expected and what came, in words for a person.")
    start_row: int
    start_time: datetime
    end_time: datetime | None = Field(default=None, description="Null while it is open.")
    acknowledged: bool = False
    muted: bool = False
    note: str | None = Field(default=None, description="From whoever acknowledged it.")
    ending: Literal["recovered", "expected", "lasted", "new_baseline"] | None = Field(
        default=None,
        description="Why it ended. One that has `lasted` is not repaired: it is the new normal.",
    )


class Incidents(BaseModel, frozen=True):
    """A page of a monitor's incidents."""

    incidents: list[Incident]
    next: int | None = Field(description="The `after` of the next page, if there is one.")


class Acknowledgement(BaseModel, frozen=True, extra="forbid"):
    """What a person says of an incident that they have seen."""

    note: str | None = Field(default=None, max_length=MAX_NOTE_LENGTH)
    expected: bool = Field(default=False, description="End it, and take its windows for normal.")


class Mute(BaseModel, frozen=True, extra="forbid"):
    """Incidents that are to page no one. A field that is left out matches any."""

    column: str | None = Field(default=None, max_length=1000)
    segment: Segment | None = None
    kind: Kind | None = None
    until: datetime | None = Field(default=None, description="UTC, unless it names a zone.")

    @field_validator("until")
    @classmethod
    def _with_zone(cls, until: datetime | None) -> datetime | None:
        return until and until.replace(tzinfo=until.tzinfo or UTC)

    def covers(self, incident: Incident, now: datetime) -> bool:
        return (
            self.column in (None, incident.column)
            and self.segment in (None, incident.segment)
            and self.kind in (None, incident.kind)
            and (self.until is None or now < self.until)
        )
