"""What an incident's page shows, beyond the incident itself."""

from typing import NamedTuple

from pydantic import BaseModel

from osdre.schemas.drift import Segment
from osdre.snapshots.distribution import Distribution
from osdre.snapshots.excerpts import Excerpt


class Reading(NamedTuple):
    """An incident's quantity in one window, beside its forecast and the range that is usual."""

    first_row: int
    time: float
    observed: float
    expected: float
    low: float
    high: float


class Traced(BaseModel, frozen=True):
    """The column and the rows that an incident's readings are of. Not every slice is forecast."""

    column: str | None
    segment: Segment | None


class Evidence(BaseModel, frozen=True):
    """What the window in which an incident opened has shown of it."""

    quantity: str
    """What its readings are of."""
    is_share: bool
    is_complement: bool = False
    """Whether the `quantity` is 1 less each reading."""
    traced: Traced | None = None
    """None if the readings are of the incident's own column and segment."""
    distribution: Distribution | None = None
    is_beside_reference: bool = False
    """Whether too few earlier rows were retained to stand for the usual ones."""
    examples: Excerpt | None = None
