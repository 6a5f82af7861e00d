"""A result → the data of its report."""

from dataclasses import asdict, replace
from itertools import chain, pairwise
from statistics import median
from typing import NamedTuple

from osdre.schemas.backtests import Backtest
from osdre.schemas.changepoints import ChangePoints
from osdre.schemas.drift import Drift
from osdre.schemas.monitors import Window
from osdre.schemas.scope import Scope, period_in_words
from osdre.schemas.verdicts import Verdict, verdict_of
from osdre.snapshots.brief import Json, gravity
from osdre.snapshots.details import BacktestDetails, ChangePointDetails, DriftDetails
from osdre.snapshots.distribution import distribution
from osdre.snapshots.excerpts import excerpt
from osdre.views import sensitivity
from osdre.views.document import document, framed
from osdre.views.scope import scope_data, subject, without_folders
from osdre.views.timeline import timeline
from osdre.views.withholding import Withholder, rows_of_bars, without_rare_bars

MAX_WINDOWS = 10_000
MAX_EVIDENCE = 150
"""Of the latest incidents. Each takes about 6 kB."""
_MAX_READINGS = 100
_TITLES = {"drift": "Drift", "backtest": "Backtest", "changepoints": "Change points"}
_STILL_LEARNING = "That is too short to learn the stream, so only plain faults would page."


class _Content(NamedTuple):
    """What one kind of result puts into a report. What is to be withheld is gone from it."""

    verdict: Verdict
    data: Json
    rows: int
    scope: Scope


def report(
    result: object, details: object, scope: Scope, *, rows: bool, in_frame: bool = False
) -> str:
    """A result as an HTML page or, `in_frame`, as a part of a notebook.

    Without `rows` it has no row and no rare value. A service's result has no `details`.
    """
    scope = without_folders(scope)
    content = _content(result, details, scope, rows)
    data = content.data | {"scope": scope_data(content.scope, content.rows, rows)}
    page = document(_TITLES[content.data["kind"]], subject(scope), content.verdict, data)
    return framed(page) if in_frame else page


def _content(result: object, details: object, scope: Scope, rows: bool) -> _Content:
    if isinstance(result, Drift):
        of_drift = details if isinstance(details, DriftDetails) else DriftDetails()
        return _drift(result, of_drift, scope, rows)
    if isinstance(result, Backtest):
        of_backtest = details if isinstance(details, BacktestDetails) else BacktestDetails()
        return _backtest(result, of_backtest, scope, rows)
    assert isinstance(result, ChangePoints)
    of_points = details if isinstance(details, ChangePointDetails) else ChangePointDetails()
    return _changepoints(result, of_points, scope, rows)


def _drift(drift: Drift, details: DriftDetails, scope: Scope, rows: bool) -> _Content:
    counts, blamed, of_segments = details.counts, details.blamed, details.of_segments
    distributions = []
    if counts:
        for bins, own in zip(details.binnings, counts.columns, strict=True):
            distributions.append(distribution(bins, own, counts.unseen.get(bins.column, ())))
    if not rows:
        names = [*details.header, *scope.left_out, *(column.name for column in drift.columns)]
        texts = [bins.column for bins in details.binnings if bins.lengths]
        withholder = Withholder(names, details.rows_of_categories(), texts)
        drift, scope, blamed = withholder.drift(drift), withholder.scope(scope), None
        distributions = list(map(without_rare_bars, distributions))
        of_segments = [each and without_rare_bars(each) for each in of_segments]
    moved = [column.name for column in drift.columns if column.change]
    data = {
        "kind": "drift",
        "alpha": details.alpha,
        "drift": drift.model_copy(update={"blamed_rows": []}),
        "given": details.given,
        "outcome_labels": list(details.outcome_labels.items()),
        "distributions": distributions,
        "of_segments": of_segments,
        "blamed": None if blamed is None else excerpt(blamed, drift.blamed_rows, moved),
    }
    return _Content(verdict_of(drift, alpha=details.alpha), data, drift.rows, scope)


