"""The answer to "has something just broken?"."""

import math
from datetime import UTC, datetime
from typing import Any, Literal, Self, get_args

from pydantic import BaseModel, Field, field_validator, model_validator

from osdre.schemas.drift import Segment
from osdre.tables.messages import quoted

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
    "source",
    "rule",
]
Ending = Literal["recovered", "expected", "lasted", "new_baseline", "deleted"]
MAX_NOTE_LENGTH, MAX_NOTES, MAX_PERSON_LENGTH, MAX_MUTES = 2000, 50, 100, 100


class Note(BaseModel, frozen=True):
    """What a person has written on an incident."""

    text: str
    by: str | None = Field(default=None, description="The name that they gave. It is not checked.")
    time: datetime | None = Field(default=None, description="Null if it was stored without one.")


class Incident(BaseModel, frozen=True):
    """One cause of windows that are unlike what the stream's own past predicts."""

    id: int = Field(description="It counts up from 1 in each monitor.")
    kind: Kind
    column: str | None = Field(description="Null if it is about whole rows.")
    segment: Segment | None = Field(
        description="Null unless it is confined to a `by` column's, or is one version's loss."
    )
    slice: list[Segment] = Field(
        default=[],
        max_length=2,
        description="The one or two values in whose rows the fault lies, of any categorical "
        "columns. Empty if it is everywhere, or if nothing shows where it is.",
    )
    change: str = Field(description="What was expected and what came, in words for a person.")
    start_row: int
    start_time: datetime
    end_time: datetime | None = Field(default=None, description="Null while it is open.")
    acknowledged: bool = False
    acknowledged_by: str | None = Field(
        default=None, description="The last name that was given with an acknowledgement."
    )
    muted: bool = False
    note: str | None = Field(default=None, description="The text of the latest note.")
    notes: list[Note] = Field(default=[], description="All its notes, the oldest first.")
    ending: Ending | None = Field(
        default=None,
        description="Why it ended. One that has `lasted` is not repaired: it is the new normal.",
    )

    @model_validator(mode="after")
    def _note_among_notes(self) -> Self:
        """An incident may have been stored with a `note` alone."""
        if self.note and not self.notes:
            self.notes.append(Note(text=self.note))
        return self


class Incidents(BaseModel, frozen=True):
    """A page of a monitor's incidents."""

    incidents: list[Incident]
    next: int | None = Field(description="The `after` of the next page, if there is one.")


class Acknowledgement(BaseModel, frozen=True, extra="forbid"):
    """What a person says of an incident that they have seen."""

    note: str | None = Field(default=None, max_length=MAX_NOTE_LENGTH)
    expected: bool = Field(default=False, description="End it, and take its windows for normal.")
    by: str | None = Field(default=None, max_length=MAX_PERSON_LENGTH, description="Your name.")
    note_only: bool = Field(default=False, description="Add the note, and do not acknowledge.")

    @model_validator(mode="after")
    def _note_only_has_a_note(self) -> Self:
        if self.note_only and (self.expected or not self.note):
            raise ValueError("`note_only` adds a note and no more; give `note`, and no `expected`")
        return self


class Mute(BaseModel, frozen=True, extra="forbid"):
    """Incidents that are to page no one. A field that is left out matches any."""

    column: str | None = Field(default=None, max_length=1000)
    segment: Segment | None = None
    kind: Kind | None = None
    until: datetime | None = Field(default=None, description="UTC, unless it names a zone.")

    @field_validator("kind", mode="before")
    @classmethod
    def _known_kind(cls, kind: Any) -> Any:
        if isinstance(kind, str) and kind not in (kinds := get_args(Kind)):
            raise ValueError(f"{quoted(kind)} is not a kind; choose from {', '.join(kinds)}")
        return kind

    @field_validator("until")
    @classmethod
    def _with_zone(cls, until: datetime | None) -> datetime | None:
        return until and until.replace(tzinfo=until.tzinfo or UTC)

    @property
    def ends(self) -> float:
        return self.until.timestamp() if self.until else math.inf

    def has_fields_of(self, other: "Mute") -> bool:
        return (self.column, self.segment, self.kind) == (other.column, other.segment, other.kind)

    def matches(self, incident: Incident) -> bool:
        return (
            self.column in (None, incident.column)
            and self.segment in (None, incident.segment, *incident.slice)
            and self.kind in (None, incident.kind)
        )

    def covers_drift(self, column: str | None, now: datetime) -> bool:
        """Whether it mutes all of a column, and so its drift too. None is that of whole rows."""
        is_whole = self.column in (None, column) and self.segment is None and self.kind is None
        return is_whole and now.timestamp() < self.ends

    def covers(self, incident: Incident, now: datetime) -> bool:
        return self.matches(incident) and now.timestamp() < self.ends
