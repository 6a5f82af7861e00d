"""How far a monitor has read a topic. It is stored with the rows, so that none counts twice."""

from typing import Annotated, NamedTuple

from pydantic import BaseModel, Field, FiniteFloat

MAX_TOPICS, MAX_PARTITIONS = 100, 2000
SENT_AT = "osdre:sent_at"
"""The column in which a sender, such as Kafka or a logger, dates rows in seconds since 1970."""

Offset = Annotated[int, Field(ge=0, lt=2**63)]
Topic = Annotated[str, Field(pattern=r"^[A-Za-z0-9_.-]{1,249}$")]


class Fingerprint(NamedTuple):
    """One message of a partition. Another message at its offset shows a topic made anew."""

    offset: Offset
    checksum: Offset


class Position(NamedTuple):
    """What a partition's consumer tells the others with which it shares a topic."""

    offset: Offset
    """The monitor has every row before it. It also passes messages that cannot be read."""
    until: FiniteFloat | None
    """The others may send rows up to this time, in seconds since 1970. None if it is not known."""


class Offsets(BaseModel, frozen=True):
    """Where a monitor stands in one topic."""

    next: dict[int, int] = Field(default={}, description="Each partition's first unread offset.")
    skipped: int = Field(default=0, description="Messages so far that were not rows.")
    lost: int = Field(default=0, description="Messages so far that expired before they were read.")
    last: dict[int, Fingerprint] = Field(
        default={}, description="The offset and a checksum of each partition's last row."
    )
    history: dict[int, int] = Field(
        default={},
        description="Where partitions ended when the topic was first read. Until all have got "
        "there, its rows are a replay.",
    )
    positions: dict[int, Position] = Field(
        default={},
        description="Where consumers share the topic: how far each partition has been read, and "
        "the time up to which rows of the others may be sent.",
    )


class SkippedMessage(BaseModel, frozen=True, extra="forbid"):
    """Where a message is that is not a row, and the kind of its fault, without its content."""

    partition: Offset
    offset: Offset
    code: str = Field(max_length=100)
    column: str | None = None


class Progress(BaseModel, frozen=True, extra="forbid"):
    """The messages that one batch is made of."""

    topic: Topic
    moves: dict[Offset, tuple[Offset | None, Offset]] = Field(max_length=MAX_PARTITIONS)
    """For each partition, its stored offset as the sender knows it, and the new one."""
    last: dict[Offset, Fingerprint] = Field(default={}, max_length=MAX_PARTITIONS)
    history: dict[Offset, Offset] = Field(default={}, max_length=MAX_PARTITIONS)
    """Where the replay of each partition ends. It comes with the topic's first offsets."""
    positions: dict[Offset, Position] = Field(default={}, max_length=MAX_PARTITIONS)
    """Of the partitions among the `moves`. One that moves without a position no longer has any."""
    skipped: Offset = 0
    first_skipped: SkippedMessage | None = None
    """It is also given for messages that the offsets have not passed yet."""
    lost: Offset = 0
    is_remade: bool = False
    """Whether the partitions that move are no longer those that the stored offsets were of."""
