"""What every statistic does."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from typing import Any, ClassVar, NamedTuple

from numpy.typing import NDArray

from osdre.arrays import Floats, Ints
from osdre.drift.features.encoder import EncodedRows, Encoder
from osdre.drift.testing.summary import Summary

Sum = Callable[[EncodedRows], NDArray[Any]]
"""A sum over rows."""


class TestStatistics(NamedTuple):
    """Two figures for each component."""

    kl: Floats
    """How large the change is. Without one it is about 0, and may be less."""
    evidence: Floats
    """How sure it is, as about −ln p for independent rows."""


class Statistic(ABC):
    """One kind of change, measured in several components, such as one for each column."""

    is_marginal: ClassVar[bool] = True
    """Whether a component's KL is a lower bound on that of its column alone."""
    lead: ClassVar[float] = 0
    """A head start in evidence, which gives it e^lead times the share of false alarms."""
    columns: Ints
    """The column that each component names, or -1."""
    sums: Mapping[str, Sum]
    """What it needs in a summary. Statistics that give one name share that sum."""

    @abstractmethod
    def __init__(self, encoder: Encoder) -> None: ...

    @abstractmethod
    def compare(self, window: Summary, reference: Summary) -> TestStatistics: ...
