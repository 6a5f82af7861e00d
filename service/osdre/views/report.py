"""A result → the data of its report."""

from dataclasses import asdict

from osdre.schemas.backtests import Backtest
from osdre.schemas.changepoints import ChangePoints
from osdre.schemas.drift import Drift
from osdre.views import verdicts
from osdre.views.details import BacktestDetails, ChangePointDetails, DriftDetails
from osdre.views.distribution import distribution
from osdre.views.document import document
from osdre.views.excerpts import excerpt
from osdre.views.timeline import Json, gravity, timeline

MAX_WINDOWS = 10_000
MAX_EVIDENCE = 150
"""Of the latest incidents. Each takes about 6 kB."""
_MAX_READINGS = 100


def report(result: object, details: object, *, rows: bool) -> str:
    """Without `rows` it has no cell of any row. A result from the service has no `details`."""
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
    data = {"kind": "changepoints", "result": result, **asdict(of_points)}
    return document("Change points", verdicts.of_changepoints(result), data)


def _drift(drift: Drift, details: DriftDetails, rows: bool) -> Json:
    counts, blamed = details.counts, details.blamed if rows else None
    moved = [column.name for column in drift.columns if column.change]
    return {
        "kind": "drift",
        "drift": drift.model_copy(update={"blamed_rows": []}),
        "given": details.given,
        "outcome_labels": list(details.outcome_labels.items()),
        "distributions": [
            distribution(bins, own, counts.unseen.get(bins.column, ()))
            for bins, own in zip(details.binnings, counts.columns, strict=True)
        ]
        if counts
        else [],
        "of_segments": details.of_segments,
        "blamed": None if blamed is None else excerpt(blamed, drift.blamed_rows, moved),
    }


def _backtest(result: Backtest, details: BacktestDetails, rows: bool) -> Json:
    windows, step = result.windows, -(-len(result.windows) // MAX_WINDOWS) or 1
    shown = [max(windows[i : i + step], key=gravity) for i in range(0, len(windows), step)]
    points = timeline(shown, result.alarms, result.incidents, details.outcome_labels)
    latest = sorted(details.evidence)[-MAX_EVIDENCE:]
    return {
        "kind": "backtest",
        "points": points | {"windows": len(windows), "by_rows": not details.has_times},
        "drifted": sum(window.drifted for window in windows),
        "evidence": [
            (
                id,
                details.evidence[id].model_copy(update={} if rows else {"examples": None}),
                [
                    [*each[:2], *map(_short, each[2:])]
                    for each in details.readings[id][:_MAX_READINGS]
                ],
            )
            for id in latest
        ],
    }


def _short(value: float) -> float:
    return float(f"{value:.4g}")
