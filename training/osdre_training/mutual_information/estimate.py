"""Mutual information between two groups of columns: KL of their rows from shuffled ones."""

from collections.abc import Sequence
from typing import Literal

import numpy as np
from pydantic import BaseModel
from scipy import stats

from osdre.arrays import Ints
from osdre.drift.explain.warnings import undeclared_order
from osdre.tables import TableLike, as_table
from osdre.tables.messages import listed
from osdre_training.mutual_information.dependence import dependence
from osdre_training.mutual_information.divergence import Estimate
from osdre_training.mutual_information.functional_dependence import functional_dependence
from osdre_training.mutual_information.groups import Groups
from osdre_training.train.settings import Settings

_VALUED_SHARE, _CHECKED_SHARE = 0.3, 0.1
_MAX_VALUED = 100_000
"""Rows. From here on the network's own error is far larger than that of sampling."""
_BATCHES = 20
"""Stretches of valued rows, whose spread gives the interval."""
_MAX_COPIES = 0.002
"""A row that makes up more of the table, and has more than a few copies, is a common value."""
_FEW_COPIES = 8
_FEW_ROWS = 1000
"""Under this, the network's shortfall is often wider than the interval."""
_Z = 1.96
"""Of a 95% interval."""


class MutualInformation(BaseModel, frozen=True):
    """How much one group of columns tells about another, and how that was measured."""

    mi: float
    """In nats."""
    interval: tuple[float, float]
    """95%, for the sampling of rows. It does not cover dependence that the network missed."""
    rows: int
    held_out_rows: int
    method: Literal["bound", "path", "constant"]
    x: list[str]
    y: list[str]
    warnings: list[str]


def mutual_information(
    table: TableLike,
    x: Sequence[str],
    y: Sequence[str],
    *,
    seed: int = 0,
    categorical: Sequence[str] = (),
    numeric: Sequence[str] = (),
    time: str | None = None,
    ordered: bool = False,
    steps: int | None = None,
    progress: bool = True,
) -> MutualInformation:
    """How much the columns `x` tell about the columns `y`. The options are those of `fit`."""
    settings = Settings(seed, "gaussian", "rotation", "tsm", "cpu", steps)
    groups = Groups.of(
        as_table(table), x, y, categorical=categorical, numeric=numeric, time=time, ordered=ordered
    )
    rows, constant = len(groups.values), groups.levels == 1
    result = MutualInformation(
        mi=0,
        interval=(0, 0),
        rows=rows,
        held_out_rows=0,
        method="constant",
        x=groups.names(~groups.in_y),
        y=groups.names(groups.in_y),
        warnings=[],
    )
    if constant.any():
        names = listed(groups.names(constant))
        result.warnings.append(f"Columns that never change carry no information: {names}.")
    groups = groups.without(constant)
    if groups.in_y.all() or not groups.in_y.any():
        return result

    # A stream of its own. A table made with the same seed would otherwise be split by its values.
    (rng,) = np.random.default_rng(seed).spawn(1)
    originals = _originals(groups)
    valued, checked, trained = _split(groups, originals, rng)
    estimate = dependence(groups.with_levels(), (trained, checked, valued), settings, progress)
    result.warnings.extend(functional_dependence(groups, np.r_[trained, checked], valued, rng))
    result.warnings.extend(_row_warnings(groups, originals))
    figures = {"mi": estimate.nats, "interval": _interval(estimate), "method": estimate.method}
    return result.model_copy(update=figures | {"held_out_rows": len(valued)})


def _split(groups: Groups, originals: Ints, rng: np.random.Generator) -> list[Ints]:
    """The rows that give the figure, those that choose the best step, and those that train.

    Rows that may depend on each other stay together, and are neighbours among the first.
    """
    rows = len(groups.values)
    valued = int(min(_VALUED_SHARE * rows, _MAX_VALUED))
    ends = [valued, valued + int(_CHECKED_SHARE * rows)]
    if not groups.schema.ordered:
        return np.split(np.argsort(rng.random(rows)[originals]), ends)
    place_in_stretch = (np.arange(rows) + 0.5) * _BATCHES / rows % 1
    return [np.sort(part) for part in np.split(np.argsort(place_in_stretch), ends)]


def _originals(groups: Groups) -> Ints:
    """For each row, the first that it duplicates, so that none is valued after its twin trained.

    Equal rows are the dependence itself, and not duplicates, if no column is finely measured or if
    the typical row comes many times, as a product does with its price.
    """
    values, own = np.nan_to_num(groups.values, nan=np.inf), np.arange(len(groups.values))
    _, first, group, copies = np.unique(
        values, axis=0, return_index=True, return_inverse=True, return_counts=True
    )
    finely_measured = (groups.continuous() & (2 * groups.levels > len(first))).any()
    if not finely_measured or np.median(copies[group]) > _FEW_COPIES:
        return own
    return np.where(copies[group] <= max(_FEW_COPIES, _MAX_COPIES * len(values)), first[group], own)


def _interval(estimate: Estimate) -> tuple[float, float]:
    """From the means of contiguous batches, which also allows for rows in time order.

    A dependence below 2z²/rows could not be told from none, so the interval is never shorter.
    """
    means = [batch.mean() for batch in np.array_split(estimate.influence, _BATCHES)]
    margin = float(stats.t.ppf(0.975, _BATCHES - 1) * stats.sem(means))
    unseen = 2 * _Z**2 / len(estimate.influence)
    return max(estimate.nats - margin, 0.0), estimate.nats + margin + unseen


def _row_warnings(groups: Groups, originals: Ints) -> list[str]:
    warnings = []
    if 2 * len(np.unique(originals)) <= len(originals) and not groups.schema.ordered:
        warnings.append(
            "Most rows have exact copies, which were taken for duplicates and not for dependence. "
            "If they are separate events, the figure is too low."
        )
    if len(groups.values) < _FEW_ROWS:
        warnings.append(
            f"With only {len(groups.values)} rows the network learns part of the dependence at "
            "best, so the true figure may lie above the interval."
        )
    if undeclared_order(groups.values, groups.schema):
        warnings.append(
            "Neighbouring rows depend on each other. Unless the file is merely sorted, pass "
            "--ordered or --time, or the figure may be too high."
        )
    return warnings
