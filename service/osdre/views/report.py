"""A result → the data of its report."""

from dataclasses import asdict, replace
from itertools import chain, pairwise
from statistics import median

from osdre.schemas.backtests import Backtest
from osdre.schemas.changepoints import ChangePoints
from osdre.schemas.drift import Drift
from osdre.schemas.monitors import Window
from osdre.snapshots.brief import Json, gravity
from osdre.snapshots.details import BacktestDetails, ChangePointDetails, DriftDetails
from osdre.snapshots.distribution import distribution
from osdre.snapshots.excerpts import excerpt
from osdre.views import sensitivity, verdicts
from osdre.views.document import document, framed
from osdre.views.timeline import timeline
from osdre.views.withholding import Withholder, rows_of_bars, without_rare_bars

MAX_WINDOWS = 10_000
MAX_EVIDENCE = 150
"""Of the latest incidents. Each takes about 6 kB."""
_MAX_READINGS = 100


def report(result: object, details: object, *, rows: bool, in_frame: bool = False) -> str:
    """A result as an HTML page or, `in_frame`, as a part of a notebook.

    Without `rows` it has no row and no rare value. A service's result has no `details`.
    """
    page = _page(result, details, rows)
    return framed(page) if in_frame else page


def _page(result: object, details: object, rows: bool) -> str:
    if isinstance(result, Drift):
        of_drift = details if isinstance(details, DriftDetails) else DriftDetails()
        verdict = verdicts.of_drift(result, of_drift.alpha)
        return document("Drift", verdict, _drift(result, of_drift, rows))
    if isinstance(result, Backtest):
        of_backtest = details if isinstance(details, BacktestDetails) else BacktestDetails()
        return document(
            "Backtest",
            verdicts.of_backtest(result, of_backtest.is_learning),
            _backtest(result, of_backtest, rows),
        )
    assert isinstance(result, ChangePoints)
    of_points = details if isinstance(details, ChangePointDetails) else ChangePointDetails()
    data = _changepoints(result, of_points, rows)
    return document("Change points", verdicts.of_changepoints(result), data)


def _drift(drift: Drift, details: DriftDetails, rows: bool) -> Json:
    counts, blamed, of_segments = details.counts, details.blamed, details.of_segments
    distributions = []
    if counts:
        for bins, own in zip(details.binnings, counts.columns, strict=True):
            distributions.append(distribution(bins, own, counts.unseen.get(bins.column, ())))
    if not rows:
        names = [*details.header, *(column.name for column in drift.columns)]
        texts = [bins.column for bins in details.binnings if bins.lengths]
        drift, blamed = Withholder(names, details.rows_of_categories(), texts).drift(drift), None
        distributions = list(map(without_rare_bars, distributions))
        of_segments = [each and without_rare_bars(each) for each in of_segments]
    moved = [column.name for column in drift.columns if column.change]
    return {
        "kind": "drift",
        "drift": drift.model_copy(update={"blamed_rows": []}),
        "given": details.given,
        "outcome_labels": list(details.outcome_labels.items()),
        "distributions": distributions,
        "of_segments": of_segments,
        "blamed": None if blamed is None else excerpt(blamed, drift.blamed_rows, moved),
    }


def _changepoints(result: ChangePoints, details: ChangePointDetails, rows: bool) -> Json:
    if not rows:
        names = [column.name for point in result.changepoints for column in point.columns]
        names += [curve.name for curve in details.curves]
        drawn = chain.from_iterable(details.distributions)
        result = Withholder(names, rows_of_bars(drawn)).changepoints(result)
        distributions = [list(map(without_rare_bars, each)) for each in details.distributions]
        details = replace(details, distributions=distributions)
    return {"kind": "changepoints", "result": result, **asdict(details)}


def _backtest(result: Backtest, details: BacktestDetails, rows: bool) -> Json:
    windows, step = result.windows, -(-len(result.windows) // MAX_WINDOWS) or 1
    shown = [max(windows[i : i + step], key=gravity) for i in range(0, len(windows), step)]
    incidents = result.incidents
    evidence = {id: details.evidence[id] for id in sorted(details.evidence)[-MAX_EVIDENCE:]}
    if not rows:
        drawn = [each.distribution for each in details.evidence.values() if each.distribution]
        texts = {each.column for each in drawn if each.lengths}
        withholder = Withholder(_names(result), rows_of_bars(drawn), texts)
        incidents = list(map(withholder.incident, incidents))
        evidence = {id: withholder.evidence(each) for id, each in evidence.items()}
    by_time = details.has_times and _follow_in_time(windows)
    points = timeline(shown, result.alarms, incidents, details.outcome_labels, by_time)
    if step > 1:
        seconds = median((each.end_time - each.start_time).total_seconds() for each in windows)
        points["step"] = step * (1000 * seconds if by_time else max(x.rows for x in windows))
    return {
        "kind": "backtest",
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
