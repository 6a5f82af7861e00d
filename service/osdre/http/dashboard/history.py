"""Any stretch of a monitor's history, in a number of points that does not grow with its length."""

from collections.abc import Mapping

from osdre.monitors.store.repository import Repository
from osdre.snapshots.brief import Json
from osdre.views.timeline import timeline

_USUAL_WINDOWS, _MAX_POINTS = 200, 500
_MAX_EVENTS = 200
"""Of alarms, and of incidents."""


def stretch(
    repository: Repository,
    outcome_labels: Mapping[str, str | None],
    start: int | None,
    end: int | None,
    chosen: int | None,
) -> Json:
    """From the row `start` up to `end`. The window of the row `chosen` is never thinned out.

    With neither end, it is the latest windows or, if that row is not among them, those around it.
    """
    archive, last = repository.archive, repository.state.rows_seen
    if start is None and end is None and chosen is not None:
        is_old = chosen < (archive.window_at(last, back=_USUAL_WINDOWS - 1) or 0)
        end = archive.window_after(chosen, skip=_USUAL_WINDOWS // 2) if is_old else None
    stop = last + 1 if end is None else min(end, last + 1)
    if start is None:
        first = archive.window_at(stop - 1, back=_USUAL_WINDOWS - 1)
    else:
        first = archive.window_at(min(start, stop - 1))
    rows = range(first or 0, max(stop, 1))
    starts, count = archive.gravest(rows, _MAX_POINTS)
    kept = [archive.window_at(row) for row in (rows[0], rows[-1], chosen) if row is not None]
    windows = archive.windows([*starts, *(row for row in kept if row is not None and row in rows)])
    alarms = archive.alarms(rows, _MAX_EVENTS)
    lasting = [each.id for window in windows[:1] for each in window.incidents]
    incidents = archive.incidents(rows, _MAX_EVENTS, lasting)
    begun = [[a.row for a in alarms if a.row in rows], [i.start_row for i in incidents]]
    cut = [min(row for row in each if row in rows) for each in begun if len(each) >= _MAX_EVENTS]
    alarms = [each for each in alarms if (each.resolved_row or last + 1) > rows.start]
    return timeline(windows, alarms, incidents, outcome_labels) | {
        "windows": count,
        "closed_rows": repository.state.open_row,
        "is_live": True,
        "listed_from": max(cut, default=None),
        "baseline_row": repository.state.baseline_row,
    }
