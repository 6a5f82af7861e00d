"""How far a monitor has read a topic. It is stored with the rows, so that none counts twice."""

from typing import Annotated

from pydantic import BaseModel, Field

MAX_TOPICS, MAX_PARTITIONS = 100, 2000

Offset = Annotated[int, Field(ge=0, lt=2**63)]
Topic = Annotated[str, Field(pattern=r"^[A-Za-z0-9_.-]{1,249}$")]


class Offsets(BaseModel, frozen=True):
    """Where a monitor stands in one topic."""

    next: dict[int, int] = Field(default={}, description="Each partition's first unread offset.")
    skipped: int = Field(default=0, description="Messages so far that were not rows.")


class Progress(BaseModel, frozen=True, extra="forbid"):
    """The messages that one batch is made of."""

    topic: Topic
    moves: dict[Offset, tuple[Offset | None, Offset]] = Field(max_length=MAX_PARTITIONS)
    """For each partition, its stored offset as the sender knows it, and the new one."""
    skipped: Offset = 0
    reason: str = Field(default="", max_length=500)
    """For the first of those."""
