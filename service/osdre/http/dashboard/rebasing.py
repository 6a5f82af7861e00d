"""What a new baseline would be made of, for a person to see before it is made."""

import numpy as np

from osdre.changepoints.budget import REQUEST_WORK
from osdre.changepoints.find import find_changepoints
from osdre.errors import InputError, TooLargeError
from osdre.model.manifest import Manifest
from osdre.monitors.rebase import check_columns, last_change, latest_that_fit, losses, rows_to_use
from osdre.monitors.service import Monitors
from osdre.monitors.state import State
from osdre.monitors.store.history import History
from osdre.monitors.store.repository import Repository
from osdre.profiles.batch import Batch
from osdre.schemas.changepoints import ChangePoint
from osdre.snapshots.brief import Json
from osdre.tables.gaps import marked_as_read_by
from osdre.tables.messages import quoted

_SEARCH_WORK = REQUEST_WORK / 20
"""A few seconds, since a person is waiting."""
_MAX_ALARMS = 5


def starts(monitors: Monitors, name: str, search: bool) -> Json:
    """The rows at which a baseline could sensibly start, and the one that is advised.

    An open alarm hides any later change, and a baseline that spans one is of two kinds of traffic,
    from which the stream drifts at once. So `search` looks for changes since the alarm.
    """
    model = monitors.engine(name).manifest

    def read(repository: Repository) -> tuple[State, Batch, dict[int, str]]:
        state = repository.state
        kept = latest_that_fit(range(state.retained_row, state.rows_seen), model)
        reasons = {}
        history = History(repository.connection, repository.id, by_time=False)
        for alarm in history.alarms(kept, _MAX_ALARMS):
            reasons[alarm.change_row] = "an alarm's change began"
            if alarm.resolved_row is not None:
                reasons[alarm.resolved_row] = "an alarm ended"
        if state.rebased_since_row is not None:
            reasons[state.rebased_since_row] = "the present baseline starts"
        return state, repository.rows(kept.start, kept.stop), reasons

    state, rows, reasons = monitors.read(name, read)
    if not len(rows):
        return {"starts": [], "advised": state.retained_row, "is_searched": True}
    first = int(rows.numbers[0])
    advised = max(last_change(state), first)
    reasons = {row: why for row, why in reasons.items() if row >= first}
    reasons.setdefault(first, "the retained rows begin")
    reasons.setdefault(advised, "the traffic last changed")

    recent = rows.between(advised, state.rows_seen)
    changes = _changes(recent, model, state.settings.min_kl) if search else None
    for change in changes or ():
        row = int(recent.numbers[change.row])
        subject = quoted(change.columns[0].name) if change.columns else "the traffic"
        reasons[row] = f"{subject} changed"
        advised = max(advised, row)

    found = [
        {"row": row, "time": float(later.times[0]), "reason": reasons[row]}
        for row in sorted(reasons, reverse=True)
        if len(later := rows.between(row, state.rows_seen))
    ]
    # An alarm may have ended with the very last row, so that none follows it.
    advised = min(advised, max(row for row in reasons if row <= rows.numbers[-1]))
    return {"starts": found, "advised": advised, "is_searched": changes is not None}


def preview(monitors: Monitors, name: str, since_row: int, since_time: float | None) -> Json:
    """The rows of a baseline from a row on, or else from a time, and what it would lose.

    If none can be made of them, there is only the `problem`.
    """
    model = monitors.engine(name).manifest

    def read(repository: Repository) -> Json:
        state = repository.state
        start = since_row if since_time is None else _first_row_since(repository, since_time)
        # Rows are forgotten while the person reads.
        rows = rows_to_use(state, model, max(start, state.retained_row))
        if not (batches := list(repository.parts(rows.start, rows.stop))):
            raise InputError("none of those rows is retained; send more")
        check_columns(model, batches)
        whole, labels = Batch.join(batches), repository.labels.of(batches, model)
        return {
            "since_row": rows.start,
            "rows": len(whole),
            "start": float(whole.times.min()),
            "end": float(whole.times.max()),
            "labelled_rows": int(np.sum(~np.isnan(labels))) if model.predictions else None,
            "losses": losses(model, whole.table, labels),
        }

    try:
        return monitors.read(name, read)
    except InputError as error:
        return {"problem": str(error)}


def _first_row_since(repository: Repository, time: float) -> int:
    state = repository.state
    for part in repository.parts(state.retained_row, state.rows_seen):
        if len(later := part.where(part.times >= time)):
            return int(later.numbers[0])
    return state.rows_seen


def _changes(rows: Batch, model: Manifest, min_kl: float) -> list[ChangePoint] | None:
    """The changes among some rows that are large enough to be drift. None if it cannot be told."""
    table = marked_as_read_by(rows.table, model)
    try:
        found = find_changepoints(table, model, work=_SEARCH_WORK, for_report=False)
    except (InputError, TooLargeError):
        return None
    return [each for each in found.changepoints if each.kl >= min_kl]
