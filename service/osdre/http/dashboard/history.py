"""Any stretch of a monitor's history, in a number of points that does not grow with its length."""

from collections.abc import Mapping
from typing import NamedTuple

from osdre.monitors.store.history import PLACE_LIMIT, History
from osdre.monitors.store.repository import Repository
from osdre.profiles.periods import YEAR, Periods
from osdre.schemas.monitors import Window
from osdre.snapshots.brief import Json
from osdre.views.timeline import timeline

_USUAL_WINDOWS, _MAX_POINTS = 200, 500
_USUAL_PERIODS = 2000
"""The latest windows lie within so many, or a year. One from a wrong clock would crush them."""
_AHEAD_PERIODS = 3
"""A window that is further ahead of the stream's time has stray rows, and is not the latest."""
_MAX_EVENTS = 200
"""Of alarms, and of incidents."""


class Bounds(NamedTuple):
    """The places between which a monitor has a history."""

    first: int
    latest: int
    """Where the stream has been judged up to, with any empty periods."""
    last: int
    """The same, unless windows of stray rows lie further on."""
    window: Window | None
    """The latest."""


def history_of(repository: Repository) -> History:
    by_time = repository.state.settings.has_windows_of_time
    return History(repository.connection, repository.id, by_time)


def bounds_of(repository: Repository) -> Bounds:
    state, history = repository.state, history_of(repository)

    def window_at(place: int) -> Window | None:
        mark = history.window_at(place)
        return repository.window(mark.row) if mark else None

    first, last = history.window_after(-PLACE_LIMIT), window_at(PLACE_LIMIT)
    if first is None or last is None:
        return Bounds(0, 0, 0, None)
    end = history.end_of(last)
    periods, frontier = Periods.of(state.settings), state.by_time.frontier
    if periods is None or frontier is None:
        return Bounds(first.place, end, end, last)
    judged_until = round(1000 * periods.bounds(frontier)[0])
    window = window_at(judged_until + round(1000 * _AHEAD_PERIODS * periods.seconds)) or last
    latest = max(history.end_of(window), judged_until)
    return Bounds(first.place, latest, max(latest, end), window)


def stretch(
    repository: Repository,
    outcome_labels: Mapping[str, str | None],
    start: int | None,
    end: int | None,
    chosen: int | None,
) -> Json:
    """The history from the place `start` up to `end`. The window at `chosen` is never thinned out.

    With neither end, it is the latest windows or, if `chosen` is not among them, those around it.
    """
    state, history, bounds = repository.state, history_of(repository), bounds_of(repository)
    if start is None and end is None:
        end = _usual_end(history, bounds, chosen)
    end = bounds.last if end is None else min(max(end, bounds.first + 1), bounds.last)
    if start is None:
        start = _usual_start(history, end, state.settings.window_seconds or 0)
    first = history.window_at(min(start, end - 1))
    places = range(first.place if first else bounds.first, end)

    thinned = history.gravest(places, _MAX_POINTS)
    wanted = [places.start, end - 1] + ([] if chosen is None else [chosen])
    kept = [mark.row for mark in map(history.window_at, wanted) if mark and mark.place in places]
    windows = repository.archive.windows([*thinned.rows, *kept])
    windows.sort(key=history.place_of)

    # What has begun since the latest window was judged is shown at its end.
    of_events = range(places.start, PLACE_LIMIT if end >= bounds.latest else end)
    alarms = history.alarms(of_events, _MAX_EVENTS)
    lasting = [each.id for window in windows[:1] for each in window.incidents]
    incidents = history.incidents(of_events, _MAX_EVENTS, lasting)
    cuts = []
    for events in alarms, incidents:
        begun = [place for place in map(history.place_of, events) if place in of_events]
        if len(begun) >= _MAX_EVENTS:
            cuts.append(min(begun))

    latest = bounds.window
    points = timeline(windows, alarms, incidents, outcome_labels, history.by_time)
    if latest and latest.version != state.version and end >= bounds.latest:
        points["baselines"].append(history.end_of(latest))
    return points | {
        "windows": thinned.total,
        "step": thinned.step,
        "since": places.start,
        "until": end,
        "bounds": {"first": bounds.first, "latest": bounds.latest, "last": bounds.last},
        "latest_row": latest and latest.start_row,
        "is_live": True,
        "listed_from": max(cuts, default=None),
    }


def _usual_end(history: History, bounds: Bounds, chosen: int | None) -> int:
    """The end of the latest windows or, if `chosen` is not among them, of those around it."""
    if chosen is None:
        return bounds.latest
    if bounds.latest <= chosen < bounds.last:
        return bounds.last
    earliest = history.window_at(bounds.latest - 1, back=_USUAL_WINDOWS - 1)
    is_old = earliest is not None and chosen < earliest.place
    after = history.window_after(chosen, skip=_USUAL_WINDOWS // 2) if is_old else None
    return after.place if after else bounds.latest


def _usual_start(history: History, end: int, period_seconds: float) -> int:
    """Where the usual number of windows before `end` begin."""
    earliest = history.window_at(end - 1, back=_USUAL_WINDOWS - 1)
    start, last = earliest.place if earliest else -PLACE_LIMIT, history.window_at(end - 1)
    if history.by_time and last:
        reach = round(1000 * max(_USUAL_PERIODS * period_seconds, YEAR))
        nearest = history.window_after(last.place - reach) or last
        return max(start, nearest.place)
    return start
