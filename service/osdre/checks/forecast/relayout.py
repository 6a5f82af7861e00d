"""Moving what has been learnt into another layout, when metrics or segments come and go."""

from dataclasses import replace

import numpy as np

from osdre.arrays import Bools, Floats, Ints
from osdre.checks.forecast.causes import Cause
from osdre.profiles.counts import Layout, MetricSet


class Relayout:
    """Matches the strata, metrics and shares of a `new` set with an `old` layout's, by key."""

    def __init__(self, old: Layout, new: MetricSet) -> None:
        self._old_shape, self._new = (len(old.strata), sum(old.sizes)), new
        self._strata = _places(new.layout.strata, old.strata)
        self._metrics = _places(new.layout.metrics, old.metrics)
        old_starts = np.cumsum(old.sizes) - old.sizes
        sources = self._metrics[new.owners]
        within = np.arange(len(new.owners)) - new.starts[new.owners]
        self._shares = np.where(sources < 0, -1, old_starts[sources] + within)
        self.is_new: Bools = (self._strata < 0)[:, None] | (self._metrics < 0)
        """(strata, metrics): those that have no history."""

    def shares(self, layers: Floats, fresh: Floats | float) -> Floats:
        """Layers of (strata, shares), with `fresh` ones where there is no history."""
        moved = layers.reshape(-1, *self._old_shape)[:, self._strata][:, :, self._shares]
        return np.where(self.is_new[:, self._new.owners], fresh, moved).astype(layers.dtype)

    def metrics(self, layers: np.ndarray, fresh: np.ndarray | float) -> np.ndarray:
        """An array whose last axis is of metrics."""
        return np.where(self._metrics < 0, fresh, layers[..., self._metrics]).astype(layers.dtype)

    def cells(self, cells: Ints, fresh: int) -> Ints:
        """An array of (strata, metrics)."""
        moved = cells.reshape(self._old_shape[0], -1)[self._strata][:, self._metrics]
        return np.where(self.is_new, fresh, moved)

    def new_places(self) -> Ints:
        """For each place in an old, flat array of (strata, shares): its new one, or -1."""
        places = np.full(self._old_shape, -1).ravel()
        sources = self.shares(np.arange(len(places), dtype=float), -1).ravel().astype(int)
        places[sources[sources >= 0]] = np.flatnonzero(sources >= 0)
        return places

    def cause(self, cause: Cause) -> Cause | None:
        """None if the metric or the segment by which it is followed is gone."""
        strata, metrics, shares = map(_inverse, (self._strata, self._metrics, self._shares))
        families = {old: int(self._new.families[new]) for old, new in metrics.items()}

        def moved(cell: tuple[int, int] | None) -> tuple[int, int] | None:
            if cell is None or cell[0] not in strata or cell[1] not in shares:
                return None
            return strata[cell[0]], shares[cell[1]]

        if (lead := moved(cause.lead.cell)) is None:
            return None
        return replace(
            cause,
            lead=cause.lead._replace(stratum=lead[0], share=lead[1]),
            strata=[strata[each] for each in cause.strata if each in strata],
            family=int(self._new.families[self._new.owners[lead[1]]]),
            correlated={families[k]: x for k, x in cause.correlated.items() if k in families},
            watched=moved(cause.watched) or lead,
        )


def _places(keys: list[str], among: list[str]) -> Ints:
    places = {key: place for place, key in enumerate(among)}
    return np.array([places.get(key, -1) for key in keys])


def _inverse(places: Ints) -> dict[int, int]:
    return {old: new for new, old in enumerate(places.tolist()) if old >= 0}
