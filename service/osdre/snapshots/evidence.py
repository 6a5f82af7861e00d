"""What an incident's page shows, beyond the incident itself."""

from typing import NamedTuple

from pydantic import BaseModel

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


class Evidence(BaseModel, frozen=True):
    """What the window in which an incident opened has shown of it."""

    quantity: str
    """What its readings are of."""
    is_share: bool
    distribution: Distribution | None = None
    is_beside_reference: bool = False
    """Whether too few earlier rows were retained to stand for the usual ones."""
    examples: Excerpt | None = None
