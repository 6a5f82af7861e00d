"""What a model that is trained on a monitor's rows takes over from the monitor's model."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass

from osdre.errors import InputError
from osdre.model.manifest import Manifest
from osdre.monitors.retraining.retained import Retained
from osdre.tables.messages import listed, quoted
from osdre.tables.names import fold

logger = logging.getLogger("osdre")


@dataclass(frozen=True)
class Columns:
    """The options of training that say how columns are read."""

    ignore: list[str]
    categorical: list[str]
    numeric: list[str]
    outcome: list[str]
    time: str | None
    ordered: bool

    @property
    def read(self) -> list[str]:
        """Those that both sides must have."""
        return [*self.categorical, *self.numeric, *filter(None, [self.time])]


def inherit(given: Columns, header: Sequence[str], monitors: dict[str, Retained]) -> Columns:
    """`given`, with the first monitor's model deciding for each column that no option names.

    `header` is the reference's. Retained rows cannot tell types by themselves: a stretch of a
    rising measurement looks like a counter, and a category's codes look like numbers.
    """
    _check_retained(given, monitors)
    model, header = next(iter(monitors.values())).model, [name.strip() for name in header]
    named = _spelled([*given.ignore, *given.outcome, *given.read], header)
    free = shared = [name for name in header if name not in named]
    for rows in monitors.values():
        shared = _spelled(rows.table.column_names, shared, known=named)

    def of_kind(kind: str) -> list[str]:
        # A column that was all missing in training never showed its type.
        known = (c for c in model.columns if c.kind == kind and (c.categories or kind == "numeric"))
        return _spelled(list(dict.fromkeys(c.group for c in known)), shared, known=named)

    outcomes = _spelled([outcome.name for outcome in model.outcomes], free, known=named)
    outcomes = [name for name in outcomes if name not in shared]
    absent = [name for name in free if name not in {*shared, *outcomes}]
    if absent:
        logger.warning(f"columns that the monitor does not retain are left out: {listed(absent)}")
    if "reference" in monitors and model.outcomes:
        logger.warning(
            "retained rows have no outcomes, so the new model will not estimate "
            f"{listed([outcome.name for outcome in model.outcomes])}; for that, train on a file "
            "of recent rows in which they are known"
        )
    # The command that trained the old model may be run again, on rows that lack what it ignored.
    gone = set(map(fold, model.left_out)) - set(map(fold, header))
    return Columns(
        ignore=[*(name for name in given.ignore if fold(name) not in gone), *absent],
        categorical=[*given.categorical, *of_kind("categorical")],
        numeric=[*given.numeric, *of_kind("numeric")],
        outcome=[*given.outcome, *outcomes],
        time=given.time or _time(model, shared, named),
        ordered=given.ordered or model.ordered or given.time is not None,
    )


def _time(model: Manifest, shared: list[str], named: list[str]) -> str | None:
    if model.time is None or _spelled([model.time], named):
        return None
    if found := _spelled([model.time], shared):
        return found[0]
    logger.warning(
        f"not every row has a time in {quoted(model.time)}, so rows stay in the order in which "
        "they came, and the new model has no time column"
    )
    return None


def _check_retained(given: Columns, monitors: dict[str, Retained]) -> None:
    for side, rows in monitors.items():
        monitor, header = quoted(rows.monitor.name), rows.table.column_names
        for name in given.outcome if side == "reference" else ():
            if not _spelled([name], header):
                raise InputError(
                    f"--outcome names {quoted(name)}, but the monitor {monitor} retains no "
                    "outcomes, only its model's columns; train on a file that has the outcome, "
                    "or leave the option out",
                    code="missing_column",
                )
        for name in given.read:
            if not _spelled([name], header):
                raise InputError(
                    f"the monitor {monitor} does not retain {quoted(name)} for every row; choose "
                    f"from {listed(header)}, or train on a file",
                    code="missing_column",
                )


def _spelled(names: Sequence[str], header: Sequence[str], known: Sequence[str] = ()) -> list[str]:
    """The columns of `header` that `names` mean. Case matters only where it tells two apart."""
    exact = set(names)
    loose = {fold(name) for name in exact.difference(header, known)}
    return [name for name in header if name in exact or fold(name) in loose]
