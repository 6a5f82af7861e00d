"""What a model that is made from a monitor's rows takes over from the monitor's model."""

import logging
from collections.abc import Sequence

from osdre.errors import InputError
from osdre.model.manifest import Manifest
from osdre.monitors.inherited_columns import of_kind
from osdre.monitors.retraining.retained import Retained
from osdre.schemas.columns import ColumnOptions
from osdre.tables.messages import listed, quoted
from osdre.tables.names import fold

logger = logging.getLogger("osdre")


def inherit_schema(
    given: ColumnOptions, header: Sequence[str], monitors: dict[str, Retained]
) -> ColumnOptions:
    """`given`, with the first monitor's model deciding for each column that no option names.

    `header` is the reference's. Retained rows cannot tell types by themselves: a stretch of a
    rising measurement looks like a counter, and a category's codes look like numbers.
    """
    _check_retained(given, monitors)
    model, header = next(iter(monitors.values())).model, [name.strip() for name in header]
    key = given.id or next(iter(_spelled([*filter(None, [model.id])], header)), None)
    key = None if key and _spelled([key], given.ignore) else key
    version = given.model_version or model.model_version
    version = None if version and _spelled([version], given.ignore) else version
    roles = filter(None, [key, given.label, version])
    named = _spelled([*given.ignore, *given.outcome, *roles, *_read(given)], header)
    free = shared = [name for name in header if name not in named]
    for rows in monitors.values():
        shared = _spelled(rows.table.column_names, shared, known=named)

    if given.only:
        shared = _spelled([*given.only, *model.by, *filter(None, [model.time])], shared)
    outcomes = _spelled([outcome.name for outcome in model.outcomes], free, known=named)
    outcomes = [name for name in outcomes if name not in shared]
    absent = [name for name in free if name not in {*shared, *outcomes}]
    if absent and not given.only:
        logger.warning(f"columns that the monitor does not retain are left out: {listed(absent)}")
    if "reference" in monitors and model.outcomes:
        logger.warning(
            "retained rows have no outcomes, so the new model will not estimate "
            f"{listed([outcome.name for outcome in model.outcomes])}; for that, use a file "
            "of recent rows in which they are known"
        )
    if "reference" in monitors and model.predictions:
        logger.warning(
            "a monitor does not hand out labels, so the new model will not estimate performance; "
            "for that, use `osdre rebase`, or a file of recent rows that have them"
        )
    # The command that trained the old model may be run again, on rows that lack what it ignored.
    gone = set(map(fold, model.left_out)) - set(map(fold, header))
    time = given.time or _time(model, shared, named)
    return ColumnOptions(
        ignore=[*(name for name in given.ignore if fold(name) not in gone), *absent],
        categorical=[*given.categorical, *_spelled(of_kind(model, "categorical"), shared, named)],
        numeric=[*given.numeric, *_spelled(of_kind(model, "numeric"), shared, named)],
        text=[*given.text, *_spelled(of_kind(model, "text"), shared, named)],
        only=given.only,
        outcome=[*given.outcome, *outcomes],
        time=time,
        ordered=model.declared_order if given.ordered is None else given.ordered,
        by=given.by or _spelled(model.by, [*shared, *_spelled(given.categorical, header)], named),
        given=given.given or _context(model, header, given.ignore, time),
        id=key,
        model_version=version,
        label=given.label,
        prediction=given.prediction or _spelled(model.answers if version else (), shared, named),
    )


def _context(
    model: Manifest, header: list[str], ignored: Sequence[str], time: str | None
) -> list[str]:
    """What is left of the model's."""
    kept = (name for name in model.given if not _spelled([name], ignored))
    return [n for n in kept if _spelled([n], header) or (time and n not in model.groups)]


def _read(given: ColumnOptions) -> list[str]:
    """The named columns that both sides must have."""
    return [*given.categorical, *given.numeric, *given.text, *given.by, *filter(None, [given.time])]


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


def _check_retained(given: ColumnOptions, monitors: dict[str, Retained]) -> None:
    for side, rows in monitors.items():
        monitor, header = quoted(rows.monitor.name), rows.table.column_names
        for name in given.outcome if side == "reference" else ():
            if not _spelled([name], header):
                raise InputError(
                    f"--outcome names {quoted(name)}, but the monitor {monitor} retains no "
                    "outcomes, only its model's columns; use a file that has the outcome, "
                    "or leave the option out",
                    code="missing_column",
                )
        for name in _read(given):
            if not _spelled([name], header):
                raise InputError(
                    f"the monitor {monitor} does not retain {quoted(name)} for every row; choose "
                    f"from {listed(header)}, or use a file",
                    code="missing_column",
                )


def _spelled(names: Sequence[str], header: Sequence[str], known: Sequence[str] = ()) -> list[str]:
    """The columns of `header` that `names` mean. Case matters only where it tells two apart."""
    exact = set(names)
    loose = {fold(name) for name in exact.difference(header, known)}
    return [name for name in header if name in exact or fold(name) in loose]
