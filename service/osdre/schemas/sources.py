"""What `osdre watch` and a monitor tell each other of a table that lies elsewhere."""

from typing import Annotated

from pydantic import BaseModel, Field

from osdre.schemas.monitors import Monitor
from osdre.schemas.rules import Breach
from osdre.tables.convert.calendar import YEARS_2_TO_9998

READING = b"osdre.reading"
"""Where an Arrow stream of a period's sample has its `PeriodReading`, among its metadata."""
MAX_SOURCE_LENGTH = 300

Seconds = Annotated[float, Field(ge=YEARS_2_TO_9998[0], le=YEARS_2_TO_9998[1])]
Count = Annotated[int, Field(ge=0, lt=10**13)]
Bookmark = Annotated[str, Field(max_length=2**22)]
"""How far the reader has got, in its own terms. A monitor stores it with each period."""


class Recipe(BaseModel, frozen=True):
    """How a database counts one metric. With neither of the last two fields it is of gaps."""

    column: str
    fences: list[tuple[float, float]] = []
    """A number's level is how many of these ranges it lies outside. Each holds the one before."""
    known: list[str] | None = None
    """A category has the level 1 unless it is among these."""


class CountingPlan(BaseModel, frozen=True):
    """The totals that a monitor wants of a period that is too large to keep whole."""

    time: str | None
    recipes: dict[str, Recipe]
    """By the keys of a profile's totals."""
    gaps: dict[str, list[str]]
    """For each categorical column, the words that mean a missing cell."""
    segments: dict[str, dict[str, int]]
    others: dict[str, int]
    """For each column that has strata: the stratum of each common value, and of the rest."""
    whole_rows: int
    """Up to so many rows are kept whole."""
    sample_rows: int

    @property
    def strata(self) -> int:
        return 1 + max(self.others.values(), default=0)


class SourceStanding(BaseModel, frozen=True):
    """How a monitor stands with its table."""

    monitor: Monitor
    bookmark: Bookmark
    incidents_total: int
    is_unreadable: bool
    judges_at: float | None
    """When it has a period to judge, though no row changes."""


class Advance(BaseModel, frozen=True):
    """How far a table has been read."""

    now: Seconds
    is_history: bool
    """Whether the table had those periods before it was watched. They page no one."""
    bookmark: Bookmark
    source: str = Field(default="", max_length=MAX_SOURCE_LENGTH)
    """What is read, in words for a person. It is no address, which could hold a secret."""
    may_be_loading: bool = False
    """Whether rows are to be taken for late ones until the table has shown that they are not."""


class PeriodReading(Advance, frozen=True):
    """One period of a table, which comes with all its rows or a sample of them."""

    start: Seconds
    rows: Count
    was_over: bool
    """Whether an earlier look at the table came after its end, so that new rows are late."""
    totals: dict[str, list[list[Count]]] = {}
    breaches: dict[str, Breach] = {}


class Failure(BaseModel, frozen=True):
    """Why a table cannot be read or, with no `problem`, that it can again."""

    problem: str | None = Field(max_length=10_000)