def _changepoints(
    result: ChangePoints, details: ChangePointDetails, scope: Scope, rows: bool
) -> _Content:
    if not rows:
        names = [column.name for point in result.changepoints for column in point.columns]
        names += [curve.name for curve in details.curves]
        drawn = chain.from_iterable(details.distributions)
        withholder = Withholder([*names, *scope.left_out], rows_of_bars(drawn))
        result, scope = withholder.changepoints(result), withholder.scope(scope)
        distributions = [list(map(without_rare_bars, each)) for each in details.distributions]
        details = replace(details.without_extremes(), distributions=distributions)
    data = {"kind": "changepoints", "result": result, **asdict(details)}
    return _Content(verdict_of(result), data, result.rows, scope)


def _backtest(result: Backtest, details: BacktestDetails, scope: Scope, rows: bool) -> _Content:
    windows, step = result.windows, -(-len(result.windows) // MAX_WINDOWS) or 1
    shown = [max(windows[i : i + step], key=gravity) for i in range(0, len(windows), step)]
    incidents = result.incidents
    evidence = {id: details.evidence[id] for id in sorted(details.evidence)[-MAX_EVIDENCE:]}
    if not rows:
        drawn = [each.distribution for each in details.evidence.values() if each.distribution]
        texts = {each.column for each in drawn if each.lengths}
        withholder = Withholder({*_names(result), *scope.left_out}, rows_of_bars(drawn), texts)
        scope = withholder.scope(scope)
        incidents = list(map(withholder.incident, incidents))
        evidence = {id: withholder.evidence(each) for id, each in evidence.items()}
    by_time = details.has_times and _follow_in_time(windows)
    points = timeline(shown, result.alarms, incidents, details.outcome_labels, by_time)
    if step > 1:
        seconds = median((each.end_time - each.start_time).total_seconds() for each in windows)
        points["step"] = step * (1000 * seconds if by_time else max(x.rows for x in windows))
    data = {
        "kind": "backtest",
        "timezone": result.timezone,
        "points": points | {"windows": len(windows), "by_rows": not details.has_times},
        "drifted": sum(window.drifted for window in windows),
        "planted": _planted(result, details),
        "evidence": [
            (
                id,
                evidence[id],
                [
                    [*each[:2], *map(_short, each[2:])]
                    for each in details.readings[id][:_MAX_READINGS]
                ],
            )
            for id in evidence
        ],
    }
    timezone = result.timezone if details.has_times else None
    verdict = verdict_of(result.model_copy(update={"incidents": incidents}), timezone=timezone)
    if windows and details.is_learning:
        tone = "warn" if verdict.tone == "good" else verdict.tone
        verdict = Verdict([*verdict.findings, _STILL_LEARNING], tone, verdict.detail)
    if windows and timezone:
        first, last = min(x.start_time for x in windows), max(x.end_time for x in windows)
        scope = replace(
            scope, period=period_in_words(first.timestamp(), last.timestamp(), timezone)
        )
    return _Content(verdict, data, sum(window.rows for window in windows), scope)


def _planted(result: Backtest, details: BacktestDetails) -> Json | None:
    """The planted faults, if any were asked for. Their names have no rare value to withhold."""
    if not (result.sensitivity or details.unplanted):
        return None
    return {
        "summary": sensitivity.summary(result.sensitivity),
        "columns": list(sensitivity.weakest_first(result.sensitivity).items()),
        "warnings": details.unplanted,
    }


def _follow_in_time(windows: list[Window]) -> bool:
    """Whether each window takes up a stretch of time, and begins where the one before it ended.

    Some gaps may lie between, as among windows of time when periods are empty.
    """
    gaps = [(b.start_time - a.end_time).total_seconds() for a, b in pairwise(windows)]
    return min(gaps, default=1) == 0 and all(each.start_time < each.end_time for each in windows)


def _names(result: Backtest) -> set[str]:
    """Of its columns, its segments and its slices."""
    names = {column.name for window in result.windows for column in window.columns}
    for incident in result.incidents:
        if incident.column:
            names.add(incident.column)
        for segment in filter(None, [incident.segment, *incident.slice]):
            names |= {segment.column, segment.value}
    return names


def _short(value: float) -> float:
    return float(f"{value:.4g}")
