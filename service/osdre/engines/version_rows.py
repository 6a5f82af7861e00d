"""The true number of each version's rows, where a drift was measured on a sample."""

from collections.abc import Mapping

from osdre.model.versions import commonest
from osdre.schemas.drift import VersionDrift


def with_all_rows(
    measured: list[VersionDrift], counts: Mapping[str, int], rows: int
) -> list[VersionDrift]:
    """The versions of so many `rows`, also those that the sample lacks.

    `counts` are of all those rows or, from a database, of a sample.
    """
    known, counted = {each.value: each for each in measured}, sum(counts.values())
    found = []
    for value, count in commonest(counts).items():
        unmeasured = VersionDrift(value=value, rows=0, kl=None, columns=[], performance={})
        own = known.get(value, unmeasured)
        found.append(own.model_copy(update={"rows": round(count * rows / counted)}))
    return found
